#include "ir/spelling.h"

#include <algorithm>
#include <vector>

namespace gkfuse {
namespace {

// Not std::tolower, which depends on the host's locale.
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// What "keep_dims", "KeepDims" and "keep-dims " have in common.
std::string letters_of(std::string_view name) {
  std::string letters;
  for (const char c : name) {
    if (c != '_' && c != '-' && c != ' ') letters += lower(c);
  }
  return letters;
}

/// Names of one or two letters are all near each other, so they get no edit.
size_t allowed_edits(size_t length) {
  if (length < 3) return 0;
  return length < 8 ? 1 : 2;
}

/// An edit adds, drops or changes a letter, or swaps two neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& best = edits[i][j];
      best = std::max(i, j);
      if (i == 0 || j == 0) continue;
      best = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        best = std::min(best, edits[i - 2][j - 2] + 1);
      }
    }
  }
  return edits[a.size()][b.size()];
}

}  // namespace

bool equal_ignoring_case(std::string_view a, std::string_view b) { return std::ranges::equal(a, b, {}, lower, lower); }

std::optional<std::string> nearest_spelling(std::string_view name, std::span<const std::string> known) {
  if (std::ranges::find(known, name) != known.end()) return std::nullopt;
  const std::string given = letters_of(name);
  std::optional<std::string> nearest;
  size_t fewest = 0;
  for (const std::string& candidate : known) {
    const std::string letters = letters_of(candidate);
    const size_t shorter = std::min(given.size(), letters.size());
    const size_t longer = std::max(given.size(), letters.size());
    const size_t allowed = allowed_edits(shorter);
    if (longer - shorter > allowed) continue;
    const size_t edits = edit_distance(given, letters);
    if (edits <= allowed && (!nearest || edits < fewest)) {
      nearest = candidate;
      fewest = edits;
    }
  }
  return nearest;
}

std::string suggestion(std::string_view name, std::span<const std::string> known) {
  const std::optional<std::string> nearest = nearest_spelling(name, known);
  return nearest ? "; did you mean '" + *nearest + "'?" : "";
}

}  // namespace gkfuse
