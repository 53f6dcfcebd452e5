// Operators that make or follow indices.
#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<int64_t> kDepth{"depth"};
constexpr Attr<int64_t> kAtoms{"natoms"};
constexpr Attr<DType> kOutputType{"output_type", "dst_type"};

Value one_hot(const Attributes& attrs, Value indices, Value on, Value off) {
  const size_t axis = normalize_axis(attrs[attr::kAxis], indices.rank() + 1);
  return select(is_class(indices, axis, attrs[kDepth]), reshape(on, {}), reshape(off, {}));
}

Value argmax(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  const auto axis = static_cast<int64_t>(normalize_axis(attrs[attr::kAxis], shape.size()));
  if (shape[axis] == 0) throw BadInput("axis {} of {} is empty", axis, to_string(shape));
  if (!is_integer(attrs[kOutputType])) throw BadInput("expected 'output_type' to be an integer type");
  const Value first = first_place(is_greatest(x, {axis}), places_along(x.builder(), shape, axis), {axis});
  shape.erase(shape.begin() + axis);
  return cast(reshape(first, shape), attrs[kOutputType]);
}

/// Each atom pushes its neighbours by four descriptors apiece, and is pushed back by all of them.
Value prod_force(Value slopes, Value derivatives, Value neighbours) {
  require_indices(neighbours);
  require_rank(neighbours, 3, "nlist");
  const Shape s = neighbours.shape();
  const int64_t atoms = s[1].value();
  require_shape(slopes, {s[0], atoms, s[2] * 4}, "net_deriv");
  require_shape(derivatives, {s[0], atoms, s[2] * 4, 3}, "in_deriv");
  const Value terms = reshape(slopes, {s[0], atoms, s[2], 4, 1}) * reshape(derivatives, {s[0], atoms, s[2], 4, 3});
  const Value pushes = reshape(sum(terms, {3}), {s[0], atoms, s[2], 3});

  Builder& builder = slopes.builder();
  const Value atom = cast(neighbours, DType::kInt64);
  const Value frame = cast(places_along(builder, s, 0), DType::kInt64);
  const Value target = select(both(atom >= 0, atom < atoms), frame * atoms + atom, builder.constant(DType::kInt64, -1));
  const Value received = builder.emit(Op::kSegmentSum, {pushes, target}, {attr::kNumSegments((s[0] * atoms).value())});
  return reshape(received, {s[0], atoms, 3}) - reshape(sum(pushes, {2}), {s[0], atoms, 3});
}

}  // namespace

std::vector<OpDef> indexing_ops() {
  return {
      {.name = "OneHot",
       .operands = {"indices", "on", "off"},
       .attrs = {kDepth.required(), attr::kAxis.or_else(-1)},
       .formula = formula(one_hot),
       .widens = false,
       .note = "An index out of range gives `off` throughout."},
      {.name = "Argmax",
       .operands = {"x"},
       .attrs = {attr::kAxis.or_else(-1), kOutputType.or_else(DType::kInt32)},
       .formula = formula(argmax),
       .widens = false,
       .note = "The first NaN, or else the first maximum."},
      {.name = "ProdForceSeA",
       .operands = {"net_deriv", "in_deriv", "nlist"},
       .attrs = {kAtoms.or_else(192)},
       .formula = formula(prod_force),
       .runs_on_ascend = false,
       .note = "A neighbour out of range is skipped. The shapes give the number of atoms, and `natoms` is not read."},
  };
}

}  // namespace gkfuse
