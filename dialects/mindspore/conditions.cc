#include "dialects/mindspore/conditions.h"

#include <algorithm>

#include "expanders/operators.h"
#include "ir/notation.h"

namespace gkfuse::mindspore {
namespace {

/// A condition is a list of these, so that its extents are found and replaced like any other argument's.
enum Part : uint8_t { kMark, kOperator, kOperands, kPartCount };

Item mark() { return {std::string("condition")}; }

Item condition(Op op, const Items& operands) { return {Items{mark(), {Extent(static_cast<int64_t>(op))}, {operands}}}; }

bool is_logic(Op op) { return op == Op::kLogicalNot || op == Op::kLogicalAnd || op == Op::kLogicalOr; }

bool compares(Op op) {
  return op == Op::kEqual || op == Op::kNotEqual || op == Op::kLess || op == Op::kLessEqual || op == Op::kGreater ||
         op == Op::kGreaterEqual;
}

bool is_dynamic(const Item& item) {
  if (const Items* parts = item.as<Items>()) return std::ranges::any_of(*parts, is_dynamic);
  return item.as<Extent>() != nullptr && !item.extent().is_static();
}

std::optional<Item> equal_tuples(const Item& first, const Item& second) {
  const auto is_tuple = [](const Item& item) {
    return item.as<Items>() != nullptr && std::ranges::all_of(*item.as<Items>(), is_countable);
  };
  if (!is_tuple(first) || !is_tuple(second)) return std::nullopt;
  const Items& left = *first.as<Items>();
  const Items& right = *second.as<Items>();
  Item all{left.size() == right.size()};
  for (size_t i = 0; i < left.size() && left.size() == right.size(); ++i) {
    if (left[i] != right[i]) all = condition(Op::kLogicalAnd, {all, condition(Op::kEqual, {left[i], right[i]})});
  }
  return all;
}

}  // namespace

std::optional<Item> defer_condition(const Call& call) {
  const OpDef* op = builtin_operators().find(call.source.op);
  const Items& operands = call.arguments;
  if (op == nullptr || std::ranges::none_of(operands, is_dynamic)) return std::nullopt;
  if (op->name == "tuple_equal" && operands.size() == 2) return equal_tuples(operands[0], operands[1]);
  if (!op->basic || !(is_logic(*op->basic) || compares(*op->basic)) || operands.size() != op->max_operands() ||
      !std::ranges::all_of(operands, is_countable))
    return std::nullopt;
  return condition(*op->basic, operands);
}

bool is_condition(const Item& item) {
  const Items* parts = item.as<Items>();
  return parts != nullptr && parts->size() == kPartCount && parts->at(kMark) == mark();
}

bool is_countable(const Item& item) {
  return item.as<Extent>() != nullptr || item.as<bool>() != nullptr || is_condition(item);
}

Value to_scalar(Builder& builder, const Item& item, DType dtype) {
  if (!is_condition(item)) return cast(number_of(builder, item.extent(), DType::kInt64), dtype);
  const Items& parts = *item.as<Items>();
  const auto op = static_cast<Op>(parts[kOperator].extent().value());
  Values operands;
  for (const Item& operand : parts[kOperands].list())
    operands.push_back(to_scalar(builder, operand, is_logic(op) ? DType::kBool : DType::kInt64));
  return cast(builder.emit(op, operands), dtype);
}

}  // namespace gkfuse::mindspore
