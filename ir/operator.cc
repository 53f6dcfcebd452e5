#include "ir/operator.h"

#include <algorithm>
#include <array>

#include "ir/errors.h"
#include "ir/spelling.h"

namespace gkfuse {

std::string_view to_string(OpKind kind) {
  return std::array{"basic", "composite", "library", "opaque", "kernel"}[static_cast<size_t>(kind)];
}

size_t OpDef::min_operands() const {
  return std::ranges::count_if(operands,
                               [](const std::string& operand) { return operand.find('?') == std::string::npos; });
}

size_t OpDef::max_operands() const {
  return !operands.empty() && operands.back().ends_with("...") ? SIZE_MAX : operands.size();
}

const AttrDef* OpDef::find_attr(std::string_view key) const {
  const auto found = std::ranges::find_if(
      attrs, [&](const AttrDef& attr) { return attr.name == key || (!key.empty() && attr.alias == key); });
  return found == attrs.end() ? nullptr : &*found;
}

Attributes OpDef::complete(const Attributes& given) const {
  Attributes result;
  for (const AttrDef& attr : attrs) {
    const AttrValue* value = given.find(attr.name);
    if (value == nullptr && attr.is_required) throw BadInput("the attribute '{}' is missing", attr.name);
    if (value != nullptr && value->index() != attr.fallback.index()) {
      throw BadInput("the attribute '{}' has the wrong type", attr.name);
    }
    result.set({attr.name, value != nullptr ? *value : attr.fallback});
  }
  return result;
}

const OpDef& kernel_definition() {
  static const OpDef kernel{.name = "Kernel", .operands = {"inputs..."}, .kind = OpKind::kKernel};
  return kernel;
}

OpTable::OpTable(const std::vector<OpDef>& others) {
  const auto add = [&](const OpDef& op) {
    ensure(by_name_.emplace(op.name, op.shared()).second, "operator names are unique");
    for (const std::string& alias : op.aliases)
      ensure(by_name_.emplace(alias, op.shared()).second, "aliases are unique");
  };
  for (int op = 0; op <= static_cast<int>(Op::kAssign); ++op) add(definition(static_cast<Op>(op)));
  for (const OpDef& op : others) add(op);
}

OpTable OpTable::with(OpDef op) const {
  const auto owned = std::make_shared<OpDef>(std::move(op));
  owned->self = owned;
  OpTable larger = *this;
  larger.by_name_[owned->name] = owned;
  return larger;
}

const OpDef* OpTable::find(std::string_view name) const {
  const auto entry = by_name_.find(name);
  return entry == by_name_.end() ? nullptr : entry->second.get();
}

const OpDef& OpTable::at(std::string_view name) const {
  if (const OpDef* op = find(name)) return *op;
  std::vector<std::string> names;
  names.reserve(by_name_.size());
  for (const auto& [known, op] : by_name_) names.push_back(known);
  throw Unsupported("the operator '{}' is not in the table (see `gkfuse ops`){}", name, suggestion(name, names));
}

std::vector<const OpDef*> OpTable::all() const {
  std::vector<const OpDef*> ops;
  for (const auto& [name, op] : by_name_) {
    if (name == op->name) ops.push_back(op.get());
  }
  return ops;
}

}  // namespace gkfuse
