// Operators that make or follow indices.
#include "expanders/indexing.h"

#include <algorithm>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<int64_t> kDepth{"depth"};
constexpr Attr<int64_t> kDim{"dim"};
constexpr Attr<int64_t> kDiagonal{"diagonal"};
constexpr Attr<int64_t> kAtoms{"natoms"};
constexpr int64_t kNoLowerBound = INT64_MIN;
/// Each index of a line costs a comparison and a choice for every element. This many take as long as a copy.
constexpr int64_t kFewIndices = 4;

Value one_hot(const Attributes& attrs, Value indices, Value on, Value off) {
  const size_t axis = normalize_axis(attrs[attr::kAxis], indices.rank() + 1);
  return select(is_class(indices, axis, attrs[kDepth]), reshape(on, {}), reshape(off, {}));
}

template <bool kIsLower>
Value triangle(const Attributes& attrs, Value x) {
  if (x.rank() < 2) throw BadInput("expected a matrix, found shape {}", to_string(x.shape()));
  return keep_where(kIsLower ? above_diagonal(x) <= attrs[kDiagonal] : above_diagonal(x) >= attrs[kDiagonal], x);
}

/// As int64, with a negative index counted from the end.
Value from_start(const Attributes& attrs, Value indices, const Extent& size) {
  const Value index = cast(checked(attrs, indices, size * -1, size), DType::kInt64);
  return is_signed(indices.dtype()) ? select(index < 0, index + count_like(index, size), index) : index;
}

Value gather(const Attributes& attrs, Value x, Value indices) {
  const Extent size = x.shape()[normalize_axis(attrs[attr::kAxis], x.rank())];
  return x.builder().emit(Op::kGather, {x, attrs[kChecksIndices] ? from_start(attrs, indices, size) : indices}, attrs);
}

Value segment_sum(const Attributes& attrs, Value x, Value ids) {
  return x.builder().emit(Op::kSegmentSum, {x, checked(attrs, ids, kNoLowerBound, attrs[attr::kNumSegments])}, attrs);
}

Value scatter_update(Value x, Value indices, Value updates) {
  if (indices.rank() == 0) throw BadInput("expected 'indices' to have an axis");
  const Shape whole = x.shape();
  Shape rows = indices.shape();
  const int64_t depth = rows.back().value();
  rows.pop_back();
  if (depth > std::ssize(whole)) throw BadInput("{} indices are too many for {}", depth, to_string(whole));
  const Shape named(whole.begin(), whole.begin() + depth);
  const Shape rest(whole.begin() + depth, whole.end());
  require_shape(updates, joined({rows, rest}), "updates");
  if (element_count(rows) == 0) return x;
  Builder& builder = x.builder();
  const Value places =
      builder.emit(Op::kLastPlaces, {reshape(indices, {element_count(rows), depth})}, {attr::kShape(named)});
  const Value taken = builder.emit(Op::kGather, {reshape(updates, joined({{element_count(rows)}, rest})), places});
  return select(reshape(places >= 0, joined({named, Shape(rest.size(), 1)})), taken, x);
}

/// The row of `[named..., rest...]` that each tuple along the last axis of `indices` names.
struct NamedRows {
  Value rows;
  Shape flat;
  Shape rest;

  NamedRows(const Attributes& attrs, Value indices, const Shape& whole) {
    if (indices.rank() == 0) throw BadInput("expected 'indices' to have an axis");
    Shape each = indices.shape();
    const int64_t depth = each.back().value();
    each.pop_back();
    if (depth < 1 || depth > std::ssize(whole)) throw BadInput("{} indices do not fit {}", depth, to_string(whole));
    for (int64_t axis = 0; axis < depth; ++axis) {
      const Value own = reshape(part_along(indices, each.size(), axis, 1), each);
      const Value index = cast(checked(attrs, own, 0, whole[axis]), DType::kInt64);
      const Value length = count_like(index, whole[axis]);
      rows = axis == 0 ? index : rows * length + index;
      // A negative row stays negative, and names nothing.
      if (!attrs[kChecksIndices])
        rows = select(either(index < 0, binary(Op::kGreaterEqual, index, length)), count_like(index, -1), rows);
    }
    rest = {whole.begin() + depth, whole.end()};
    flat = joined({{element_count({whole.begin(), whole.begin() + depth})}, rest});
  }
};

Value gather_nd(const Attributes& attrs, Value x, Value indices) {
  const NamedRows named(attrs, indices, x.shape());
  return x.builder().emit(Op::kGather, {reshape(x, named.flat), named.rows});
}

