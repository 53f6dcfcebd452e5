#include "ir/operator.h"

#include <algorithm>
#include <array>

#include "ir/errors.h"

namespace gkfuse {

std::string_view to_string(OpKind kind) {
  return std::array{"basic", "composite", "opaque", "kernel"}[static_cast<size_t>(kind)];
}

size_t OpDef::min_operands() const {
  return std::ranges::count_if(operands, [](const std::string& operand) { return !operand.ends_with('?'); });
}

size_t OpDef::max_operands() const {
  return !operands.empty() && operands.back().ends_with("...") ? SIZE_MAX : operands.size();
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

OpTable::OpTable(std::vector<OpDef> others) : others_(std::move(others)) {
  const auto add = [&](const OpDef& op) {
    ensure(by_name_.emplace(op.name, &op).second, "operator names are unique");
    for (const std::string& alias : op.aliases) ensure(by_name_.emplace(alias, &op).second, "aliases are unique");
  };
  for (int op = 0; op <= static_cast<int>(Op::kAssign); ++op) add(definition(static_cast<Op>(op)));
  for (const OpDef& op : others_) add(op);
}

const OpDef& OpTable::at(std::string_view name) const {
  const auto entry = by_name_.find(name);
  if (entry == by_name_.end()) throw Unsupported("the operator '{}' is not in the table (see `gkfuse ops`)", name);
  return *entry->second;
}

std::vector<const OpDef*> OpTable::all() const {
  std::vector<const OpDef*> ops;
  for (const auto& [name, op] : by_name_) {
    if (name == op->name) ops.push_back(op);
  }
  return ops;
}

}  // namespace gkfuse
