// A rule need not check shapes or types: gkfuse infers the results itself, and declines if they are not MindSpore's.
#include "translate.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <sstream>
#include <string_view>

#include "arguments.h"

namespace gkfuse::adapter {
namespace {

using Rule = std::function<Translation(const Arguments&)>;

class Rules {
 public:
  /// `names` are separated by spaces.
  void add(const std::string& names, const Rule& rule) {
    std::istringstream words(names);
    for (std::string name; words >> name;) rules_[name] = rule;
  }

  const Rule& at(const std::string& name) const {
    const auto found = rules_.find(name);
    if (found == rules_.end()) throw Declined("gkfuse has no translation for it");
    return found->second;
  }

 private:
  std::map<std::string, Rule> rules_;
};

void require(bool holds, const char* otherwise) {
  if (!holds) throw Declined(otherwise);
}

/// For an attribute, in which -1 would mean something else.
Ints known_shape(const Type& type) {
  require(std::count(type.shape.begin(), type.shape.end(), -1) == 0, "it needs extents that are dynamic");
  return type.shape;
}

/// The first `count` arguments are the operands, and the name is the same unless one is given.
Rule plain(size_t count, const std::string& name = "") {
  return [=](const Arguments& a) { return Translation{name.empty() ? a.op() : name, a.first(count)}; };
}

Rule on_floats(const Rule& rule) {
  return [=](const Arguments& a) {
    require(is_floating(a[0].type), "on integers, MindSpore has errors or roundings of its own");
    return rule(a);
  };
}

/// A comparison's result does not show that its operands were promoted, as arithmetic's does.
Rule with_exact_number(const std::string& name) {
  return [=](const Arguments& a) {
    require(is_floating(a[0].type) || a.real(1) == 0 || a.real(1) == 1 ||
                (a[0].type.dtype[0] == 'i' && std::abs(a.integer(1)) <= INT8_MAX),
            "the number may not fit the tensor's type");
    return Translation{name, a.first(2)};
  };
}

Rule kept(const char* reason) {
  return [=](const Arguments&) -> Translation { throw Declined(reason); };
}

/// MindSpore runs it, and the translation serves only the source for Ascend.
Rule kept(const char* reason, const Rule& rule) {
  return [=](const Arguments& a) {
    try {
      Translation translation = rule(a);
      translation.kept = reason;
      return translation;
    } catch (const Declined&) {
      throw Declined(reason);
    }
  };
}

/// From one of MindSpore's enumerations.
std::string name_of(int64_t number, const std::vector<std::string>& names) {
  require(number >= 0 && static_cast<size_t>(number) < names.size(), "gkfuse does not take this mode or format");
  return names[number];
}

std::string format_of(int64_t number) { return name_of(number, {"NCHW", "NHWC"}); }
std::string reduction_of(int64_t number) { return name_of(number, {"sum", "mean", "none"}); }

void add_arithmetic(Rules& rules) {
  rules.add("Neg Abs Square Sign LogicalNot", plain(1));
  rules.add("Floor Ceil Trunc Sqrt Rsqrt Reciprocal Exp Log Log1p Tanh Erf Sigmoid Sin Cos IsNan IsFinite",
            on_floats(plain(1)));
  rules.add("Add Sub Mul Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr", plain(2));
  rules.add("Maximum", plain(2, "OrderedMaximum"));
  rules.add("Minimum", plain(2, "OrderedMinimum"));
  rules.add("Div RealDiv Divs", on_floats(plain(2, "GuardedDiv")));
  rules.add("Pow SqrtGrad RsqrtGrad", on_floats(plain(2)));
  rules.add("Select MaskedFill", plain(3));
  rules.add("EqScalar", with_exact_number("Equal"));
  rules.add("GreaterEqualScalar", with_exact_number("GreaterEqual"));
  rules.add("Muls", plain(2, "Mul"));
  rules.add("PowTensorScalar PowScalarTensor", on_floats(plain(2, "Pow")));
  rules.add("LogicalXor", [](const Arguments& a) {
    require(std::string_view(a[0].type.dtype) == "bool", "its operands are not booleans");
    return Translation{"NotEqual", a.first(2)};
  });
  rules.add("MaskedFillScalar", plain(3, "MaskedFill"));
  rules.add("AddExt AddScalar SubExt SubScalar", [](const Arguments& a) {
    const std::string name = a.op().substr(0, 3);
    return a.real(2) == 1 ? Translation{name, a.first(2)} : Translation{name + "Ext", a.first(3)};
  });
  rules.add("ClampScalar ClampTensor", [](const Arguments& a) {
    if (a.is_none(1)) return Translation{"OrderedMinimum", {a[0], a[2]}};
    return a.is_none(2) ? Translation{"OrderedMaximum", a.first(2)} : Translation{"OrderedClamp", a.first(3)};
  });
  rules.add("Round", on_floats([](const Arguments& a) {
              require(a.integer(1) == 0, "it rounds to decimals");
              return Translation{"Round", {a[0]}};
            }));
  rules.add("AddN", [](const Arguments& a) { return Translation{"AddN", a.list(0)}; });
  rules.add("Cast", [](const Arguments& a) {
    const std::string_view to = a.result().dtype;
    require(!is_floating(a[0].type) || is_floating(a.result()) || to == "bool",
            "MindSpore's cast to an integer does not saturate");
    return Translation{"Cast", {a[0]}, {{"dst_type", std::string(to)}}};
  });
}

void add_reductions(Rules& rules) {
  const auto over_axes = [](const std::string& name) -> Rule {
    return [=](const Arguments& a) {
      return Translation{name, {a[0]}, {{"axis", a.integers(1)}, {"keep_dims", a.integer(2)}}};
    };
  };
  rules.add("ReduceSum", [=](const Arguments& a) {
    Translation sum = over_axes("ReduceSum")(a);
    sum.attributes["skip_mode"] = a.integer(3);
    return sum;
  });
  rules.add("SumExt", over_axes("ReduceSum"));
  rules.add("ReduceMean MeanExt", on_floats(over_axes("ReduceMean")));
  rules.add("ReduceProd ProdExt", over_axes("ReduceProd"));
  rules.add("ReduceAll", over_axes("ReduceAll"));
  rules.add("ReduceAny", over_axes("ReduceAny"));
  rules.add("ReduceMax", over_axes("OrderedReduceMax"));
  rules.add("ReduceMin", over_axes("OrderedReduceMin"));
  rules.add("Max", plain(1, "OrderedReduceMax"));
  rules.add("Min", plain(1, "OrderedReduceMin"));
}

void add_activations(Rules& rules) {
  rules.add("ReLU", [](const Arguments& a) { return Translation{"OrderedMaximum", {a[0], a.constant(int64_t{0})}}; });
  rules.add("ReLU6", [](const Arguments& a) {
    return Translation{"OrderedClamp", {a[0], a.constant(0.0), a.constant(6.0)}};
  });
  rules.add("GeLU SiLU HSigmoid HSwish Softplus Softsign", on_floats(plain(1)));
  rules.add("ReluGrad ReLU6Grad SiLUGrad HSigmoidGrad HSwishGrad SoftplusGrad SigmoidGrad TanhGrad",
            on_floats(plain(2)));
  rules.add("GeLUGrad", plain(3));
  rules.add("DropoutGrad", [](const Arguments& a) {
    return Translation{a.op(), a.first(2), {{"keep_prob", a.real("keep_prob")}}};
  });
  rules.add("Softmax LogSoftmax", [](const Arguments& a) {
    return Translation{a.op(), {a[0]}, {{"axis", a.integers(1)}}};
  });
  rules.add("LogSoftmaxExt", [](const Arguments& a) {
    return Translation{"LogSoftmax", {a[0]}, {{"axis", a.integer(1)}}};
  });
  rules.add("SoftmaxBackward LogSoftmaxGrad", [](const Arguments& a) {
    return Translation{a.op(), a.first(2), {{"axis", a.integer(2)}}};
  });
}

void add_layers(Rules& rules) {
  rules.add("BiasAdd", [](const Arguments& a) {
    return Translation{a.op(), a.first(2), {{"format", format_of(a.integer(2))}}};
  });
  rules.add("BiasAddGrad", [](const Arguments& a) {
    return Translation{a.op(), {a[0]}, {{"format", format_of(a.integer(1))}}};
  });
  rules.add("LayerNorm", [](const Arguments& a) {
    return Translation{
        a.op(),
        a.first(3),
        {{"begin_norm_axis", a.integer(3)}, {"begin_params_axis", a.integer(4)}, {"epsilon", a.real(5)}}};
  });
  rules.add("LayerNormGrad", [](const Arguments& a) {
    Translation grad{a.op(), a.first(5), {{"begin_norm_axis", a.integer(5)}, {"begin_params_axis", a.integer(6)}}};
    if (a.has("epsilon")) grad.attributes["epsilon"] = a.real("epsilon");
    return grad;
  });
  rules.add("BatchNorm", [](const Arguments& a) {
    Translation norm{a.op(), a.first(5), {{"epsilon", a.real(6)}, {"format", format_of(a.integer(8))}}};
    if (a.integer(5) != 0) {
      norm.op = "BatchNormTraining";
      norm.attributes["momentum"] = a.real(7);
    }
    return norm;
  });
  rules.add("BatchNormGrad", [](const Arguments& a) {
    return Translation{a.op(),
                       a.first(5),
                       {{"is_training", a.integer(6)}, {"epsilon", a.real(7)}, {"format", format_of(a.integer(8))}}};
  });
}

void add_losses(Rules& rules) {
  rules.add("SigmoidCrossEntropyWithLogits SoftmaxCrossEntropyWithLogits", plain(2));
  rules.add("SigmoidCrossEntropyWithLogitsGrad", plain(3));
  const auto weighted = [](size_t tensors) -> Rule {
    return [=](const Arguments& a) {
      Translation loss{a.op(), a.first(tensors), {{"reduction", reduction_of(a.integer(tensors + 2))}}};
      for (const size_t weight : {tensors, tensors + 1}) {
        loss.operands.push_back(a.is_none(weight) ? a.constant(1.0) : a[weight]);
      }
      return loss;
    };
  };
  rules.add("BCEWithLogitsLoss", weighted(2));
  rules.add("BinaryCrossEntropyWithLogitsBackward", weighted(3));
}

void add_updates(Rules& rules) {
  rules.add("Assign AssignAdd AssignSub", plain(2));
  rules.add("AdamWeightDecay", plain(9));
  rules.add("Adam", [](const Arguments& a) {
    return Translation{a.op(), a.first(10), {{"use_nesterov", a.integer("use_nesterov")}}};
  });
  // MindSpore's CPU kernel takes no notice of `use_nesterov` and `gradient_scale`.
  rules.add("ApplyMomentum", plain(5));
}

/// gkfuse's float32 products of matrices are faster than MindSpore's at every shape that was measured.
void add_products(Rules& rules) {
  const auto product = [](const Arguments& a, int64_t transposes_a, int64_t transposes_b) {
    constexpr const char* kReason = "MindSpore's library runs all products but those of float32 matrices";
    require(a[0].type.shape.size() > 1 && a[1].type.shape.size() > 1, kReason);
    return Translation{"BatchMatMul",
                       a.first(2),
                       {{"transpose_a", transposes_a}, {"transpose_b", transposes_b}},
                       std::string_view(a.result().dtype) == "float32" ? "" : kReason};
  };
  rules.add("MatMul BatchMatMul", [=](const Arguments& a) { return product(a, a.integer(2), a.integer(3)); });
  rules.add("MatMulExt BatchMatMulExt", [=](const Arguments& a) { return product(a, 0, 0); });
  rules.add("Dense", [=](const Arguments& a) {
    Translation dense = product(a, 0, 1);
    require(a[1].type.shape.size() == 2, "its weight is no matrix");
    if (!a.is_none(2)) dense.operands.push_back(a[2]);
    return dense;
  });
}

Translation convolution(const Arguments& a) {
  Translation product{a.op(), a.first(2), {{"groups", a.integer("group")}}};
  for (const char* list : {"stride", "dilation", "pad_list"}) product.attributes[list] = a.integers(list);
  if (a.op() != "Conv2D")
    product.attributes[a.op() == "Conv2DBackpropInput" ? "input_size" : "filter_size"] = known_shape(a.result());
  return product;
}

std::string pad_mode_of(int64_t number) { return name_of(number, {"pad", "same", "valid"}); }

Translation max_pool(const Arguments& a) {
  const std::string mode = a.has_text("pad_mode") ? a.text("pad_mode") : pad_mode_of(a.integer("pad_mode"));
  return {a.op(),
          a.first(a.op() == "MaxPool" ? 1 : 3),
          {{"kernel_size", a.integers("kernel_size")}, {"strides", a.integers("strides")}, {"pad_mode", mode}}};
}

Translation average_pool(const Arguments& a) {
  return {a.op(),
          {a[0]},
          {{"kernel_size", a.integers(1)},
           {"strides", a.integers(2)},
           {"pad_mode", pad_mode_of(a.integer(3))},
           {"format", format_of(a.integer(4))}}};
}

void add_kept(Rules& rules) {
  constexpr const char* kWindows = "MindSpore's library runs convolutions and pooling";
  constexpr const char* kIndices = "MindSpore reports an index that is out of range, which a fused kernel would not";
  rules.add("Conv2D Conv2DBackpropInput Conv2DBackpropFilter", kept(kWindows, convolution));
  rules.add("MaxPool MaxPoolGrad", kept(kWindows, max_pool));
  rules.add("AvgPool", kept(kWindows, average_pool));
  rules.add("Gather GatherD GatherDGradV2 UnsortedSegmentSum", kept(kIndices));
  rules.add("SparseSoftmaxCrossEntropyWithLogits", kept(kIndices, [](const Arguments& a) {
              return Translation{a.op(), a.first(2), {{"is_grad", a.integer("is_grad")}}};
            }));
}

Translation swap_axes(const Arguments& a) {
  const auto rank = static_cast<int64_t>(a[0].type.shape.size());
  require(rank > 0, "its operand is a scalar");
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm[(a.integer(1) + rank) % rank], perm[(a.integer(2) + rank) % rank]);
  return {"Transpose", {a[0]}, {{"perm", perm}}};
}

Translation narrow(const Arguments& a) {
  const Ints shape = known_shape(a[0].type);
  const size_t axis = a.integer(1) + (a.integer(1) < 0 ? shape.size() : 0);
  Ints begin(shape.size(), 0);
  begin.at(axis) = a.integer(2) + (a.integer(2) < 0 ? shape.at(axis) : 0);
  return {"Slice", {a[0]}, {{"begin", begin}, {"size", known_shape(a.result())}}};
}

Translation strided_slice(const Arguments& a) {
  const bool is_grad = a.op() == "StridedSliceGrad";
  known_shape(a[0].type);
  size_t next = is_grad ? 2 : 1;
  Translation slice{a.op(), {a[0]}};
  if (is_grad) slice.attributes["shape"] = known_shape(a.result());
  for (const char* bound : {"begin", "end", "strides"}) slice.attributes[bound] = a.integers(next++);
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    slice.attributes[mask] = is_grad ? a.integer(mask) : a.integer(next++);
  }
  return slice;
}

