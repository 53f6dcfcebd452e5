// Optimizers, which update their weights and state in place.
#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kUseLocking{"use_locking"};
constexpr Attr<bool> kUseNesterov{"use_nesterov"};
constexpr Attr<bool> kNesterov{"nesterov"};
constexpr Attr<bool> kUpdatesSlots{"update_slots"};
constexpr Attr<bool> kRootsEpsilon{"epsilon_under_root"};
constexpr Attr<bool> kSignsL1{"signed_l1"};
constexpr Attr<bool> kScalesRate{"enable_scale_parameter"};
constexpr Attr<bool> kHasMomentum{"enable_first_moment"};
constexpr Attr<bool> kDecaysWeight{"enable_weight_decay"};
constexpr Attr<double> kEpsilon{"epsilon"};
constexpr Attr<double> kDampening{"dampening"};
constexpr Attr<double> kWeightDecay{"weight_decay"};
constexpr Attr<double> kRate{"lr"};
constexpr Attr<double> kL1{"l1"};
constexpr Attr<double> kL2{"l2"};
constexpr Attr<double> kRatePower{"lr_power"};

Values adam(const Attributes& attrs, Value var, Value m, Value v, Value beta1_power, Value beta2_power, Value lr,
            Value beta1, Value beta2, Value epsilon, Value grad) {
  for (Value* x : {&beta1_power, &beta2_power, &lr, &beta1, &beta2, &epsilon}) *x = as_scalar(*x);
  const Value first = beta1 * m + (1 - beta1) * grad;
  const Value second = beta2 * v + (1 - beta2) * (grad * grad);
  const Value direction = attrs[kUseNesterov] ? beta1 * first + (1 - beta1) * grad : first;
  const Value rate = lr * sqrt(1 - beta2_power) / (1 - beta1_power);
  return {var - rate * direction / (sqrt(second) + epsilon), first, second};
}

Values adam_weight_decay(Value var, Value m, Value v, Value lr, Value beta1, Value beta2, Value epsilon, Value decay,
                         Value grad) {
  for (Value* x : {&lr, &beta1, &beta2, &epsilon, &decay}) *x = as_scalar(*x);
  const Value first = m + (grad - m) * (1 - beta1);
  const Value second = v + (grad * grad - v) * (1 - beta2);
  return {var - lr * (first / (sqrt(second) + epsilon) + decay * var), first, second};
}

Values ada_max(Value var, Value m, Value v, Value beta1_power, Value lr, Value beta1, Value beta2, Value epsilon,
               Value grad) {
  for (Value* x : {&beta1_power, &lr, &beta1, &beta2, &epsilon}) *x = as_scalar(*x);
  const Value first = beta1 * m + (1 - beta1) * grad;
  const Value norm = select(beta2 * v < abs(grad), abs(grad), beta2 * v);
  return {var - lr / (1 - beta1_power) * (first / (norm + epsilon)), first, norm};
}

Values apply_momentum(const Attributes& attrs, Value var, Value velocity, Value lr, Value grad, Value momentum) {
  const Value faster = velocity * as_scalar(momentum) + grad;
  const Value direction = attrs[kUseNesterov] ? grad + faster * as_scalar(momentum) : faster;
  return {var - direction * as_scalar(lr), faster};
}

/// `is_first` is positive until the first step has filled the velocity.
Values sgd(const Attributes& attrs, Value var, Value grad, Value lr, Value velocity, Value momentum, Value is_first) {
  momentum = as_scalar(momentum);
  if (attrs[kWeightDecay] != 0) grad = grad + var * attrs[kWeightDecay];
  const Value faster = select(is_first > 0, grad, velocity * momentum + (1 - attrs[kDampening]) * grad);
  const Value direction = attrs[kNesterov] ? grad + faster * momentum : faster;
  const Value moves = momentum > 0;
  return {var - select(moves, direction, grad) * as_scalar(lr), select(moves, faster, velocity),
          keep_where(!both(moves, is_first > 0), is_first)};
}

Values gradient_descent(Value var, Value lr, Value grad) { return {var - as_scalar(lr) * grad}; }

