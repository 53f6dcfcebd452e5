#include "dialects/mindspore/arguments.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "dialects/imperative/table_call.h"
#include "dialects/mindspore/conditions.h"
#include "dialects/mindspore/shape_functors.h"
#include "expanders/formula.h"
#include "expanders/operators.h"
#include "ir/notation.h"
#include "ir/spelling.h"

namespace gkfuse::mindspore {
namespace {

using Enumeration = std::map<int64_t, std::string>;

const Enumeration* enumeration_of(std::string_view name) {
  static const Enumeration types = {{30, "bool"},     {32, "int8"},     {33, "int16"},   {34, "int32"},
                                    {35, "int64"},    {37, "uint8"},    {38, "uint16"},  {39, "uint32"},
                                    {40, "uint64"},   {42, "float16"},  {43, "float32"}, {44, "float64"},
                                    {45, "bfloat16"}, {51, "complex64"}};
  static const Enumeration formats = {{0, "NCHW"}, {1, "NHWC"}, {14, "NCDHW"}};
  static const std::map<std::string_view, Enumeration> all = {
      {"approximate", {{0, "none"}, {1, "tanh"}}},
      {"argmax_type", {{3, "int32"}, {4, "int64"}, {34, "int32"}, {35, "int64"}}},
      {"data_format", formats},
      {"dst_type", types},
      {"format", formats},
      {"output_type", types},
      {"pad_mode", {{0, "pad"}, {1, "same"}, {2, "valid"}}},
      {"reduce", {{0, "none"}, {1, "add"}}},
      {"reduction", {{0, "sum"}, {1, "mean"}, {2, "none"}}},
      {"rounding_mode", {{1, "trunc"}, {2, "floor"}}},
  };
  const auto found = all.find(name);
  return found != all.end() ? &found->second : nullptr;
}

bool holds_unknown(const Item& item) {
  if (is_condition(item)) return true;
  const Items* parts = item.as<Items>();
  return parts != nullptr ? std::ranges::any_of(*parts, holds_unknown) : item == unknown_item();
}

Item require_known(const Item* item, std::string_view name) {
  if (item != nullptr && holds_unknown(*item)) {
    throw Unsupported("its argument '{}' is not known until it runs, or is of a kind that gkfuse does not take", name);
  }
  return item != nullptr ? with_functors_called(*item) : Item{};
}

/// The CPU's instruction gives the least int32 or int64 for whatever does not fit, and a narrower type gets the low
/// bits.
Value truncated_as_on_x86(Value x, DType dtype) {
  x = cast(x, widened(x.dtype()));
  const DType wide = byte_size(dtype) < 4 || dtype == DType::kInt32 ? DType::kInt32 : DType::kInt64;
  const double bound = std::ldexp(1.0, 8 * byte_size(wide) - 1);
  const Value result = cast(select(abs(x) < bound, cast(x, wide), x.builder().constant(wide, -INFINITY)), dtype);
  return dtype == DType::kUInt64 ? select(x >= bound, keep_where(x < 2 * bound, cast(x, dtype)), result) : result;
}

}  // namespace

const Item* Arguments::find(std::string_view name) const {
  const size_t place = std::ranges::find(parameters_, name) - parameters_.begin();
  if (place < std::min(parameters_.size(), call_.arguments.size())) return &call_.arguments[place];
  if (const auto exact = call_.attributes.find(name); exact != call_.attributes.end()) return &exact->second;
  const auto is_named = [&](const auto& entry) { return equal_ignoring_case(entry.first, name); };
  const auto found = std::ranges::find_if(call_.attributes, is_named);
  return found != call_.attributes.end() ? &found->second : nullptr;
}

Item Arguments::operator[](std::string_view name) const { return require_known(find(name), name); }

Item Arguments::at(size_t place) const {
  return require_known(place < call_.arguments.size() ? &call_.arguments[place] : nullptr, parameters_[place]);
}

Item Arguments::named(std::string_view name) const {
  Item item = (*this)[name];
  const Enumeration* names = enumeration_of(name);
  // The pooling of volumes has a word of its own for it.
  if (name == "pad_mode" && equal_ignoring_case(to_string(item), "calculated")) return {std::string("pad")};
  if (names == nullptr || item.is_none()) return item;
  if (const std::string* text = item.as<std::string>()) {
    const auto same =
        std::ranges::find_if(*names, [&](const auto& entry) { return equal_ignoring_case(entry.second, *text); });
    return same != names->end() ? Item{same->second} : item;
  }
  const auto found = names->find(item.extent().value());
  if (found == names->end()) throw Unsupported("'{}' is {}, which gkfuse does not take", name, to_string(item));
  return {found->second};
}

bool Arguments::is_known(std::string_view name) const {
  const Item* item = find(name);
  if (item == nullptr || holds_unknown(*item)) return false;
  const Value* tensor = item->as<Value>();
  return tensor == nullptr || builder_.graph().defined_by(tensor->id(), Op::kConstant) != nullptr;
}

Ints Arguments::usual_integers(std::string_view name) const {
  const Item item = (*this)[name];
  if (item.as<Value>() == nullptr) return static_shape(item.shape());
  require_indices(item.tensor());
  const Node* constant = builder_.graph().defined_by(item.tensor().id(), Op::kConstant);
  const auto expected = call_.expected.find(std::ranges::find(parameters_, name) - parameters_.begin());
  // MindSpore infers a dynamic result anew at each run, from what the tensor holds then.
  const std::optional<Shape> inferred = result_shape();
  const bool is_inferred_once = inferred && std::ranges::count(*inferred, Extent(-1)) == 0;
  if (constant == nullptr && (expected == call_.expected.end() || !is_inferred_once))
    throw Unsupported("its argument '{}' is not known until it runs", name);
  const Tensor& content = constant != nullptr ? constant->attrs[attr::kValue] : expected->second;
  Ints integers(content.size());
  for (int64_t i = 0; i < content.size(); ++i) integers[i] = content.at(i).integer();
  return integers;
}

Values Arguments::tensors(size_t count) const {
  Items items;
  for (size_t place = 0; place < count; ++place) {
    const Item item = at(place);
    std::ranges::copy(item.as<Items>() != nullptr ? item.list() : Items{item}, std::back_inserter(items));
  }
  while (!items.empty() && items.back().is_none()) items.pop_back();
  if (items.empty()) throw BadInput("it has no operands");
  Values values;
  const DType dtype = type_for_numbers(items);
  for (const Item& item : items) values.push_back(to_tensor(builder_, item, dtype));
  return values;
}

Value Arguments::converted(Value x, DType dtype) const {
  return is_on_cpu() && is_float(x.dtype()) && is_integer(dtype) ? truncated_as_on_x86(x, dtype) : cast(x, dtype);
}

Value Arguments::as_result(const Item& item) const {
  const DType dtype = result_dtype();
  const bool is_truncated = item.as<double>() != nullptr && is_integer(dtype);
  return converted(to_tensor(builder_, item, is_truncated ? DType::kFloat64 : dtype), dtype);
}

Values Arguments::promoted(size_t count) const {
  Values values;
  for (size_t place = 0; place < count; ++place) values.push_back(as_result(at(place)));
  return values;
}

Value Arguments::in_result_type(std::string_view name, double otherwise) const {
  const Item item = (*this)[name];
  return as_result(item.is_none() ? Item{otherwise} : item);
}

DType Arguments::result_dtype(size_t number) const {
  if (number >= call_.results.size() || !call_.results[number].dtype)
    throw Unsupported("its result is no tensor that gkfuse takes");
  return *call_.results[number].dtype;
}

std::optional<Shape> Arguments::result_shape(size_t number) const {
  if (number >= call_.results.size() || !call_.results[number].shape) return std::nullopt;
  return Shape(call_.results[number].shape->begin(), call_.results[number].shape->end());
}

Values Arguments::apply(std::string_view op, const Values& operands, const NamedItems& settings) const {
  return apply(builtin_operators().at(op), operands, settings);
}

Values Arguments::apply(const OpDef& op, const Values& operands, const NamedItems& settings) const {
  Attributes attrs;
  for (const AttrDef& def : op.attrs) {
    const std::string_view name = find(def.name) == nullptr && !def.alias.empty() ? def.alias : def.name;
    const auto set = settings.find(def.name);
    const Item item = set != settings.end() ? set->second : op.text.empty() ? named(name) : (*this)[name];
    if (item.is_none()) continue;
    in_context(fmt::format("'{}'", def.name), [&] { attrs.set({def.name, to_attribute(def.fallback, item)}); });
  }
  std::vector<DType> rounded;
  for (const Result& result : call_.results) rounded.push_back(result.dtype.value_or(DType::kBool));
  return emit_rounded(builder_, op, operands, op.complete(attrs), rounded);
}

}  // namespace gkfuse::mindspore
