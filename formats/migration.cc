// Version 2 differs from version 1 in this:
//
// - In a user's definition, `/` and `//` follow numpy. They were RealDiv and FloorDiv.
#include "formats/migration.h"

#include <gkfuse.pb.h>

#include <algorithm>

#include "formats/files.h"
#include "formats/formula_syntax.h"
#include "formats/formula_tokens.h"

namespace gkfuse {
namespace {

size_t offset_of(const Token& token, std::string_view text) { return token.text.data() - text.data(); }

/// Whether a sign meets tensors or numbers shows only when the formula runs, and a call of RealDiv would not fold
/// numbers. So the signs stay, and a decorator gives them their meaning.
std::string with_basic_division(std::string text) {
  const std::vector<Token> tokens = split_tokens(text);
  const auto divides = [](const Token& token) { return token.kind == Token::Kind::kSign && token.text[0] == '/'; };
  if (std::ranges::none_of(tokens, divides)) return text;
  return text.insert(offset_of(*std::ranges::find(tokens, "def", &Token::text), text), "@basic_division\n");
}

std::string definitions_from_version_1(std::string_view text) {
  std::string rewritten;
  for (const Definition& definition : parse_definitions(without_byte_order_mark(text))) {
    rewritten += with_basic_division(definition.text);
  }
  return rewritten;
}

void from_version_1(proto::File& file, const OpTable& /*table*/) {
  for (std::string& text : *file.mutable_user_operators()) text = definitions_from_version_1(text);
  file.set_version(2);
}

}  // namespace

void migrate(proto::File& file, const OpTable& table) {
  if (file.version() == 1) from_version_1(file, table);
}

}  // namespace gkfuse