Values rms_prop(const Attributes& attrs, Value var, Value square, Value moment, Value lr, Value grad, Value decay,
                Value momentum, Value epsilon) {
  for (Value* x : {&lr, &decay, &momentum, &epsilon}) *x = as_scalar(*x);
  square = square + (grad * grad - square) * (1 - decay);
  moment = moment * momentum + grad * lr / (attrs[kRootsEpsilon] ? sqrt(square + epsilon) : sqrt(square) + epsilon);
  return {var - moment, square, moment};
}

/// A weight whose variance is not positive stays as it is.
Values centered_rms_prop(Value var, Value center, Value square, Value moment, Value grad, Value lr, Value decay,
                         Value momentum, Value epsilon) {
  for (Value* x : {&lr, &decay, &momentum, &epsilon}) *x = as_scalar(*x);
  square = square + (grad * grad - square) * (1 - decay);
  center = center + (grad - center) * (1 - decay);
  const Value variance = square - center * center + epsilon;
  moment = select(variance > 0, moment * momentum + grad * lr / sqrt(variance), moment);
  return {select(variance > 0, var - moment, var), center, square, moment};
}

Values adagrad(const Attributes& attrs, Value var, Value accum, Value lr, Value grad) {
  if (attrs[kUpdatesSlots]) accum = accum + grad * grad;
  return {var - as_scalar(lr) * grad / sqrt(accum + attrs[kEpsilon]), accum};
}

Values adagrad_v2(const Attributes& attrs, Value var, Value accum, Value lr, Value grad) {
  constexpr double kInPlaceOfZero = 1e-6;
  if (attrs[kUpdatesSlots]) accum = accum + grad * grad;
  const Value norm = sqrt(accum) + attrs[kEpsilon];
  return {var - as_scalar(lr) * grad / select(equal(norm, 0), norm + kInPlaceOfZero, norm), accum};
}

Value root_mean_square(Value x) { return sqrt(reshape(mean(x * x, axis_range(0, x.rank())), {})); }

/// Of a matrix it remembers only the mean squares of the rows and of the columns. Of a vector it remembers each, in
/// `v`.
Values ada_factor(const Attributes& attrs, Value epsilons, Value clip, Value beta1, Value beta2, Value decay, Value lr,
                  Value grad, Value var, Value m, Value rows, Value columns, Value v) {
  constexpr double kLeastDivisor = 1e-30;
  for (Value* x : {&clip, &beta1, &beta2, &decay, &lr}) *x = as_scalar(*x);
  require_shape(epsilons, {2}, "epsilon");
  require_shape(grad, var.shape(), "grad");
  const auto epsilon = [&](int64_t which) { return reshape(part_along(epsilons, 0, which, 1), {}); };
  const auto blend = [](Value old, Value news, Value beta) {
    return reshape(old, news.shape()) * beta + news * (1 - beta);
  };
  const Value squares = grad * grad + epsilon(0);

  Value norm;
  if (var.rank() < 2) {
    const Value each = maximum(blend(v, squares, beta2), kLeastDivisor);
    norm = sqrt(each);
    v = reshape(each, v.shape());
  } else {
    const Value by_row = blend(rows, mean(squares, {-1}), beta2);
    const Value by_column = maximum(blend(columns, mean(squares, {-2}), beta2), kLeastDivisor);
    norm = maximum(sqrt(by_row / maximum(mean(by_row, {-2}), kLeastDivisor)) * sqrt(by_column), kLeastDivisor);
    rows = reshape(by_row, rows.shape());
    columns = reshape(by_column, columns.shape());
  }

  if (attrs[kScalesRate]) {
    const Value scale = root_mean_square(var);
    lr = lr * select(scale > epsilon(1), scale, epsilon(1));
  }
  const Value direction = grad / norm;
  Value step = direction * (lr / maximum(root_mean_square(direction) / clip, 1));
  if (attrs[kHasMomentum]) {
    step = blend(m, step, beta1);
    m = reshape(step, m.shape());
  }
  return {var - (attrs[kDecaysWeight] ? step + var * decay * lr : step), m, rows, columns, v};
}

Values proximal_adagrad(Value var, Value accum, Value lr, Value l1, Value l2, Value grad) {
  accum = accum + grad * grad;
  const Value rate = as_scalar(lr) / sqrt(accum);
  const Value moved = var - grad * rate;
  const Value limit = rate * maximum(as_scalar(l1), 0);
  const Value shrunk = keep_where(either(abs(moved) > limit, as_scalar(l1) <= 0), moved - clamp(moved, -limit, limit));
  return {shrunk / (1 + as_scalar(l2) * rate), accum};
}

