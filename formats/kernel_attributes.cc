#include "formats/kernel_attributes.h"

#include <cmath>
#include <cstdlib>

#include "ir/errors.h"

namespace gkfuse {
namespace {

const std::vector<Real>& numbers(const Datum& datum) {
  const auto* list = std::get_if<std::vector<Real>>(&datum);
  if (list == nullptr) throw BadInput("expected a number or a list of numbers");
  return *list;
}

Real single(const Datum& datum) {
  if (const auto* text = std::get_if<std::string>(&datum)) {  // Strict JSON has no other way to say "inf".
    char* end = nullptr;
    const double number = std::strtod(text->c_str(), &end);
    if (text->empty() || *end != '\0') throw BadInput("expected a number, found '{}'", *text);
    return number;
  }
  if (numbers(datum).size() != 1) throw BadInput("expected one number, found {}", numbers(datum).size());
  return numbers(datum)[0];
}

int64_t integer(Real number) {
  const Scalar scalar = Scalar::of(DType::kInt64, number);
  if (scalar.real() != number) throw BadInput("expected an integer, found {}", number);
  return scalar.integer();
}

Scalar element(DType dtype, Real number) {
  const Scalar scalar = Scalar::of(dtype, number);
  if (is_integer(dtype) && scalar.real() != number) throw BadInput("{} is no {}", number, to_string(dtype));
  return scalar;
}

/// Empty for the types of attribute that the declared output decides.
std::optional<AttrValue> decode(const AttrValue& like, const Datum& datum) {
  if (std::holds_alternative<bool>(like)) return single(datum) != 0;
  if (std::holds_alternative<int64_t>(like)) return integer(single(datum));
  if (std::holds_alternative<double>(like)) return static_cast<double>(single(datum));
  if (std::holds_alternative<std::string>(like)) {
    if (!std::holds_alternative<std::string>(datum)) throw BadInput("expected a string");
    return std::get<std::string>(datum);
  }
  if (!std::holds_alternative<Ints>(like) && !std::holds_alternative<Shape>(like)) return std::nullopt;
  Ints list;
  for (const Real number : numbers(datum)) list.push_back(integer(number));
  return std::holds_alternative<Shape>(like) ? AttrValue(Shape(list.begin(), list.end())) : AttrValue(list);
}

const Datum* find_attr(const OpDescription& op, const AttrDef& attr) {
  const Datum* datum = op.find_attr(attr.name);
  return datum != nullptr || attr.alias.empty() ? datum : op.find_attr(attr.alias);
}

}  // namespace

void absorb_attribute_operands(const OpDef& def, OpDescription& op) {
  for (const AttrDef& attr : def.attrs) {
    if (op.inputs.size() <= def.max_operands()) return;
    const auto operand = op.inputs.begin() + static_cast<ptrdiff_t>(def.name == "OneHot" ? 1 : def.max_operands());
    if (!operand->value) return;
    // An empty list is dumped with the shape [0] and a meaningless value.
    op.attrs.emplace_back(attr.name, operand->shape == Ints{0} ? std::vector<Real>{} : *operand->value);
    op.inputs.erase(operand);
  }
}

Attributes decode_attributes(const OpDef& def, const OpDescription& op) {
  Attributes attrs;
  for (const AttrDef& attr : def.attrs) {
    const Datum* datum = find_attr(op, attr);
    if (datum == nullptr) continue;
    in_context(fmt::format("attribute '{}'", attr.name), [&] {
      if (std::optional<AttrValue> value = decode(attr.fallback, *datum)) attrs.set({attr.name, std::move(*value)});
    });
  }
  return attrs;
}

Marks decode_marks(const OpDescription& op) {
  Marks marks;
  for (const auto& [name, datum] : op.attrs) {
    if (!Marks::is_name(name)) continue;
    const auto* text = std::get_if<std::string>(&datum);
    marks.set(name, text != nullptr ? *text : fmt::to_string(fmt::join(numbers(datum), ", ")));
  }
  return marks;
}

Tensor decode_literal(const TensorDescription& literal) {
  return in_context("literal '" + literal.name + "'", [&] {
    const auto* list = std::get_if<std::vector<Real>>(&*literal.value);
    if (list == nullptr || list->size() == 1) return Tensor(element(literal.dtype, single(*literal.value)));
    const TensorType type{literal.dtype, {literal.shape.begin(), literal.shape.end()}};
    if (type.stored_count() != std::ssize(*list))
      throw BadInput("{} values do not fill {}", list->size(), to_string(type));
    Tensor tensor(type);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, element(literal.dtype, (*list)[i]));
    return tensor;
  });
}

}  // namespace gkfuse
