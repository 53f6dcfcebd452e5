#include "dialects/mindspore/shape_functors.h"

#include <algorithm>
#include <map>

#include "dialects/mindspore/shape_arithmetic.h"
#include "expanders/formula.h"

namespace gkfuse::mindspore {
namespace {

using Shapes = std::vector<Shape>;

struct Functor {
  size_t inputs;
  size_t outputs;
  /// A tensor stands for its shape.
  Shapes (*call)(const Shapes& inputs, const Item& setting);
};

Shape numbers_below(size_t count) {
  const Ints numbers = axis_range(0, count);
  return {numbers.begin(), numbers.end()};
}

Shape without_last(const Shape& shape, size_t count) {
  return {shape.begin(), shape.end() - static_cast<ptrdiff_t>(std::min(count, shape.size()))};
}

/// The setting is how many axes at the end do not broadcast.
Shapes broadcast_axes(const Shapes& operands, const Item& setting) {
  const auto count = static_cast<size_t>(setting.extent().value());
  return gradient_axes(without_last(operands[0], count), without_last(operands[1], count));
}

/// A reduction's result with its axes kept, and how often to repeat that.
Shapes reduction_shapes(const Shapes& inputs, const Item& skips_empty) {
  Shapes results = {inputs[0], Shape(inputs[0].size(), 1)};
  const bool is_all = inputs[1].empty() && skips_empty.extent() == 0;
  for (const Extent& named : is_all ? numbers_below(inputs[0].size()) : inputs[1]) {
    const size_t axis = normalize_axis(named.value(), inputs[0].size());
    results[0][axis] = 1;
    results[1][axis] = inputs[0][axis];
  }
  return results;
}

Shapes size_of(const Shapes& inputs, const Item&) { return {{element_count(inputs[0])}}; }

Shapes swap_last_axes(const Shapes& inputs, const Item&) {
  Shape perm = numbers_below(inputs[0].size());
  if (perm.size() > 1) std::swap(perm.end()[-1], perm.end()[-2]);
  return {perm};
}

Shape as_matrix(const Shape& shape) { return {element_count(without_last(shape, 1)), shape.back()}; }

/// For the gradients of `x @ w`, which are plain products of matrices where only one operand has a batch. It gives w as
/// it is transposed; x and the transposed w as they are multiplied; dy for each gradient; and the order of dy's axes
/// for that of x.
Shapes product_gradient_shapes(const Shapes& inputs, const Item&) {
  const auto squeezed = [](const Shape& shape) {
    const auto is_long = [](const Extent& extent) { return extent != 1; };
    return shape.size() > 2 ? Shape(std::ranges::find_if(shape, is_long), shape.end()) : shape;
  };
  Shape x = squeezed(inputs[0]);
  Shape w = squeezed(inputs[1]);
  Shape dy = inputs[2];
  if (x.empty() || w.empty()) throw Unsupported("an operand has only one element");
  if (w.size() == 1) {
    w.emplace_back(1);
    dy.emplace_back(1);
  }
  if (dy.empty()) throw BadInput("the gradient has no axes");
  if (x.size() == 1) {
    x.insert(x.begin(), 1);
    dy.insert(dy.end() - 1, 1);
  }
  Shape flipped = w;
  std::swap(flipped.end()[-1], flipped.end()[-2]);
  Shape order = numbers_below(inputs[2].size());
  if (x.size() == 2 && w.size() > 2 && order.size() > 1) {
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
    return {w, x, as_matrix(flipped), {dy.end()[-2], element_count(without_last(dy, 2)) * dy.back()}, dy, order};
  }
  const bool shares_w = w.size() == 2 && x.size() > 2;
  return {w, shares_w ? as_matrix(x) : x, flipped, dy, shares_w ? as_matrix(dy) : dy, order};
}

/// The batch axes over which those two gradients are summed.
Shapes product_gradient_axes(const Shapes& inputs, const Item&) {
  if (inputs[2].size() <= 2 || inputs[3].size() <= 2) return {{}, {}};
  return broadcast_axes(inputs, {Extent(2)});
}

const Functor* find_functor(const Item& name) {
  static const std::map<std::string, Functor> all = {
      {"ShapeCalc_BroadcastGradientArgs", {2, 2, broadcast_axes}},
      {"ShapeCalc_ReduceShape", {2, 2, reduction_shapes}},
      {"ShapeCalc_g_dyn_size", {1, 1, size_of}},
      {"ShapeCalc_g_matmul_ext_bprop_bc_shapecalc", {4, 2, product_gradient_axes}},
      {"ShapeCalc_g_matmul_ext_bprop_shapecalc", {3, 6, product_gradient_shapes}},
      {"ShapeCalc_g_matmul_ext_transpose_perm_shapecalc", {1, 1, swap_last_axes}},
  };
  const auto found = name.as<std::string>() != nullptr ? all.find(*name.as<std::string>()) : all.end();
  return found != all.end() ? &found->second : nullptr;
}

/// A deferred call is a list of these, so that its tensors are found and replaced like any other argument's.
enum Part : uint8_t { kName, kSetting, kInputs, kOutput, kElement, kPartCount };

bool is_deferred(const Item& item) {
  const Items* parts = item.as<Items>();
  return parts != nullptr && parts->size() == kPartCount && find_functor(parts->at(kName)) != nullptr;
}

}  // namespace

std::optional<Item> defer_functor(const Call& call) {
  const auto functor = call.attributes.find("functor");
  const auto by_shape = call.attributes.find("only_depend_shape");
  if (functor == call.attributes.end() || by_shape == call.attributes.end()) return std::nullopt;
  const Items described = functor->second.list();
  const Functor* known = described.size() == 2 ? find_functor(described[0]) : nullptr;
  const Shape takes_shape = by_shape->second.shape();
  if (known == nullptr || call.arguments.size() != known->inputs || takes_shape.size() != known->inputs)
    return std::nullopt;
  for (size_t i = 0; i < known->inputs; ++i) {
    const Item& input = call.arguments[i];
    if (input == unknown_item() || (input.as<Value>() != nullptr) != (takes_shape[i] != 0)) return std::nullopt;
  }
  // The results of a functor with one output are that output's elements, if MindSpore knows how many there are.
  const bool gives_elements = known->outputs == 1 && call.attributes.contains("is_dynamic_len") &&
                              call.attributes.at("is_dynamic_len") == Item{false};
  if (!gives_elements && call.results.size() != known->outputs) return std::nullopt;
  Items results;
  for (int64_t i = 0; i < std::ssize(call.results); ++i) {
    results.push_back({Items{described[0],
                             described[1],
                             {call.arguments},
                             {Extent(gives_elements ? 0 : i)},
                             gives_elements ? Item{Extent(i)} : Item{}}});
  }
  return Item{results};
}

bool holds_deferred(const Item& item) {
  return is_deferred(item) || (item.as<Items>() != nullptr && std::ranges::any_of(*item.as<Items>(), holds_deferred));
}

Item with_functors_called(const Item& item) {
  if (!holds_deferred(item)) return item;
  Items parts = item.list();
  for (Item& part : parts) part = with_functors_called(part);
  if (!is_deferred(item)) return {parts};
  Shapes inputs;
  for (const Item& input : parts[kInputs].list())
    inputs.push_back(input.as<Value>() != nullptr ? input.tensor().shape() : input.shape());
  const Shape output = find_functor(parts[kName])->call(inputs, parts[kSetting]).at(parts[kOutput].extent().value());
  return parts[kElement].is_none() ? Item::of(output)
                                   : Item{output[normalize_axis(parts[kElement].extent().value(), output.size())]};
}

}  // namespace gkfuse::mindspore
