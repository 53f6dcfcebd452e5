// Finds the name that a misspelt one stands for.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gkfuse {

bool equal_ignoring_case(std::string_view a, std::string_view b);

/// The known name that `name` is most likely a slip for, if any. It may differ in letter case, in underscores, and
/// in a few letters: the longer the names, the more. A known name is no slip. Of equally near names the first wins.
std::optional<std::string> nearest_spelling(std::string_view name, std::span<const std::string> known);

/// "; did you mean 'x'?" or empty.
std::string suggestion(std::string_view name, std::span<const std::string> known);

}  // namespace gkfuse