Values adadelta(Value var, Value accum, Value past, Value lr, Value decay, Value epsilon, Value grad) {
  for (Value* x : {&lr, &decay, &epsilon}) *x = as_scalar(*x);
  accum = decay * accum + (1 - decay) * grad * grad;
  const Value step = sqrt(past + epsilon) * grad / sqrt(accum + epsilon);
  return {var - lr * step, accum, decay * past + (1 - decay) * step * step};
}

Values amsgrad(Value var, Value m, Value v, Value greatest, Value beta1_power, Value beta2_power, Value lr, Value beta1,
               Value beta2, Value epsilon, Value grad) {
  for (Value* x : {&beta1_power, &beta2_power, &lr, &beta1, &beta2, &epsilon}) *x = as_scalar(*x);
  m = m + (grad - m) * (1 - beta1);
  v = v + (grad * grad - v) * (1 - beta2);
  greatest = select(greatest < v, v, greatest);
  return {var - lr * sqrt(1 - beta2_power) / (1 - beta1_power) * m / (sqrt(greatest) + epsilon), m, v, greatest};
}

Values ftrl(const Attributes& attrs, Value var, Value accum, Value linear, Value grad, Value lr, Value l1, Value l2,
            Value lr_power) {
  for (Value* x : {&lr, &l1, &l2, &lr_power}) *x = as_scalar(*x);
  const bool is_root = var.builder().graph().scalar(lr_power.id()) == Scalar::of(lr_power.dtype(), -0.5);
  const auto power = [&](Value x) { return is_root ? sqrt(x) : binary(Op::kPow, x, -lr_power); };
  const Value more = accum + grad * grad;
  const Value pull = linear + grad - (power(more) - power(accum)) / lr * var;
  return {
      keep_where(abs(pull) > l1, ((attrs[kSignsL1] ? clamp(pull, -l1, l1) : l1) - pull) / (power(more) / lr + 2 * l2)),
      more, pull};
}

Values sparse_ftrl(const Attributes& attrs, Value var, Value accum, Value linear, Value grad, Value indices) {
  const bool is_valid = attrs[kRate] > 0 && attrs[kL1] >= 0 && attrs[kL2] >= 0 && attrs[kRatePower] <= 0;
  if (!is_valid) throw BadInput("expected lr > 0, l1 >= 0, l2 >= 0 and lr_power <= 0");
  require_rank(indices, 1, "indices");
  if (var.rank() == 0) throw BadInput("expected 'var' to have rows");
  indices = checked(attrs, indices, 0, var.shape()[0]);
  Shape rows = var.shape();
  const Attributes segments = {attr::kNumSegments(std::exchange(rows[0], indices.shape()[0]).value())};
  require_shape(grad, rows, "grad");
  Builder& builder = var.builder();
  const Value ones = filled(builder, Scalar::of(DType::kInt32, 1), joined({indices.shape(), Shape(var.rank() - 1, 1)}));
  const Value is_named = !equal(builder.emit(Op::kSegmentSum, {ones, indices}, segments), 0);
  const Value g = builder.emit(Op::kSegmentSum, {grad, indices}, segments);

  const auto setting = [&](const Attr<double>& key) { return builder.constant(var.dtype(), attrs[key]); };
  const Values next =
      ftrl({kSignsL1(true)}, var, accum, linear, g, setting(kRate), setting(kL1), setting(kL2), setting(kRatePower));
  return {select(is_named, next[0], var), select(is_named, next[1], accum), select(is_named, next[2], linear)};
}

Value assign_add(Value target, Value x) { return target + x; }
Value assign_sub(Value target, Value x) { return target - x; }

}  // namespace

