#include "ir/marks.h"

#include <algorithm>

#include "ir/errors.h"

namespace gkfuse {

bool Marks::is_name(std::string_view name) { return std::ranges::count(kNames, name) > 0; }

std::string_view Marks::operator[](std::string_view name) const {
  if (!entries_) return {};
  const auto entry = entries_->find(name);
  return entry == entries_->end() ? std::string_view() : entry->second;
}

void Marks::set(std::string_view name, std::string text) {
  if (!is_name(name)) throw BadInput("there is no mark '{}'", name);
  Entries changed = entries();
  changed[std::string(name)] = std::move(text);
  entries_ = std::make_shared<const Entries>(std::move(changed));
}

const Marks::Entries& Marks::entries() const {
  static const Entries none;
  return entries_ ? *entries_ : none;
}

}  // namespace gkfuse
