// Convolutions, pooling and resizing.
#include <algorithm>
#include <cmath>
#include <limits>

#include "dialects/mindspore/rules.h"
#include "expanders/formula.h"
#include "expanders/indexing.h"

namespace gkfuse::mindspore {
namespace {

/// MindSpore leaves on a primitive the padding of the last image that it inferred, so that counts only if the mode does
/// not say all.
NamedItems window_settings(const Arguments& a) {
  const std::string mode = to_string(a.named("pad_mode"));
  return mode == "same" || mode == "valid" ? NamedItems{{"pad_list", {}}} : NamedItems{};
}

/// On Zen 3, gkfuse takes 2 to 7 times as long if an image's size is dynamic, except in a dense convolution of one row.
Rule on_images(Rule rule) {
  rule = on_floats(std::move(rule));
  return kept(rule, [for_integers = rule.keeps](const Call& call) -> const char* {
    const Shape image = shape_at(call, 0);
    const auto is_dynamic = [](const Extent& extent) { return !extent.is_static(); };
    if (image.empty() || std::none_of(image.begin() + 1, image.end(), is_dynamic)) return for_integers(call);
    const bool is_one_dense_row = call.source.op == "Conv2D" && image.size() == 4 && image[2] == 1 &&
                                  shape_at(call, 1).size() == 4 && shape_at(call, 1)[1] == image[1];
    return is_one_dense_row ? for_integers(call) : "MindSpore is faster on an image of a dynamic size";
  });
}

/// `size` names the argument that is the shape of the result, in which only the batch may be dynamic.
Rule windowed(const std::string& op, size_t operands, const std::string& size = "") {
  Rule rule = like(op);
  rule.emit = [=](const Arguments& a) {
    NamedItems settings = window_settings(a);
    const Shape declared = a.result_shape().value_or(Shape{});
    if (!size.empty() && !declared.empty() && std::count(declared.begin() + 1, declared.end(), Extent(-1)) == 0)
      settings[size] = Item::of(declared);
    return a.apply(op, a.tensors(operands), settings);
  };
  return on_images(std::move(rule));
}

Rule with_parameters(Rule rule, std::vector<std::string> parameters) {
  rule.parameters = std::move(parameters);
  return rule;
}

/// On the CPU a maximum starts from this.
double least_finite(DType dtype) {
  return dtype == DType::kFloat64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
}

/// The image as the CPU's pooling ranks it, with -inf for a NaN.
Value as_pooled(const Arguments& a) {
  const Value x = a.first();
  if (!a.is_on_cpu() || !is_float(x.dtype())) return x;
  const Value wide = cast(x, widened(x.dtype()));
  return select(unary(Op::kIsNan, wide), a.builder().constant(wide.dtype(), -INFINITY),
                maximum(wide, least_finite(x.dtype())));
}

/// A NaN is skipped, unless the window has nothing else.
Rule max_pool(const std::string& op) {
  Rule rule = windowed(op, 1);
  rule.emit = [op](const Arguments& a) -> Values {
    const Value y = a.apply(op, {as_pooled(a)}, window_settings(a))[0];
    if (!a.is_on_cpu() || !is_float(y.dtype())) return {y};
    return {cast(select(equal(y, -INFINITY), a.builder().constant(y.dtype(), NAN), y), a.first().dtype())};
  };
  return rule;
}

Rule max_pool_gradient(const std::string& op) {
  Rule rule = windowed(op, 3);
  rule.emit = [op](const Arguments& a) {
    return a.apply(op, {as_pooled(a), a["y"].tensor(), a["dy"].tensor()}, window_settings(a));
  };
  return rule;
}

Values max_pool_with_argmax(const Arguments& a) {
  const Value x = a.first();
  const bool skips_nan = a.is_on_cpu() && is_float(x.dtype());
  return a.apply(
      "MaxPoolWithArgmaxV2",
      skips_nan ? a.apply("OrderedMaximum", {x, a.builder().constant(x.dtype(), least_finite(x.dtype()))}) : Values{x});
}

/// Each gradient goes to the place in its channel that the forward pass noted.
Values to_argmax(const Arguments& a) {
  const Value image = a["x"].tensor();
  const auto by_channel = [](Value x) {
    const Shape shape = x.shape();
    if (shape.size() < 4) throw BadInput("expected a batch of images, found {}", to_string(shape));
    return reshape(x, {shape[0], shape[1], element_count({shape.begin() + 2, shape.end()})});
  };
  const Values flat = {by_channel(image), by_channel(a["argmax"].tensor()), by_channel(a["dy"].tensor())};
  return {reshape(a.apply("GatherDGradV2", flat, {{"dim", {Extent(2)}}})[0], image.shape())};
}

/// Its `pad` repeats its `pad_list`.
Values average_3d(const Arguments& a) {
  if (!a["pad"].is_none() && a["pad_list"].is_none()) throw Unsupported("it has a 'pad' and no 'pad_list'");
  return a.apply("AvgPool3D", {a.first()}, window_settings(a));
}

Values average_3d_gradient(const Arguments& a) {
  NamedItems settings = window_settings(a);
  settings["shape"] = asked_shape(a, "shape");
  return a.apply("AvgPool3DGrad", {a["dy"].tensor()}, settings);
}

Rule adaptive_average_gradient(const char* op) {
  return on_floats({op, {"dy", "shape"}, [=](const Arguments& a) {
                      return a.apply(op, {a.first()}, {{"shape", asked_shape(a, "shape")}});
                    }});
}

/// On the CPU a NaN is skipped, unless it comes first in its window.
Values adaptive_max_pool(const Arguments& a) {
  const Value x = a.first();
  if (!a.is_on_cpu() || x.rank() < 3) return a.apply("AdaptiveMaxPool2D", {x});
  const Value lowest = a.builder().constant(x.dtype(), -INFINITY);
  const Values found = a.apply("AdaptiveMaxPool2D", {select(unary(Op::kIsNan, x), lowest, x)});
  const Shape shape = x.shape();
  const Shape channel(shape.end() - 2, shape.end());
  // Where all elements are equal, each window's first one wins.
  const Value corners = a.apply("AdaptiveMaxPool2D", {broadcast_to(lowest, joined({{1}, channel}))})[1];
  const Value flat = reshape(x, joined({{shape.begin(), shape.end() - 2}, {element_count(channel)}}));
  const Value first = reshape(a.builder().emit(Op::kGather, {flat, corners}, {attr::kAxis(-1)}), found[0].shape());
  const Value stays = unary(Op::kIsNan, first);
  return {select(stays, first, found[0]), select(stays, corners, found[1])};
}

const char* adaptive_max_gradient_policy(const Call& call) {
  const Shape pooled = shape_at(call, 0);
  const bool is_few =
      pooled.size() > 2 && has_few_in_each_line({1}, {element_count({pooled.end() - 2, pooled.end()})}, 0);
  return is_few ? nullptr : "MindSpore scatters that many elements faster";
}

void add_windows(Rules& rules) {
  for (const char* op : {"Conv2D", "Conv3D", "DepthwiseConv2dNative"}) rules.add({op}, windowed(op, 2));
  rules.add({"Conv2DBackpropInput", "Conv2DTranspose"},
            with_parameters(windowed("Conv2DBackpropInput", 2, "input_size"), {"dy", "weight", "input_size"}));
  rules.add({"Conv3DBackpropInput"}, windowed("Conv3DBackpropInput", 2, "input_size"));
  rules.add({"Conv2DBackpropFilter"}, windowed("Conv2DBackpropFilter", 2, "filter_size"));
  rules.add({"Conv3DBackpropFilter"}, windowed("Conv3DBackpropFilter", 2, "filter_size"));
  for (const char* op : {"MaxPool", "MaxPool3D"}) rules.add({op}, max_pool(op));
  for (const char* op : {"MaxPoolGrad", "MaxPool3DGrad"}) rules.add({op}, max_pool_gradient(op));
  rules.add({"MaxPool3DWithArgmax"}, windowed("MaxPool3DWithArgmax", 1));
  rules.add({"MaxPool3DGradWithArgmax"}, on_floats({"MaxPool3DWithArgmax", {"x", "dy", "argmax"}, to_argmax}));
  rules.add({"AvgPool3D"}, on_images({"AvgPool3D", {"x", "pad"}, average_3d}));
  rules.add({"MaxPoolWithArgmaxV2"}, on_images({"MaxPoolWithArgmaxV2", {"x"}, max_pool_with_argmax}));
  rules.add({"MaxPoolGradWithArgmaxV2"}, on_floats({"MaxPoolWithArgmaxV2", {"x", "dy", "argmax"}, to_argmax}));
  rules.add({"AvgPool"},
            with_parameters(windowed("AvgPool", 1), {"x", "kernel_size", "strides", "pad_mode", "format"}));
  rules.add({"AvgPoolGrad"}, with_parameters(windowed("AvgPoolGrad", 3),
                                             {"x", "y", "dy", "kernel_size", "strides", "pad_mode", "format"}));
  rules.add({"AvgPool3DGrad"}, on_floats({"AvgPool3DGrad", {"shape", "dy"}, average_3d_gradient}));
  rules.add_alike({"AdaptiveAvgPool2D", "AdaptiveAvgPool3D"}, on_floats);
  rules.add({"AdaptiveAvgPool2DGrad"}, adaptive_average_gradient("AdaptiveAvgPool2DGrad"));
  rules.add({"AdaptiveAvgPool3DGrad"}, adaptive_average_gradient("AdaptiveAvgPool3DGrad"));
  rules.add({"AdaptiveMaxPool2D"}, on_floats({"AdaptiveMaxPool2D", {"x", "output_size"}, adaptive_max_pool}));
  rules.add({"AdaptiveMaxPool2DGrad"},
            {"AdaptiveMaxPool2D", {"dy", "x", "argmax"}, to_argmax, adaptive_max_gradient_policy});
}

/// Only for scales that give the new size exactly, since its places follow the scales and not the sizes.
Rule upsampling(const char* op, std::vector<std::string> parameters) {
  return on_floats({op, std::move(parameters), [op](const Arguments& a) {
                      const Shape from = a.first().shape();
                      const Shape to = a.result_shape().value_or(Shape{});
                      if (from.size() != 4 || to.size() != 4 || to[2] == -1 || to[3] == -1)
                        throw Unsupported("it needs an image of a static size");
                      const Items scales = a["scales"].is_none() ? Items{} : a["scales"].list();
                      for (size_t i = 0; i < std::min<size_t>(scales.size(), 2); ++i) {
                        const auto [small, large] = std::minmax({from[i + 2].value(), to[i + 2].value()});
                        if (scales[i].real() * static_cast<double>(small) != static_cast<double>(large))
                          throw Unsupported("its scale {} does not give a whole size", scales[i].real());
                      }
                      return a.apply(op, {a.first()}, {{"size", Item::of(Shape{to[2], to[3]})}});
                    }});
}

}  // namespace

void add_images(Rules& rules) {
  add_windows(rules);
  rules.add_alike({"DepthToSpace", "SpaceToDepth"});
  rules.add_alike({"ResizeNearestNeighborV2", "ResizeNearestNeighborV2Grad", "ResizeBilinearV2", "ResizeBilinearGrad"},
                  on_floats);
  rules.add({"UpsampleNearest2D"}, upsampling("ResizeNearestNeighborV2", {"x", "output_size", "scales"}));
  rules.add({"UpsampleNearest2DGrad"},
            upsampling("ResizeNearestNeighborV2Grad", {"dy", "input_size", "output_size", "scales"}));
}

}  // namespace gkfuse::mindspore
