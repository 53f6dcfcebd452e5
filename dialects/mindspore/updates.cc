// Operators that write to their operands: assignments, optimizers, and the forms of other operators that work in place.
#include "dialects/mindspore/rules.h"
#include "expanders/formula.h"

namespace gkfuse::mindspore {
namespace {

Values assign(const Arguments& a, Value content) {
  const Value target = a.first();
  if (content.rank() > target.rank()) content = as_scalar(content);
  return {a.builder().emit(Op::kAssign, {target, broadcast_to(a.converted(content, target.dtype()), target.shape())})};
}

/// Writes the result of `pure` to the first operand.
Rule in_place(Rule pure) {
  pure.without_effect = pure.emit;
  pure.emit = [emit = std::move(pure.emit)](const Arguments& a) { return assign(a, emit(a)[0]); };
  return pure;
}

Rule copying(std::vector<std::string> parameters) {
  return {"Assign", std::move(parameters), [](const Arguments& a) { return assign(a, a.in_result_type("value")); }};
}

/// The CPU's kernel takes no notice of `use_nesterov` and `gradient_scale`.
Values momentum(const Arguments& a) {
  if (a.is_on_cpu()) return a.apply("ApplyMomentum", a.tensors(5), {{"use_nesterov", {false}}});
  if (!a["gradient_scale"].is_none() && a["gradient_scale"].real() != 1) {
    throw Unsupported("'gradient_scale' is {}, which gkfuse does not take", a["gradient_scale"].real());
  }
  return a.apply("ApplyMomentum", a.tensors(5));
}

/// For an optimizer whose kernel on the CPU departs from its formula by these settings.
Rule departing(const std::string& op, size_t operands, const NamedItems& on_cpu) {
  Rule rule = like(op);
  rule.emit = [=](const Arguments& a) {
    return a.apply(op, a.tensors(operands), a.is_on_cpu() ? on_cpu : NamedItems{});
  };
  return rule;
}

/// The CPU's kernel refuses settings that are out of range.
Values ada_factor(const Arguments& a) {
  Values operands = a.tensors(12);
  const auto setting = [&](std::string_view name) { return to_tensor(a.builder(), a[name], DType::kFloat32); };
  const auto is_no_share = [](Value beta) { return either((beta < 0), (beta > 1)); };
  if (setting("var").dtype() != DType::kFloat32)
    throw Unsupported("MindSpore rounds its state in the middle of a step");
  const Value is_refused = either(either(setting("epsilon") < 0, setting("clip_threshold") <= 0),
                                  either(is_no_share(setting("beta1")), is_no_share(setting("beta2"))));
  // Every update reads the first epsilon, and so waits for the check.
  if (a.is_on_cpu()) operands[0] = failing_if(is_refused, operands[0]);
  return a.apply("FusedAdaFactor", operands);
}

void add_in_place_forms(Rules& rules) {
  const auto add = [&](std::initializer_list<const char*> names, const char* pure) {
    rules.add(names, in_place(*rules.find(pure)));
  };
  add({"InplaceAddExt", "InplaceAddsExt"}, "AddExt");
  add({"InplaceSubExt", "InplaceSubScalar"}, "SubExt");
  add({"InplaceMul", "InplaceMuls"}, "Mul");
  add({"InplaceDiv", "InplaceDivs"}, "Div");
  add({"InplaceDivMod", "InplaceDivMods"}, "DivMod");
  add({"InplaceFloorDivide", "InplaceFloorDivides"}, "FloorDiv");
  add({"InplaceRemainderTensorTensor", "InplaceRemainderTensorScalar"}, "FloorMod");
  add({"InplaceClampScalar", "InplaceClampTensor"}, "ClampTensor");
  add({"InplaceMaskedFillScalar", "InplaceMaskedFillTensor"}, "MaskedFill");
  add({"InplaceReLU"}, "ReLU");
  add({"InplaceSiLU"}, "SiLU");
  add({"InplaceSigmoid"}, "Sigmoid");
  add({"InplaceTanh"}, "Tanh");
  add({"InplaceExp"}, "Exp");
  add({"InplaceLog"}, "Log");
  add({"InplaceFloor"}, "Floor");
  add({"InplaceSign"}, "Sign");
  rules.add({"InplaceCopy"}, copying({"x", "value", "non_blocking"}));
  rules.add({"InplaceFillScalar", "InplaceFillTensor"}, copying({"x", "value"}));
  rules.add({"InplaceZero"}, copying({"x"}));
  rules.add({"InplaceScatterSrc"},
            in_place(of_operands("ScatterElements", {"x", "dim", "index", "updates"}, {"x", "index", "updates"})));
  rules.add({"ScatterNdUpdate"}, in_place(like("TensorScatterUpdate")));
}

}  // namespace

void add_updates(Rules& rules) {
  add_in_place_forms(rules);
  rules.add({"Assign"}, of_one_shape({"Assign",
                                      {"x", "value"},
                                      [](const Arguments& a) {
                                        return assign(a, to_tensor(a.builder(), a["value"], a.first().dtype()));
                                      }},
                                     {"x", "value"}));
  rules.add_alike({"AssignAdd", "AssignSub"}, [](Rule rule) { return of_one_shape(std::move(rule), {"target", "x"}); });
  const auto optimizer = [](Rule rule) {
    return of_one_shape(std::move(rule), {"var", "m", "v", "vhat", "accum", "accum_update", "linear", "mean_grad",
                                          "mean_square", "moment", "stat", "grad"});
  };
  rules.add_alike({"Adam", "AdamWeightDecay", "ApplyAdaMax", "ApplyAdamWithAmsgradV2", "ApplyAdadelta",
                   "ApplyAdagradV2", "ApplyCenteredRMSProp", "ApplyProximalAdagrad", "ApplyGradientDescent", "SGD"},
                  optimizer);
  rules.add({"ApplyAdagrad"}, optimizer(departing("ApplyAdagrad", 4, {{"update_slots", {true}}, {"epsilon", {1e-8}}})));
  rules.add({"ApplyFtrl"}, optimizer(departing("ApplyFtrl", 8, {{"signed_l1", {false}}})));
  rules.add({"ApplyRMSProp"}, optimizer(departing("ApplyRMSProp", 8, {{"epsilon_under_root", {false}}})));
  rules.add({"FusedAdaFactor"}, {"FusedAdaFactor", like("FusedAdaFactor").parameters, ada_factor});
  rules.add({"ApplyMomentum"},
            of_one_shape({"ApplyMomentum",
                          {"var", "accum", "lr", "grad", "momentum", "use_nesterov", "use_locking", "gradient_scale"},
                          momentum},
                         {"var", "accum", "grad"}));
}

}  // namespace gkfuse::mindspore
