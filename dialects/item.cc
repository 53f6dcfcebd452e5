#include "dialects/item.h"

#include <algorithm>
#include <cmath>

#include "ir/limits.h"
#include "ir/notation.h"
#include "ir/reference/scalar_ops.h"

namespace gkfuse {
namespace {

Item item_of(Scalar scalar) {
  if (scalar.dtype == DType::kBool) return {scalar.bits != 0};
  return is_float(scalar.dtype) ? Item{static_cast<double>(scalar.real())} : Item{Extent(scalar.integer())};
}

/// A constant tensor as its number, or as the list of its numbers. All else stays.
Item known(const Item& item) {
  const Value* value = item.as<Value>();
  const Node* node =
      value != nullptr && *value != Value() ? value->builder().graph().defined_by(value->id(), Op::kConstant) : nullptr;
  if (node == nullptr || value->rank() > 1) return item;
  const Tensor& tensor = node->attrs[attr::kValue];
  Items numbers(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) numbers[i] = item_of(tensor.at(i));
  return value->rank() == 0 ? numbers[0] : Item{numbers};
}

[[noreturn]] void expected(std::string_view kind, const Item& found) {
  throw BadInput("expected {}, found {}", kind, to_string(found));
}

std::optional<Item> fold_extents(Op op, const Extent& a, const Extent& b) {
  if (op == Op::kAdd) return Item{a + b};
  if (op == Op::kSub) return Item{a - b};
  if (op == Op::kMul) return Item{a * b};
  if (op == Op::kNeg) return Item{a * -1};
  if ((op == Op::kEqual || op == Op::kNotEqual) && a == b) return Item{op == Op::kEqual};
  if (op != Op::kFloorDiv && op != Op::kFloorMod) return std::nullopt;
  std::optional<Extent> quotient = a.divided_by(b);
  if (!quotient && !a.is_static() && a.is_never_negative() && b.is_static() && b.value() > 0) {
    quotient = ceil_div(a + 1, b.value()) - 1;
  }
  if (!quotient) return std::nullopt;
  return Item{op == Op::kFloorDiv ? *quotient : a - *quotient * b};
}

/// Those of inner lists count too.
int64_t count_items(const Items& list, int depth) {
  limit::kListDepth.check(depth);
  int64_t count = std::ssize(list);
  for (const Item& item : list) {
    if (const Items* inner = item.as<Items>()) count += count_items(*inner, depth + 1);
  }
  return count;
}

}  // namespace

Item checked_list(Items list) {
  limit::kListItems.check(count_items(list, 1));
  return {std::move(list)};
}

Item Item::of(const Shape& shape) {
  Items extents(shape.size());
  std::ranges::transform(shape, extents.begin(), [](const Extent& extent) { return Item{extent}; });
  return {extents};
}

Item Item::of(const AttrValue& value) {
  if (const auto* truth = std::get_if<bool>(&value)) return {*truth};
  if (const auto* integer = std::get_if<int64_t>(&value)) return {Extent(*integer)};
  if (const auto* number = std::get_if<double>(&value)) return {*number};
  if (const auto* shape = std::get_if<Shape>(&value)) return of(*shape);
  if (const auto* integers = std::get_if<Ints>(&value)) return of(Shape(integers->begin(), integers->end()));
  return {to_string(value)};
}

Items Item::list() const {
  const Item plain = known(*this);
  if (plain.as<Items>() == nullptr) expected("a list", *this);
  return *plain.as<Items>();
}

Extent Item::extent() const {
  const Item plain = known(*this);
  if (const Items* items = plain.as<Items>(); items != nullptr && items->size() == 1) return items->front().extent();
  if (const bool* truth = plain.as<bool>()) return *truth ? 1 : 0;
  if (plain.as<Extent>() == nullptr) expected("an integer", *this);
  return *plain.as<Extent>();
}

double Item::real() const {
  const Item plain = known(*this);
  if (!plain.is_number()) expected("a number", *this);
  return plain.as<double>() != nullptr ? *plain.as<double>() : static_cast<double>(extent().value());
}

Shape Item::shape() const {
  if (is_none()) return {};
  if (known(*this).is_number()) return {extent()};
  Shape extents;
  for (const Item& item : list())
    std::ranges::copy(item.as<Items>() != nullptr ? item.shape() : Shape{item.extent()}, std::back_inserter(extents));
  return extents;
}

Value Item::tensor() const {
  if (as<Value>() == nullptr || *as<Value>() == Value()) expected("a tensor", *this);
  return *as<Value>();
}

std::string to_string(const Item& item) {
  if (item.is_none()) return "None";
  if (const auto* number = item.as<double>()) return fmt::to_string(*number);
  if (item.is_number()) return to_string(item.extent());
  if (const auto* text = item.as<std::string>()) return *text;
  if (const auto* tensor = item.as<Value>())
    return *tensor == Value() ? "unknown" : "a tensor " + to_string(tensor->type());
  std::vector<std::string> parts;
  for (const Item& part : item.list()) parts.push_back(to_string(part));
  return fmt::format("({})", fmt::join(parts, ", "));
}

AttrValue to_attribute(const AttrValue& like, const Item& item) {
  if (std::holds_alternative<bool>(like)) return item.extent().value() != 0;
  if (std::holds_alternative<int64_t>(like)) return item.extent().value();
  if (std::holds_alternative<double>(like)) return item.real();
  if (std::holds_alternative<Ints>(like)) return static_shape(item.shape());
  if (std::holds_alternative<Shape>(like)) return item.shape();
  const auto* text = item.as<std::string>();
  if (text == nullptr) expected("a string", item);
  if (std::holds_alternative<DType>(like)) return parse_dtype(*text);
  if (std::holds_alternative<Layout>(like)) return parse_layout(*text);
  return *text;
}

DType type_for_numbers(const Items& operands) {
  const auto weight = [](DType dtype) { return is_float(dtype) ? 2 : dtype != DType::kBool ? 1 : 0; };
  DType best = DType::kBool;
  for (const Item& operand : operands) {
    const Value* tensor = operand.as<Value>();
    if (tensor != nullptr && weight(tensor->dtype()) > weight(best)) best = tensor->dtype();
  }
  for (const Item& operand : operands) {
    if (operand.as<double>() != nullptr && !is_float(best)) best = DType::kFloat32;
  }
  const bool has_integer = std::ranges::any_of(operands, [](const Item& item) { return item.as<Extent>() != nullptr; });
  return best == DType::kBool && has_integer ? DType::kInt64 : best;
}

Value to_tensor(Builder& builder, const Item& item, DType dtype) {
  if (!item.is_number()) return item.tensor();
  if (const auto* number = item.as<double>()) return builder.constant(dtype, *number);
  const Extent extent = item.extent();
  if (extent.is_static() && !is_float(dtype) && Scalar::of(dtype, extent.value()).real() != extent.value()) {
    throw BadInput("{} is no {}", extent.value(), to_string(dtype));
  }
  return number_of(builder, extent, dtype);
}

Item fold_numbers(Op op, const Items& numbers) {
  const bool is_logic = op == Op::kLogicalNot || op == Op::kLogicalAnd || op == Op::kLogicalOr;
  const bool is_real = op == Op::kDiv || (op >= Op::kSqrt && op <= Op::kACos) ||
                       (op == Op::kPow && numbers.back().real() < 0) ||
                       std::ranges::any_of(numbers, [](const Item& item) { return item.as<double>() != nullptr; });
  const bool divides = op == Op::kDiv || op == Op::kFloorDiv || op == Op::kFloorMod;
  if (divides && (numbers.back() == Item{Extent(0)} || numbers.back() == Item{0.0}))
    throw BadInput("a division by zero");
  if (!is_real && !is_logic) {
    if (std::optional<Item> exact = fold_extents(op, numbers.front().extent(), numbers.back().extent())) return *exact;
  }
  const DType dtype = is_logic ? DType::kBool : is_real ? DType::kFloat64 : DType::kInt64;
  ScalarOperands operands;
  for (size_t i = 0; i < numbers.size(); ++i) {
    operands.at(i) = Scalar::of(
        dtype, numbers[i].as<double>() != nullptr ? Real{numbers[i].real()} : Real(numbers[i].extent().value()));
  }
  const std::vector<TensorType> types(numbers.size(), {dtype, {}});
  return item_of(evaluate(op, infer_types(definition(op), types, {})[0].dtype, operands));
}

BoundCall bind_call(Builder& builder, const OpDef& op, const Items& arguments, const NamedItems& named) {
  const bool takes_list = op.max_operands() == SIZE_MAX && arguments.size() >= op.operands.size() &&
                          arguments[op.operands.size() - 1].as<Items>() != nullptr;
  const size_t count = std::min(arguments.size(), takes_list ? op.operands.size() : op.max_operands());
  Items operands(arguments.begin(), arguments.begin() + static_cast<ptrdiff_t>(count));
  if (takes_list) {
    operands.pop_back();
    std::ranges::copy(arguments[count - 1].list(), std::back_inserter(operands));
  }
  while (operands.size() > op.min_operands() && operands.back().is_none()) operands.pop_back();
  BoundCall call;
  const DType dtype = type_for_numbers(operands);
  for (const Item& operand : operands) call.operands.push_back(to_tensor(builder, operand, dtype));

  const auto set = [&](const AttrDef& def, const Item& item) {
    in_context(fmt::format("attribute '{}'", def.name), [&] {
      call.attrs.set({def.name, to_attribute(def.fallback, item)});
    });
  };
  for (const AttrDef& def : op.attrs) {
    const auto given = named.contains(def.name) ? named.find(def.name) : named.find(def.alias);
    if (given != named.end()) set(def, given->second);
  }
  if (arguments.size() - count > op.attrs.size())
    throw BadInput("it has {} arguments, which is too many", arguments.size());
  for (size_t i = count; i < arguments.size(); ++i) set(op.attrs[i - count], arguments[i]);
  call.attrs = with_open_extents(op, types_of(call.operands), op.complete(call.attrs));
  return call;
}

}  // namespace gkfuse