Translation fill(const Arguments& a, const Operand& value) {
  return {"BroadcastTo", {value}, {{"shape", known_shape(a.result())}}};
}

void add_arrays(Rules& rules) {
  rules.add("Reshape ExpandDims Squeeze Flatten FlattenExt ExpandDimsView", [](const Arguments& a) {
    return Translation{"Reshape", {a[0]}, {{"shape", known_shape(a.result())}}};
  });
  rules.add("BroadcastTo BroadcastToView", [](const Arguments& a) { return fill(a, a[0]); });
  rules.add("FillV2 FillScalar", [](const Arguments& a) { return fill(a, a.filler(1)); });
  rules.add("OnesLike ZerosLike", plain(1));
  rules.add("OnesLikeExt", plain(1, "OnesLike"));
  rules.add("ZerosLikeExt", plain(1, "ZerosLike"));
  rules.add("Transpose TransposeView", [](const Arguments& a) {
    return Translation{"Transpose", {a[0]}, {{"perm", a.integers(1)}}};
  });
  rules.add("TransposeExtView", swap_axes);
  rules.add("NarrowView", narrow);
  rules.add("StridedSlice StridedSliceGrad", strided_slice);
  rules.add("Slice", [](const Arguments& a) {
    return Translation{a.op(), {a[0]}, {{"begin", a.integers(1)}, {"size", known_shape(a.result())}}};
  });
  rules.add("Tile", [](const Arguments& a) { return Translation{a.op(), {a[0]}, {{"multiples", a.integers(1)}}}; });
  rules.add("Concat", [](const Arguments& a) { return Translation{a.op(), a.list(0), {{"axis", a.integer(1)}}}; });
  rules.add("Stack", [](const Arguments& a) { return Translation{a.op(), a.list(0), {{"axis", a.integer("axis")}}}; });
  rules.add("Unstack", [](const Arguments& a) { return Translation{a.op(), {a[0]}, {{"axis", a.integer("axis")}}}; });
  rules.add("Split", [](const Arguments& a) {
    return Translation{a.op(), {a[0]}, {{"axis", a.integer(1)}, {"output_num", a.integer(2)}}};
  });
  rules.add("ChunkView", [](const Arguments& a) {
    return Translation{"Split", {a[0]}, {{"axis", a.integer(2)}, {"output_num", a.integer(1)}}};
  });
  rules.add("SplitWithSize SplitWithSizeView", [](const Arguments& a) {
    return Translation{"SplitWithSize", {a[0]}, {{"split_size", a.integers(1)}, {"dim", a.integer(2)}}};
  });
  rules.add("OneHot", [](const Arguments& a) {
    return Translation{a.op(), {a[0], a[2], a[3]}, {{"depth", a.integer(1)}, {"axis", a.integer(4)}}};
  });
}

Rules make_rules() {
  Rules rules;
  for (const auto family : {add_arithmetic, add_reductions, add_activations, add_layers, add_losses, add_updates,
                            add_products, add_arrays, add_kept}) {
    family(rules);
  }
  return rules;
}

}  // namespace

Translation translate(const Call& call, gkfuse_graph* graph) {
  static const Rules rules = make_rules();
  const Rule& rule = rules.at(call.op);
  const auto is_known = [](const Type& type) { return type.dtype != nullptr; };
  require(std::all_of(call.results.begin(), call.results.end(), is_known),
          "gkfuse does not take its element type or its unknown rank");
  return rule(Arguments(call, graph));
}

}  // namespace gkfuse::adapter
