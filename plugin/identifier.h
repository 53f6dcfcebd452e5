// Turns the names in a graph into identifiers of C.
#pragma once

#include <fmt/format.h>

#include <cctype>
#include <string>
#include <string_view>
#include <vector>

namespace gkfuse {

/// Letters and digits, with one underscore for each run of anything else.
inline std::string identifier_of(std::string_view text) {
  std::string identifier;
  for (const char c : text) {
    const bool is_plain = static_cast<unsigned char>(c) < 128 && std::isalnum(c) != 0;
    if (is_plain || (!identifier.empty() && identifier.back() != '_')) identifier += is_plain ? c : '_';
  }
  return identifier.substr(0, identifier.find_last_not_of('_') + 1);
}

/// What the names in a graph's exported code start with.
inline std::string prefix_of(std::string_view name) {
  const std::string identifier = identifier_of(name);
  // Two names in Chinese must not become one.
  if (identifier.empty())
    return identifier_of(
        fmt::format("graph_{:02x}", fmt::join(std::vector<unsigned char>(name.begin(), name.end()), "")));
  return std::isalpha(identifier[0]) != 0 ? identifier : identifier_of("graph_" + identifier);
}

}  // namespace gkfuse