Value scatter_nd(const Attributes& attrs, Value indices, Value updates) {
  const NamedRows named(attrs, indices, attrs[attr::kShape]);
  require_shape(updates, joined({named.rows.shape(), named.rest}), "updates");
  const Value sums =
      updates.builder().emit(Op::kSegmentSum, {updates, named.rows}, {attr::kNumSegments(named.flat[0].value())});
  return reshape(sums, attrs[attr::kShape]);
}

/// Where in the flattened x each index points, or -1.
Value flat_places(const Attributes& attrs, Value x, Value indices) {
  require_rank(indices, x.rank(), "index");
  const size_t along = normalize_axis(attrs[kDim], x.rank());
  const Shape shape = x.shape();
  const Value index = from_start(attrs, indices, shape[along]);
  const auto stride = [&](size_t axis) {
    return count_like(index, element_count({shape.begin() + static_cast<ptrdiff_t>(axis) + 1, shape.end()}));
  };
  Value place = index * stride(along);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis == along) continue;
    const Extent length = indices.shape()[axis];
    Value own = places_along(x.builder(), indices.shape(), axis);
    if (!length.is_static() && !shape[axis].is_static()) {
      require_shape(indices, resized(indices, axis, shape[axis]), "index");
    } else if (!length.is_static() || !shape[axis].is_static()) {
      own = checked({kChecksIndices(true)}, own, 0, shape[axis]);
    } else if (length.value() > shape[axis].value()) {
      throw BadInput("the index is longer than x on axis {}", axis);
    }
    place = place + cast(own, DType::kInt64) * stride(axis);
  }
  return select(both(index >= 0, index < count_like(index, shape[along])), place, count_like(index, -1));
}

/// One index for each line of x: the elements that they name, and what goes there.
struct Named {
  Value is_named;
  Value update;
};

/// Empty unless each line has a few indices.
std::vector<Named> few_in_each_line(const Attributes& attrs, Value x, Value indices, Value updates) {
  require_rank(indices, x.rank(), "index");
  const size_t along = normalize_axis(attrs[kDim], x.rank());
  if (!has_few_in_each_line(x.shape(), indices.shape(), along)) return {};
  const int64_t count = indices.shape()[along].value();
  require_shape(indices, resized(x, along, count), "index");
  Value places = places_along(x.builder(), x.shape(), along);
  if (!attrs[kChecksIndices]) places = cast(places, DType::kInt64);  // A wild index must not wrap into range.
  indices = cast(from_start(attrs, indices, x.shape()[along]), places.dtype());
  std::vector<Named> all(count);
  for (int64_t i = 0; i < count; ++i)
    all[i] = {equal(places, part_along(indices, along, i, 1)), part_along(updates, along, i, 1)};
  return all;
}

Value gather_elements(const Attributes& attrs, Value x, Value indices) {
  return x.builder().emit(Op::kGather, {reshape(x, {element_count(x.shape())}), flat_places(attrs, x, indices)});
}

Value gather_elements_gradient(const Attributes& attrs, Value x, Value indices, Value dy) {
  require_shape(dy, indices.shape(), "dy");
  std::optional<Value> total;
  for (const auto& [is_named, share] : few_in_each_line(attrs, x, indices, dy))
    total = total ? *total + keep_where(is_named, share) : keep_where(is_named, share);
  if (total) return *total;
  return reshape(x.builder().emit(Op::kSegmentSum, {dy, flat_places(attrs, x, indices)},
                                  {attr::kNumSegments(element_count(x.shape()).value())}),
                 x.shape());
}

Value scatter_elements(const Attributes& attrs, Value x, Value indices, Value updates) {
  require_shape(updates, indices.shape(), "updates");
  const std::vector<Named> few = few_in_each_line(attrs, x, indices, updates);
  for (const auto& [is_named, update] : few) x = select(is_named, update, x);
  if (!few.empty()) return x;
  const Extent count = element_count(indices.shape());
  const Value places = reshape(flat_places(attrs, x, indices), {count, 1});
  return reshape(scatter_update(reshape(x, {element_count(x.shape())}), places, reshape(updates, {count})), x.shape());
}

