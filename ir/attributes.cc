#include "ir/attributes.h"

#include <algorithm>

#include "ir/errors.h"

namespace gkfuse {

const AttrValue* Attributes::find(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Attribute::name);
  return entry == entries_.end() ? nullptr : &entry->value;
}

const AttrValue& Attributes::at(std::string_view name) const {
  const AttrValue* value = find(name);
  ensure(value != nullptr, "an operator reads only the attributes that it declares");
  return *value;
}

void Attributes::set(Attribute attribute) {
  const auto entry = std::ranges::find(entries_, attribute.name, &Attribute::name);
  if (entry == entries_.end()) {
    entries_.push_back(std::move(attribute));
  } else {
    *entry = std::move(attribute);
  }
}

void Attributes::substitute(const Bindings& bindings) {
  for (Attribute& entry : entries_) {
    if (auto* shape = std::get_if<Shape>(&entry.value)) *shape = gkfuse::substitute(std::move(*shape), bindings);
  }
}

std::string to_string(const AttrValue& value) {
  return std::visit(
      []<typename T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, Tensor>) {
          return held.size() == 1 ? to_string(held.at(0)) : "...";
        } else if constexpr (std::is_same_v<T, Ints>) {
          return fmt::format("[{}]", fmt::join(held, ","));
        } else if constexpr (std::is_same_v<T, Shape> || std::is_enum_v<T>) {
          return std::string(to_string(held));
        } else {
          return fmt::to_string(held);
        }
      },
      value);
}

}  // namespace gkfuse
