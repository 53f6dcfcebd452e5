#include "formats/kernel_json/attributes.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

#include "dialects/mindspore/attributes.h"
#include "expanders/composites.h"
#include "formats/kernel_json/layouts.h"
#include "formats/reading.h"
#include "ir/blocking.h"
#include "ir/errors.h"
#include "ir/spelling.h"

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

Ints integers(const Datum& datum) {
  Ints list;
  for (const Real number : numbers(datum)) list.push_back(integer(number));
  return list;
}

const std::string& text(const Datum& datum) {
  if (!std::holds_alternative<std::string>(datum)) throw BadInput("expected a string");
  return std::get<std::string>(datum);
}

/// By its name, or by MindSpore's number for it.
DType element_type(const Datum& datum) {
  using enum DType;
  static const std::map<int64_t, DType> ids = {
      {30, kBool},   {32, kInt8},   {33, kInt16},   {34, kInt32},   {35, kInt64},   {37, kUInt8},    {38, kUInt16},
      {39, kUInt32}, {40, kUInt64}, {42, kFloat16}, {43, kFloat32}, {44, kFloat64}, {45, kBFloat16}, {48, kComplex64}};
  if (std::holds_alternative<std::string>(datum)) return parse_dtype(text(datum));
  const int64_t id = integer(single(datum));
  if (!ids.contains(id)) throw BadInput("unknown element type {}", id);
  return ids.at(id);
}

/// Empty for the types of attribute that the declared output decides.
std::optional<AttrValue> decode(const AttrValue& like, const Datum& datum) {
  if (std::holds_alternative<bool>(like)) return single(datum) != 0;
  if (std::holds_alternative<int64_t>(like)) return integer(single(datum));
  if (std::holds_alternative<double>(like)) return static_cast<double>(single(datum));
  if (std::holds_alternative<std::string>(like)) return text(datum);
  if (std::holds_alternative<DType>(like)) return element_type(datum);
  if (std::holds_alternative<Ints>(like)) return integers(datum);
  if (!std::holds_alternative<Shape>(like)) return std::nullopt;
  const Ints extents = integers(datum);
  return Shape(extents.begin(), extents.end());
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view known) { return equal_ignoring_case(known, name); });
}

/// The exact spelling goes first, since a user's operator may have both `n` and `N`.
const AttrDef* own_attribute(const OpDef& def, std::string_view name) {
  if (const AttrDef* exact = def.find_attr(name); exact != nullptr || name.empty()) return exact;
  const auto found = std::ranges::find_if(def.attrs, [&](const AttrDef& attr) {
    return is_one_of(name, {attr.name, attr.alias});
  });
  return found == def.attrs.end() ? nullptr : &*found;
}

std::optional<std::string_view> mark_named(std::string_view name) {
  for (const std::string_view mark : Marks::kNames) {
    if (equal_ignoring_case(mark, name)) return mark;
  }
  return std::nullopt;
}

/// MindSpore writes some settings twice, with and without the axes of the batch and the channels.
bool agree(const Datum& a, const Datum& b) {
  if (a.index() != b.index()) return false;
  if (std::holds_alternative<std::string>(a)) return equal_ignoring_case(text(a), text(b));
  if (std::holds_alternative<std::monostate>(a) || numbers(a).empty() || numbers(b).empty()) return a == b;
  const auto shared = static_cast<ptrdiff_t>(std::min(numbers(a).size(), numbers(b).size()));
  return std::equal(numbers(a).end() - shared, numbers(a).end(), numbers(b).end() - shared);
}

/// Under its name rather than its alias, if it has both.
const Datum* find_attr(const OpDef& def, const OpDescription& op, const AttrDef& attr) {
  const std::pair<std::string, Datum>* found = nullptr;
  for (const auto& entry : op.attrs) {
    if (own_attribute(def, entry.first) != &attr) continue;
    if (found != nullptr && !agree(found->second, entry.second)) {
      throw BadInput("the attributes '{}' and '{}' contradict each other", found->first, entry.first);
    }
    if (found == nullptr || !equal_ignoring_case(found->first, attr.name)) found = &entry;
  }
  return found == nullptr ? nullptr : &found->second;
}

/// The attribute may give the stored shape or the logical one, and either side may leave extents open.
void check_shape(Ints asked, const TensorDescription& declared) {
  if (asked == Ints{kUnknownRank} || declared.shape == Ints{kUnknownRank}) return;
  if (asked.empty()) asked = {1};
  const auto fits = [&](const Ints& shape) {
    return std::ranges::equal(shape, declared.shape, [](int64_t a, int64_t b) { return a == b || a == -1 || b == -1; });
  };
  if (fits(asked)) return;
  if (const Layout layout = layout_of(declared); layout != Layout::kRowMajor) {
    if (std::ranges::min(asked) < 0) return;
    const Shape logical = with_rank_for(layout, {asked.begin(), asked.end()});
    if (can_hold(layout, logical.size()) &&
        fits(static_shape(TensorType{declared.dtype, logical, layout}.stored_shape())))
      return;
  }
  throw BadInput("it is [{}], but '{}' is declared as [{}]", fmt::join(asked, ","), declared.name,
                 fmt::join(declared.shape, ","));
}

