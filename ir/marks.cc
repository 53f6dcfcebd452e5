#include "ir/marks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "ir/errors.h"

namespace gkfuse {
namespace {

/// A strategy has a row of numbers for each operand. Neither brackets nor the repeats of a row make a difference.
std::string plain_strategy(const std::string& text) {
  std::vector<std::string> rows(1);
  for (const char c : text) {
    const bool ends_row = c == ')' || c == ']';
    if (ends_row && rows.back().ends_with(',')) rows.back().pop_back();
    if (ends_row && !rows.back().empty()) rows.emplace_back();
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || (c == ',' && !rows.back().empty())) rows.back() += c;
  }
  std::erase(rows, "");
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return fmt::format("({})", fmt::join(rows, ")("));
}

std::string plain_truth(std::string_view name, const std::string& text) {
  if (text == "1" || text == "True" || text == "true") return "1";
  if (text == "0" || text == "False" || text == "false") return "0";
  throw BadInput("expected the mark '{}' to be true or false, found '{}'", name, text);
}

}  // namespace

bool Marks::is_name(std::string_view name) { return std::ranges::count(kNames, name) > 0; }

std::string_view Marks::operator[](std::string_view name) const {
  if (!entries_) return {};
  const auto entry = entries_->find(name);
  return entry == entries_->end() ? std::string_view() : entry->second;
}

void Marks::set(std::string_view name, std::string text) {
  if (!is_name(name)) throw BadInput("there is no mark '{}'", name);
  if (name == kInputShards || name == kOutputShards) text = plain_strategy(text);
  if (name == kRecompute || name == kDuplicated) text = plain_truth(name, text);
  Entries changed = entries();
  changed[std::string(name)] = std::move(text);
  entries_ = std::make_shared<const Entries>(std::move(changed));
}

const Marks::Entries& Marks::entries() const {
  static const Entries none;
  return entries_ ? *entries_ : none;
}

}  // namespace gkfuse
