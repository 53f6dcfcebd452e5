// Version 2 differs from version 1 in this:
//
// - In a user's definition, `/` and `//` follow numpy. They were RealDiv and FloorDiv.
// - An index out of range fails the run, unless `check_indices` is false. The basic operators that had the names
//   Gather and UnsortedSegmentSum are GatherOrZero and SegmentSumOrSkip.
// - The bounds of slices and the size of an Iota are extents, and no longer integers.
#include "formats/saved/migration.h"

#include <saved/gkfuse.pb.h>

#include <algorithm>
#include <array>
#include <set>

#include "expanders/operators.h"
#include "formats/files.h"
#include "formats/formulas/syntax.h"
#include "formats/formulas/tokens.h"

namespace gkfuse {
namespace {

using Names = std::set<std::string, std::less<>>;

constexpr std::array<std::string_view, 8> kGainedIndexChecks = {
    "Gather",        "GatherV2",           "GatherD",
    "GatherDGradV2", "UnsortedSegmentSum", "SparseSoftmaxCrossEntropyWithLogits",
    "ProdForceSeA",  "SparseApplyFtrl"};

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

/// `checking` holds the names that still mean an operator of ours with an index check. A definition takes its own out,
/// and adds it to `users`.
std::string definitions_from_version_1(std::string_view text, Names& checking, Names& users) {
  std::string rewritten;
  for (const Definition& definition : parse_definitions(without_byte_order_mark(text))) {
    rewritten += with_basic_division(without_index_checks(definition.text, checking));
    checking.erase(definition.name);
    users.insert(definition.name);
  }
  return rewritten;
}

void turn_into_extents(proto::Attribute& attribute) {
  const auto& listed = attribute.integers().values();
  const Ints numbers = attribute.has_integer() ? Ints{attribute.integer()} : Ints(listed.begin(), listed.end());
  proto::Shape& shape = *attribute.mutable_shape();
  for (const int64_t number : numbers) shape.add_extents()->set_number(number);
}

/// Version 1 compared these texts with one value, and took any other for the opposite.
void settle_text(const OpDef& op, std::string_view name, std::string& text) {
  const bool finds_channels = op.name.starts_with("BiasAdd") || op.name.find("BatchNorm") != std::string::npos;
  if (finds_channels && name == "format" && text != "NCDHW" && text != "NDHWC" && text != "DefaultFormat")
    text = text.ends_with('C') ? "NHWC" : "NCHW";
  if (op.name == "BinaryCrossEntropyWithLogitsBackward" && name == "reduction" && text != "mean" && text != "none")
    text = "sum";
}

void nodes_from_version_1(proto::Graph& graph, const Names& checking, const Names& users, bool is_body) {
  for (proto::Node& node : *graph.mutable_nodes()) {
    if (node.has_kernel())
      nodes_from_version_1(*node.mutable_kernel()->mutable_body(), checking, users, /*is_body=*/true);
    const OpDef* op = builtin_operators().find(node.op());
    if (op == nullptr || (!is_body && users.contains(node.op()))) continue;
    for (proto::Attribute& attribute : *node.mutable_attributes()) {
      const AttrDef* def = op->find_attr(attribute.name());
      const bool is_integral = attribute.has_integer() || attribute.has_integers();
      if (def != nullptr && is_integral && std::holds_alternative<Shape>(def->fallback)) turn_into_extents(attribute);
      if (def != nullptr && attribute.has_text()) settle_text(*op, def->name, *attribute.mutable_text());
    }
    if (is_body && op->name == "Gather") node.set_op(definition(Op::kGather).name);
    if (is_body && op->name == "UnsortedSegmentSum") node.set_op(definition(Op::kSegmentSum).name);
    if (!is_body && checking.contains(node.op())) {
      proto::Attribute& unchecked = *node.add_attributes();
      unchecked.set_name("check_indices");
      unchecked.set_boolean(false);
    }
  }
}

void from_version_1(proto::File& file, const OpTable& table) {
  Names checking;
  for (const std::string_view name : kGainedIndexChecks) {
    if (table.at(name).text.empty()) checking.emplace(name);
  }
  Names users;
  for (const OpDef* op : table.all()) {
    if (!op->text.empty()) users.insert(op->name);
  }
  for (std::string& text : *file.mutable_user_operators()) text = definitions_from_version_1(text, checking, users);
  if (file.has_graph()) nodes_from_version_1(*file.mutable_graph(), checking, users, /*is_body=*/false);
  file.set_version(2);
}

}  // namespace

void migrate(proto::File& file, const OpTable& table) {
  if (file.version() == 1) from_version_1(file, table);
}

}  // namespace gkfuse
