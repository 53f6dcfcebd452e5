// Activations, normalisations and products.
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

void add_activations(Rules& rules) {
  rules.add({"ReLU"}, {"ReLU", {"x"}, relu});
  rules.add({"ReLU6"}, {"ReLU6", {"x"}, relu6});
  rules.add_alike({"GeLU", "SiLU", "HSigmoid", "HSwish", "Softplus", "Softsign", "Elu", "CeLU", "SeLU", "Mish",
                   "FastGeLU", "SoftplusExt", "SoftShrink", "HShrink", "PReLU", "PReLUGrad"},
                  on_floats);
  rules.add_alike({"ReluGrad", "ReLU6Grad", "GeLUGrad", "SiLUGrad", "HSigmoidGrad", "HSwishGrad", "SoftplusGrad",
                   "SigmoidGrad", "TanhGrad", "DropoutGrad", "EluGrad", "FastGeLUGrad", "HShrinkGrad"},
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
  rules.add({"GroupNorm"}, on_floats({"GroupNorm", {"x", "num_groups", "gamma", "beta", "epsilon"}, group_norm}));
  rules.add({"GroupNormGrad"}, on_floats(like("GroupNormGrad", 5,
                                              {"dy", "x", "mean", "rstd", "gamma", "num_groups", "dx_is_require",
                                               "dgamma_is_require", "dbeta_is_require"})));
  rules.add_alike({"L2Normalize", "L2NormalizeGrad"}, on_floats);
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

/// As numpy's matmul, in which a vector is a row on the left and a column on the right.
Values any_product(const Arguments& a) {
  const Value left = a["a"].tensor();
  const Value right = a["b"].tensor();
  const Value product = a.apply("BatchMatMul", {left.rank() == 1 ? reshape(left, {1, left.shape()[0]}) : left,
                                                right.rank() == 1 ? reshape(right, {right.shape()[0], 1}) : right})[0];
  Shape shape = product.shape();
  if (left.rank() == 1) shape.erase(shape.end() - 2);
  if (right.rank() == 1) shape.pop_back();
  return {reshape(product, shape)};
}

/// Its last two results are scratch memory for its gradient.
Values lstm(const Arguments& a) {
  if (a.integer("num_layers") != 1 || a.integer("bidirectional") != 0)
    throw Unsupported("it has several layers or directions");
  Values results = a.apply("LSTM", a.tensors(4));
  for (const size_t scratch : {3, 4}) {
    results.push_back(filled(a.builder(), Scalar::of(a.result_dtype(), 0), a.result_shape(scratch).value_or(Shape{})));
  }
  return results;
}

Values dense(const Arguments& a) {
  const Values operands = a.tensors(3);
  require_rank(a["weight"].tensor(), 2, "weight");
  return operands[0].rank() < 2 ? a.apply("Dense", operands)
                                : a.apply("BatchMatMul", operands, {{"transpose_b", {true}}});
}

void add_products(Rules& rules) {
  rules.add({"MatMul", "BatchMatMul", "BatchMatMulExt"},
            on_floats({"BatchMatMul", {"a", "b", "transpose_a", "transpose_b"}, batched_product}));
  rules.add({"MatMulExt"}, on_floats({"BatchMatMul", {"a", "b"}, any_product}));
  rules.add({"Baddbmm"},
            on_floats(of_operands("Baddbmm", {"x", "a", "b", "beta", "alpha"}, {"x", "a", "b", "beta", "alpha"})));
  rules.add({"Dense"}, on_floats({"Dense", {"x", "weight", "bias"}, dense}));
  rules.add({"LSTM"}, kept({"LSTM", {"x", "h", "c", "weights", "num_layers", "bidirectional"}, lstm}, kOwnKernel));
}

}  // namespace

void add_layers(Rules& rules) {
  for (const auto family : {add_activations, add_normalisations, add_products}) family(rules);
}

}  // namespace gkfuse::mindspore
