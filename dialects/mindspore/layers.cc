// Activations, normalisations, products, convolutions, pooling and losses.
#include <algorithm>

#include "dialects/mindspore/rules.h"
#include "expanders/formula.h"

namespace gkfuse::mindspore {
namespace {

/// On the CPU they are comparisons, which drop a NaN.
Values relu(const Arguments& a) {
  const Value x = a.first();
  return a.is_on_cpu() ? a.apply("OrderedMaximum", {x, a.builder().constant(x.dtype(), 0)}) : a.apply("ReLU", {x});
}

Values relu6(const Arguments& a) {
  const Value x = a.first();
  if (!a.is_on_cpu()) return a.apply("ReLU6", {x});
  return a.apply("OrderedClamp", {x, a.builder().constant(x.dtype(), 0), a.builder().constant(x.dtype(), 6)});
}

/// Without an axis, it takes the one that follows the batch, if the rank suggests a batch.
Values log_softmax(const Arguments& a) {
  const size_t rank = a.first().rank();
  const Item axis = a["axis"].is_none() ? Item{Extent(rank == 1 || rank == 3 ? 0 : 1)} : a["axis"];
  return a.apply("LogSoftmax", a.promoted(1), {{"axis", axis}});
}

/// For a gradient, none of whose operands broadcasts.
Rule gradient(Rule rule) {
  std::vector<std::string> operands = rule.parameters;
  return on_floats(of_one_shape(std::move(rule), std::move(operands)));
}

void add_activations(Rules& rules) {
  rules.add({"ReLU"}, {"ReLU", {"x"}, relu});
  rules.add({"ReLU6"}, {"ReLU6", {"x"}, relu6});
  rules.add_alike({"GeLU", "SiLU", "HSigmoid", "HSwish", "Softplus", "Softsign"}, on_floats);
  rules.add_alike({"ReluGrad", "ReLU6Grad", "GeLUGrad", "SiLUGrad", "HSigmoidGrad", "HSwishGrad", "SoftplusGrad",
                   "SigmoidGrad", "TanhGrad", "DropoutGrad"},
                  gradient);
  rules.add_alike({"Softmax", "LogSoftmax", "SoftmaxBackward", "LogSoftmaxGrad"});
  rules.add({"LogSoftmaxExt"}, {"LogSoftmax", {"x", "axis", "dtype"}, log_softmax});
}

Values batch_norm(const Arguments& a) {
  const bool is_training = !a["is_training"].is_none() && a.integer("is_training") != 0;
  return a.apply(is_training ? "BatchNormTraining" : "BatchNorm", a.tensors(5));
}

Values layer_norm(const Arguments& a) {
  return a.apply("LayerNormExt", {a.first(), a.in_result_type("gamma", 1), a.in_result_type("beta", 0)});
}

Values group_norm(const Arguments& a) {
  const Shape channels = {channel_shape(a.first(), "NCHW")[0]};
  return a.apply("GroupNorm", {a.first(), broadcast_to(a.in_result_type("gamma", 1), channels),
                               broadcast_to(a.in_result_type("beta", 0), channels)});
}

void add_normalisations(Rules& rules) {
  rules.add_alike({"BiasAdd", "BiasAddGrad", "LayerNorm", "LayerNormGrad"});
  rules.add({"BatchNorm"}, {"BatchNorm",
                            {"x", "scale", "bias", "mean", "variance", "is_training", "epsilon", "momentum", "format"},
                            batch_norm});
  rules.add({"BatchNormGrad"},
            like("BatchNormGrad", 5,
                 {"dy", "x", "scale", "mean", "variance", "reserve", "is_training", "epsilon", "format"}));
  rules.add({"LayerNormExt"},
            kept({"LayerNormExt", {"x", "normalized_shape", "gamma", "beta", "epsilon"}, layer_norm}, kOwnKernel));
  rules.add({"GroupNorm"},
            kept({"GroupNorm", {"x", "num_groups", "gamma", "beta", "epsilon"}, group_norm}, kOwnKernel));
}

/// gkfuse's float32 products of matrices are faster than MindSpore's at every shape that was measured.
const char* keeps_product(const Call& call) {
  const auto is_matrix = [](const Item& item) {
    const Value* x = item.as<Value>();
    return x != nullptr && *x != Value() && x->dtype() == DType::kFloat32 && x->rank() > 1;
  };
  const bool is_faster = call.arguments.size() >= 2 && is_matrix(call.arguments[0]) && is_matrix(call.arguments[1]);
  return is_faster ? nullptr : "MindSpore's library runs all products but those of float32 matrices";
}

/// The CPU's kernel does not broadcast batches.
Values batched_product(const Arguments& a) {
  const Values operands = a.tensors(2);
  Shape expected = operands.front().shape();
  const Shape found = operands.back().shape();
  if (a.is_on_cpu() && expected.size() == found.size() && found.size() > 2) {
    std::copy(found.end() - 2, found.end(), expected.end() - 2);
    require_shape(operands.back(), expected, "b");
  }
  return a.apply("BatchMatMul", operands);
}

Values dense(const Arguments& a) {
  const Values operands = a.tensors(3);
  require_rank(a["weight"].tensor(), 2, "weight");
  return operands[0].rank() < 2 ? a.apply("Dense", operands)
                                : a.apply("BatchMatMul", operands, {{"transpose_b", {true}}});
}

void add_products(Rules& rules) {
  rules.add({"MatMul", "BatchMatMul", "BatchMatMulExt"},
            {"BatchMatMul", {"a", "b", "transpose_a", "transpose_b"}, batched_product, keeps_product});
  rules.add({"MatMulExt"}, kept(like("BatchMatMul", 2, {"a", "b"}), keeps_product));
  rules.add({"Dense"}, {"Dense", {"x", "weight", "bias"}, dense, keeps_product});
}

/// MindSpore leaves on a primitive the padding of the last image that it inferred, so that counts only if the mode does
/// not say all. `size` names the argument that is the shape of the result.
Rule windowed(const std::string& op, size_t operands, const std::string& size = "") {
  Rule rule = like(op);
  rule.emit = [=](const Arguments& a) {
    NamedItems settings;
    const std::string mode = to_string(a.named("pad_mode"));
    if (mode == "same" || mode == "valid") settings["pad_list"] = {};
    const std::optional<Shape> declared = a.result_shape();
    if (!size.empty() && declared && std::ranges::count(*declared, Extent(-1)) == 0)
      settings[size] = Item::of(*declared);
    return a.apply(op, a.tensors(operands), settings);
  };
  return kept(std::move(rule), "MindSpore's library runs convolutions and pooling");
}

void add_windows(Rules& rules) {
  for (const char* op : {"Conv2D", "Conv3D", "DepthwiseConv2dNative"}) rules.add({op}, windowed(op, 2));
  rules.add({"Conv2DBackpropInput", "Conv2DTranspose"}, windowed("Conv2DBackpropInput", 2, "input_size"));
  rules.add({"Conv3DBackpropInput"}, windowed("Conv3DBackpropInput", 2, "input_size"));
  rules.add({"Conv2DBackpropFilter"}, windowed("Conv2DBackpropFilter", 2, "filter_size"));
  for (const char* op : {"MaxPool", "MaxPool3D", "AvgPool3D", "MaxPoolWithArgmaxV2", "MaxPool3DWithArgmax"})
    rules.add({op}, windowed(op, 1));
  for (const char* op : {"MaxPoolGrad", "MaxPool3DGrad"}) rules.add({op}, windowed(op, 3));
  Rule average = windowed("AvgPool", 1);
  average.parameters = {"x", "kernel_size", "strides", "pad_mode", "format"};
  rules.add({"AvgPool"}, average);
}

/// The weights are optional, and the only operands that broadcast.
Rule logistic_loss(const char* op, size_t operands) {
  Rule rule = like(op);
  rule.emit = [=](const Arguments& a) {
    Values values = a.tensors(operands);
    values.insert(values.end(), {a.in_result_type("weight", 1), a.in_result_type("pos_weight", 1)});
    const Shape shape = a["logits"].tensor().shape();
    for (const Value weight : {values.end()[-2], values.back()}) {
      if (Shape common = broadcast(shape, weight.shape()); common != shape) {
        throw UnequalShapes(common, shape, "the weights {} do not broadcast to {}", to_string(weight.shape()),
                            to_string(shape));
      }
    }
    return a.apply(op, values);
  };
  return of_one_shape(std::move(rule), {"logits", "labels"});
}

void add_losses(Rules& rules) {
  rules.add_alike({"SigmoidCrossEntropyWithLogits", "SigmoidCrossEntropyWithLogitsGrad"}, gradient);
  rules.add_alike({"SoftmaxCrossEntropyWithLogits"});
  rules.add({"SparseSoftmaxCrossEntropyWithLogits"}, kept(like("SparseSoftmaxCrossEntropyWithLogits"), kOwnKernel));
  rules.add({"BCEWithLogitsLoss"}, logistic_loss("BCEWithLogitsLoss", 2));
  rules.add({"BinaryCrossEntropyWithLogitsBackward"}, logistic_loss("BinaryCrossEntropyWithLogitsBackward", 3));
}

}  // namespace

void add_layers(Rules& rules) {
  for (const auto family : {add_activations, add_normalisations, add_products, add_windows, add_losses}) family(rules);
}

}  // namespace gkfuse::mindspore