/// Each atom pushes its neighbours by four descriptors apiece, and is pushed back by all of them.
Value prod_force(const Attributes& attrs, Value slopes, Value derivatives, Value neighbours) {
  require_indices(neighbours);
  require_rank(neighbours, 3, "nlist");
  const Shape s = neighbours.shape();
  const int64_t atoms = s[1].value();
  require_shape(slopes, {s[0], atoms, s[2] * 4}, "net_deriv");
  require_shape(derivatives, {s[0], atoms, s[2] * 4, 3}, "in_deriv");
  const Value terms = reshape(slopes, {s[0], atoms, s[2], 4, 1}) * reshape(derivatives, {s[0], atoms, s[2], 4, 3});
  const Value pushes = reshape(sum(terms, {3}), {s[0], atoms, s[2], 3});

  Builder& builder = slopes.builder();
  const Value atom = cast(checked(attrs, neighbours, kNoLowerBound, atoms), DType::kInt64);
  const Value frame = cast(places_along(builder, s, 0), DType::kInt64);
  const Value target = select(both(atom >= 0, atom < atoms), frame * atoms + atom, builder.constant(DType::kInt64, -1));
  const Value received = builder.emit(Op::kSegmentSum, {pushes, target}, {attr::kNumSegments((s[0] * atoms).value())});
  return reshape(received, {s[0], atoms, 3}) - reshape(sum(pushes, {2}), {s[0], atoms, 3});
}

}  // namespace

bool has_few_in_each_line(const Shape& shape, const Shape& indices, size_t axis) {
  if (indices.size() != shape.size()) return false;
  const auto may_be_equal = [](const Extent& a, const Extent& b) {
    return a == b || (!a.is_static() && !b.is_static());
  };
  Shape lines = shape;
  const Extent count = lines[axis] = indices[axis];
  return count.is_static() && count.value() >= 1 && count.value() <= kFewIndices &&
         std::ranges::equal(lines, indices, may_be_equal);
}

std::vector<OpDef> indexing_ops() {
  const AttrDef checks = kChecksIndices.or_else(true);
  return {
      {.name = "Gather",
       .aliases = {"GatherV2"},
       .operands = {"x", "indices"},
       .attrs = {attr::kAxis.or_else(0), checks},
       .formula = formula(gather),
       .widens = false,
       .note = "A negative index counts from the end, and one out of range is an error."},
      {.name = "UnsortedSegmentSum",
       .operands = {"x", "ids"},
       .attrs = {attr::kNumSegments.required(), checks},
       .formula = formula(segment_sum),
       .widens = false,
       .note = "A negative id drops its row, and one that is too large is an error."},
      {.name = "TensorScatterUpdate",
       .operands = {"x", "indices", "updates"},
       .formula = formula(scatter_update),
       .widens = false,
       .note = "Of two updates of one place, the later wins. An index that is negative or too large is an error."},
      {.name = "OneHot",
       .operands = {"indices", "on", "off"},
       .attrs = {kDepth.required(), attr::kAxis.or_else(-1)},
       .formula = formula(one_hot),
       .widens = false,
       .note = "An index out of range gives `off` throughout."},
      {.name = "Tril",
       .operands = {"x"},
       .attrs = {kDiagonal.or_else(0)},
       .formula = formula(triangle<true>),
       .widens = false},
      {.name = "Triu",
       .operands = {"x"},
       .attrs = {kDiagonal.or_else(0)},
       .formula = formula(triangle<false>),
       .widens = false},
      {.name = "GatherD",
       .operands = {"x", "index"},
       .attrs = {kDim.required(), checks},
       .formula = formula(gather_elements),
       .widens = false,
       .note = "A negative index counts from the end, and one out of range is an error."},
      {.name = "GatherDGradV2",
       .operands = {"x", "index", "dy"},
       .attrs = {kDim.required(), checks},
       .formula = formula(gather_elements_gradient)},
      {.name = "ProdForceSeA",
       .operands = {"net_deriv", "in_deriv", "nlist"},
       .attrs = {kAtoms.or_else(192), checks},
       .formula = formula(prod_force),
       .note = "A negative neighbour is none. The shapes give the number of atoms, and `natoms` is not read."},
      {.name = "GatherNd",
       .operands = {"x", "indices"},
       .attrs = {checks},
       .formula = formula(gather_nd),
       .widens = false,
       .note = "An index that is negative or too large is an error."},
      {.name = "ScatterNd",
       .operands = {"indices", "updates"},
       .attrs = {attr::kShape.required(), checks},
       .formula = formula(scatter_nd),
       .widens = false,
       .note = "The updates of one place add up."},
      {.name = "ScatterElements",
       .operands = {"x", "index", "updates"},
       .attrs = {kDim.required(), checks},
       .formula = formula(scatter_elements),
       .widens = false,
       .note = "The reverse of GatherD. Of two updates of one place, the later wins."},
  };
}

}  // namespace gkfuse