/// Checks an attribute that says again what the result's declaration says. False for any other.
bool check_restatement(const OpDef& def, std::string_view name, const Datum& datum, const TensorDescription& declared) {
  const AttrDef* own = own_attribute(def, name);
  const bool is_type = own != nullptr ? std::holds_alternative<DType>(own->fallback) && own == def.find_attr("dst_type")
                                      : is_one_of(name, {"dst_type", "DstT", "dtype"});
  if (is_type) {
    const DType asked = element_type(datum);
    if (asked == declared.dtype) return true;
    throw BadInput("it is {}, but '{}' is declared as {}", to_string(asked), declared.name, to_string(declared.dtype));
  }
  if (own != nullptr && std::holds_alternative<Layout>(own->fallback)) {
    const std::string asked = spell_format(text(datum));
    if (find_layout(asked).value_or(Layout::kRowMajor) == layout_of(declared)) return true;
    throw BadInput("it is {}, but '{}' is declared as {}", asked, declared.name, to_string(layout_of(declared)));
  }
  if (!equal_ignoring_case(name, "shape") || (own != nullptr && !std::holds_alternative<Shape>(own->fallback)))
    return false;
  check_shape(integers(datum), declared);
  return true;
}

/// What the importer reads for itself, whatever the operator's definition has.
std::vector<std::string> importers_attributes(const OpDef& def, const OpDescription& op) {
  std::vector<std::string> names = {"fake_output"};
  if (def.name == conversion_op().name) names.insert(names.end(), {"src_format", "dst_format"});
  const auto is_filters = [](const TensorDescription& input) { return input.format.starts_with("FRACTAL_Z"); };
  if (std::ranges::any_of(op.inputs, is_filters))
    names.insert(names.end(), {"kernel_size", "input_size", "input_sizes"});
  return names;
}

void require_neutral(const mindspore::Judgement& judgement, const std::string& name, const Datum& datum) {
  if (const auto* number = std::get_if<double>(&judgement.neutral)) {
    const auto* given = std::get_if<std::vector<Real>>(&datum);
    if (given != nullptr && std::ranges::count(*given, *number) == std::ssize(*given)) return;
    throw Unsupported("'{}' other than {} is not supported", name, *number);
  }
  if (const auto* word = std::get_if<std::string_view>(&judgement.neutral)) {
    const auto* given = std::get_if<std::string>(&datum);
    if (given != nullptr && equal_ignoring_case(*given, *word)) return;
    throw Unsupported("'{}' other than {} is not supported", name, *word);
  }
  if (judgement.nearest) throw BadInput("it has no attribute '{}'; did you mean '{}'?", name, *judgement.nearest);
  throw Unsupported("the attribute '{}' has a meaning in MindSpore that this operator lacks (see `gkfuse ops`)", name);
}

void check_other_attribute(const OpDef& def, const OpDescription& op, const std::string& name, const Datum& datum,
                           UnknownNames& unknown) {
  using Kind = mindspore::Judgement::Kind;
  const std::vector<std::string> read = importers_attributes(def, op);
  if (std::ranges::any_of(read, [&](const std::string& known) { return equal_ignoring_case(known, name); })) return;
  const mindspore::Judgement judgement = mindspore::judge_attribute(def, name);
  if (judgement.kind == Kind::kBookkeeping) return;
  if (judgement.kind == Kind::kMeaningful) return require_neutral(judgement, name, datum);
  if (const auto nearest = judgement.kind == Kind::kNearMiss ? judgement.nearest : nearest_spelling(name, read)) {
    throw BadInput("it has no attribute '{}'; did you mean '{}'?", name, *nearest);
  }
  unknown.report("attribute", name);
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

void check_attributes(const OpDef& def, const OpDescription& op, UnknownNames& unknown) {
  if (def.kind == OpKind::kOpaque) return;  // It never runs here.
  for (const auto& entry : op.attrs) {
    const std::string& name = entry.first;
    const bool restates = in_context("attribute '" + name + "'",
                                     [&] { return check_restatement(def, name, entry.second, op.outputs[0]); });
    if (restates || own_attribute(def, name) != nullptr || mark_named(name)) continue;
    check_other_attribute(def, op, name, entry.second, unknown);
  }
}

Attributes decode_attributes(const OpDef& def, const OpDescription& op) {
  Attributes attrs;
  for (const AttrDef& attr : def.attrs) {
    const Datum* datum = find_attr(def, op, attr);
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
    const std::optional<std::string_view> mark = mark_named(name);
    if (!mark) continue;
    std::string value =
        std::holds_alternative<std::string>(datum) ? text(datum) : fmt::to_string(fmt::join(numbers(datum), ", "));
    for (const char* known : {"true", "false", "CPU", "GPU", "Ascend"}) {
      if (equal_ignoring_case(value, known)) value = known;
    }
    marks.set(*mark, std::move(value));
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