std::vector<OpDef> optimizer_ops() {
  return {
      {.name = "Adam",
       .aliases = {"ApplyAdam"},
       .operands = {"var", "m", "v", "beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "grad"},
       .attrs = {kUseLocking.or_else(false), kUseNesterov.or_else(false)},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(adam)},
      {.name = "AdamWeightDecay",
       .operands = {"var", "m", "v", "lr", "beta1", "beta2", "epsilon", "decay", "grad"},
       .attrs = {kUseLocking.or_else(false)},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(adam_weight_decay)},
      {.name = "ApplyAdaMax",
       .operands = {"var", "m", "v", "beta1_power", "lr", "beta1", "beta2", "epsilon", "grad"},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(ada_max)},
      {.name = "ApplyMomentum",
       .operands = {"var", "accum", "lr", "grad", "momentum"},
       .attrs = {kUseNesterov.or_else(false)},
       .updates = {{0, 0}, {1, 1}},
       .formula = formula(apply_momentum)},
      {.name = "SGD",
       .operands = {"var", "grad", "lr", "accum", "momentum", "stat"},
       .attrs = {kDampening.or_else(0), kWeightDecay.or_else(0), kNesterov.or_else(false)},
       .updates = {{0, 0}, {1, 3}, {2, 5}},
       .formula = formula(sgd)},
      {.name = "SparseApplyFtrl",
       .operands = {"var", "accum", "linear", "grad", "indices"},
       .attrs = {kRate.required(), kL1.required(), kL2.required(), kRatePower.required(), kUseLocking.or_else(false),
                 kChecksIndices.or_else(true)},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(sparse_ftrl),
       .note = "Rows with one index are summed first, and an index out of range is an error. Its time grows with the "
               "whole table."},
      {.name = "AssignAdd", .operands = {"target", "x"}, .updates = {{0, 0}}, .formula = formula(assign_add)},
      {.name = "AssignSub", .operands = {"target", "x"}, .updates = {{0, 0}}, .formula = formula(assign_sub)},
      {.name = "ApplyGradientDescent",
       .operands = {"var", "lr", "grad"},
       .updates = {{0, 0}},
       .formula = formula(gradient_descent)},
      {.name = "ApplyRMSProp",
       .operands = {"var", "mean_square", "moment", "lr", "grad", "decay", "momentum", "epsilon"},
       .attrs = {kRootsEpsilon.or_else(true)},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(rms_prop)},
      {.name = "ApplyCenteredRMSProp",
       .operands = {"var", "mean_grad", "mean_square", "moment", "grad", "lr", "decay", "momentum", "epsilon"},
       .updates = {{0, 0}, {1, 1}, {2, 2}, {3, 3}},
       .formula = formula(centered_rms_prop)},
      {.name = "ApplyAdagrad",
       .operands = {"var", "accum", "lr", "grad"},
       .attrs = {kUpdatesSlots.or_else(true), kEpsilon.or_else(0)},
       .updates = {{0, 0}, {1, 1}},
       .formula = formula(adagrad),
       .note = "`epsilon` goes under the root."},
      {.name = "ApplyAdagradV2",
       .operands = {"var", "accum", "lr", "grad"},
       .attrs = {kEpsilon.required(), kUpdatesSlots.or_else(true)},
       .updates = {{0, 0}, {1, 1}},
       .formula = formula(adagrad_v2),
       .note = "`epsilon` comes after the root."},
      {.name = "FusedAdaFactor",
       .operands = {"epsilon", "clip_threshold", "beta1", "beta2", "weight_decay", "lr", "grad", "var", "m", "rows",
                    "columns", "v"},
       .attrs = {kScalesRate.or_else(false), kHasMomentum.or_else(false), kDecaysWeight.or_else(false)},
       .updates = {{0, 7}, {1, 8}, {2, 9}, {3, 10}, {4, 11}},
       .formula = formula(ada_factor),
       .note = "`epsilon` holds two numbers. A matrix uses `rows` and `columns`, and a vector `v`."},
      {.name = "ApplyProximalAdagrad",
       .operands = {"var", "accum", "lr", "l1", "l2", "grad"},
       .updates = {{0, 0}, {1, 1}},
       .formula = formula(proximal_adagrad)},
      {.name = "ApplyAdadelta",
       .operands = {"var", "accum", "accum_update", "lr", "rho", "epsilon", "grad"},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(adadelta)},
      {.name = "ApplyAdamWithAmsgradV2",
       .operands = {"var", "m", "v", "vhat", "beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "grad"},
       .updates = {{0, 0}, {1, 1}, {2, 2}, {3, 3}},
       .formula = formula(amsgrad)},
      {.name = "ApplyFtrl",
       .operands = {"var", "accum", "linear", "grad", "lr", "l1", "l2", "lr_power"},
       .attrs = {kSignsL1.or_else(true)},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(ftrl),
       .note = "Without `signed_l1`, the pull of l1 is always upwards, as in MindSpore's CPU kernel."},
  };
}

}  // namespace gkfuse
