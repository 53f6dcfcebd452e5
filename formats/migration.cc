// Version 2 differs from version 1 in this:
//
// - In a user's definition, `/` and `//` follow numpy. They were RealDiv and FloorDiv.
// - An index out of range fails the run, unless `check_indices` is false.
#include "formats/migration.h"

#include <gkfuse.pb.h>

#include <algorithm>
#include <array>
#include <set>

#include "formats/files.h"
#include "formats/formula_syntax.h"
#include "formats/formula_tokens.h"

namespace gkfuse {
namespace {

using Names = std::set<std::string, std::less<>>;

constexpr std::array<std::string_view, 7> kGainedIndexChecks = {
    "Gather",      "GatherV2", "GatherD", "GatherDGradV2", "UnsortedSegmentSum", "SparseSoftmaxCrossEntropyWithLogits",
    "ProdForceSeA"};

size_t offset_of(const Token& token, std::string_view text) { return token.text.data() - text.data(); }

/// Whether a sign meets tensors or numbers shows only when the formula runs, and a call of RealDiv would not fold
/// numbers. So the signs stay, and a decorator gives them their meaning.
std::string with_basic_division(std::string text) {
  const std::vector<Token> tokens = split_tokens(text);
  const auto divides = [](const Token& token) { return token.kind == Token::Kind::kSign && token.text[0] == '/'; };
  if (std::ranges::none_of(tokens, divides)) return text;
  return text.insert(offset_of(*std::ranges::find(tokens, std::string_view("def"), &Token::text), text),
                     "@basic_division\n");
}

/// For the calls of the operators that `names` holds.
std::string without_index_checks(std::string_view text, const Names& names) {
  const std::vector<Token> tokens = split_tokens(text);
  std::string rewritten;
  size_t copied = 0;
  std::vector<bool> is_such_a_call;  // For each bracket that is open.
  for (size_t i = 2; i < tokens.size(); ++i) {
    if (tokens[i].text == "(")
      is_such_a_call.push_back(names.contains(tokens[i - 1].text) && tokens[i - 2].text != "def");
    if (tokens[i].text != ")") continue;
    if (is_such_a_call.back()) {
      // Right after the last argument, since a comment may follow that.
      const Token& last = tokens[i - 1];
      const size_t end = offset_of(last, text) + last.text.size();
      rewritten += text.substr(copied, end - copied);
      rewritten += last.text == "," || last.text == "(" ? " check_indices=False" : ", check_indices=False";
      copied = end;
    }
    is_such_a_call.pop_back();
  }
  return rewritten += text.substr(copied);
}

/// `checking` holds the names that still mean an operator of ours with an index check. A definition takes its own out.
std::string definitions_from_version_1(std::string_view text, Names& checking) {
  std::string rewritten;
  for (const Definition& definition : parse_definitions(without_byte_order_mark(text))) {
    rewritten += with_basic_division(without_index_checks(definition.text, checking));
    checking.erase(definition.name);
  }
  return rewritten;
}

void from_version_1(proto::File& file, const OpTable& table) {
  Names checking;
  for (const std::string_view name : kGainedIndexChecks) {
    if (table.at(name).text.empty()) checking.emplace(name);
  }
  for (std::string& text : *file.mutable_user_operators()) text = definitions_from_version_1(text, checking);
  file.set_version(2);
}

}  // namespace

void migrate(proto::File& file, const OpTable& table) {
  if (file.version() == 1) from_version_1(file, table);
}

}  // namespace gkfuse
