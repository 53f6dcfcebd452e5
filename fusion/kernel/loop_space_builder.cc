// Walks from each output back to the loads, and carries along which element is wanted. An operator that moves data only
// changes that position, and a value that is wanted at two positions is computed twice.
#include <algorithm>
#include <bit>
#include <deque>
#include <span>
#include <unordered_map>

#include "fusion/kernel/loop_space.h"
#include "fusion/kernel/placement.h"
#include "ir/errors.h"
#include "ir/reduction.h"

namespace gkfuse {
namespace {

using Kind = Term::Kind;
using Coordinates = std::vector<Index>;

/// Bounds recomputation, which a chain of shifted slices would make exponential.
constexpr size_t kMaxTermsPerOperand = 64;

class SpaceBuilder {
 public:
  SpaceBuilder(const Fusion& fusion, Placement placement)
      : fusion_(fusion), graph_(fusion.graph), placement_(std::move(placement)) {
    space_.axes = placement_.axes;
    for (const NodeId id : fusion.nodes) {
      const Node& node = graph_.nodes()[id];
      max_terms_ += kMaxTermsPerOperand * (node.operands.size() + graph_.type(node.result()).shape.size() + 1);
    }
  }

  std::variant<LoopSpace, Reason> build() {
    for (const ValueId output : fusion_.outputs) {
      const size_t place = *fusion_.place_of(output);
      const Placement::Root& root = *placement_.roots[place];
      if (fusion_.node_at(place).is(Op::kSegmentSum)) {
        scatter(fusion_.node_at(place), root.domain);
      } else {
        const TermId term = value_at(output, intern({root.result}));
        space_.stores.push_back({buffer_of(output), root.result, term});
      }
    }
    if (refusal_) return *refusal_;
    for_each_index(space_, [&](Index& index) { reverse_axes(index); });
    merge_axes(space_);
    return std::move(space_);
  }

 private:
  using PointId = uint32_t;

  /// An element of a tensor. Coordinates are worked out only when an operator needs them.
  struct Point {
    Index flat;
    Shape shape = {};
    Coordinates coordinates = {};
    /// Beneath a pad or a concatenation a coordinate may leave its range, and `flat` no longer determines it.
    bool strays = false;
  };

  Index zero() const { return Index::zero(space_.axes.size()); }
  Index lookup(TermId term) const { return {0, zero().strides, {{term, 1}}}; }

  PointId intern(Point point) {
    const auto same = std::ranges::find_if(
        points_, [&](const Point& other) { return other.flat == point.flat && !other.strays && !point.strays; });
    if (same != points_.end()) return same - points_.begin();
    points_.push_back(std::move(point));
    return points_.size() - 1;
  }

  PointId point_at(Coordinates coordinates, const Shape& shape) {
    Point point{zero(), shape};
    Extent stride = 1;
    for (size_t axis = shape.size(); axis-- > 0; stride = stride * shape[axis]) {
      if (shape[axis] == 1) coordinates[axis] = zero();
      point.flat.add(coordinates[axis], stride);
      point.strays = point.strays || !coordinates[axis].stays_below(shape[axis], space_.axes);
    }
    point.coordinates = std::move(coordinates);
    return intern(std::move(point));
  }

  Coordinates coordinates_of(PointId id, const Shape& shape) {
    Point& point = points_[id];
    if (point.shape == shape) return point.coordinates;
    Coordinates coordinates(shape.size(), zero());
    const auto outermost =
        std::ranges::find_if(shape, [](const Extent& extent) { return extent != 1; }) - shape.begin();
    Index rest = point.flat;
    for (auto axis = std::ssize(shape) - 1; axis > outermost; --axis) {
      if (shape[axis] != 1) std::tie(rest, coordinates[axis]) = divide(rest, shape[axis]);
    }
    if (outermost < std::ssize(shape)) coordinates[outermost] = rest;
    if (!point.strays) point = {point.flat, shape, coordinates};
    return coordinates;
  }

  std::pair<Index, Index> divide(const Index& index, const Extent& divisor) {
    if (auto affine = index.divide(divisor, space_.axes)) return *std::move(affine);
    const std::vector<TermId> operands = {number(index), number(divisor)};
    return {lookup(apply(Op::kFloorDiv, DType::kInt64, operands)),
            lookup(apply(Op::kFloorMod, DType::kInt64, operands))};
  }

  TermId constant(Scalar scalar) {
    return space_.add({.kind = Kind::kConstant, .dtype = scalar.dtype, .constant = scalar});
  }
  TermId number(const Index& index) {
    return space_.add({.kind = Kind::kIndex, .dtype = DType::kInt64, .index = index});
  }
  TermId number(const Extent& extent) {
    return extent.is_static() ? constant(Scalar::of(DType::kInt64, extent.value()))
                              : number(Index{extent, zero().strides, {}});
  }

  TermId apply(Op op, DType dtype, std::vector<TermId> operands) {
    return space_.add({.kind = Kind::kApply, .dtype = dtype, .op = op, .operands = std::move(operands)});
  }

  TermId cast(TermId term, DType dtype) {
    return space_.terms[term].dtype == dtype ? term : apply(Op::kCast, dtype, {term});
  }

  TermId choose(TermId condition, TermId yes, TermId no) {
    return space_.add({.kind = Kind::kChoose, .dtype = space_.terms[yes].dtype, .operands = {condition, yes, no}});
  }

  /// Whether 0 <= position < limit.
  TermId is_inside(TermId position, const Extent& limit) {
    return apply(Op::kLess, DType::kBool, {cast(position, DType::kUInt64), cast(number(limit), DType::kUInt64)});
  }

  TermId refuse(Reason reason, DType dtype) {
    refusal_ = reason;
    return constant(Scalar::of(dtype, 0));
  }

  BufferId buffer_of(ValueId value) {
    const auto [entry, is_new] = buffers_.emplace(graph_.storage(value), space_.buffers.size());
    if (is_new) space_.buffers.push_back({graph_.type(value).dtype, graph_.type(value).stored_count(), entry->first});
    return entry->second;
  }

  TermId value_at(ValueId value, PointId point) {
    const TensorType& type = graph_.type(value);
    if (type.stored_count() == 1) point = intern({zero()});
    const uint64_t key = uint64_t{value} << 32 | point;
    if (const auto known = terms_.find(key); known != terms_.end()) return known->second;
    if (refusal_ || space_.terms.size() > max_terms_) return refuse(refusal_.value_or(Reason::kTooLarge), type.dtype);
    if (const std::optional<size_t> place = fusion_.place_of(value)) return terms_[key] = compute(*place, point);
    if (const std::optional<Scalar> scalar = graph_.scalar(value)) return terms_[key] = constant(*scalar);
    const Index& index = points_[point].flat;
    return terms_[key] = space_.add({.kind = Kind::kLoad,
                                     .dtype = type.dtype,
                                     .buffer = buffer_of(value),
                                     .index = index,
                                     .may_stray = !index.stays_below(type.stored_count(), space_.axes)});
  }

  /// The element of `value` at the last of the coordinates, as broadcasting lines them up.
  TermId value_at(ValueId value, const Coordinates& coordinates) {
    const Shape& shape = graph_.type(value).shape;
    return value_at(value, point_at({coordinates.end() - std::ssize(shape), coordinates.end()}, shape));
  }

  TermId compute(size_t place, PointId point) {
    const Node& node = fusion_.node_at(place);
    const Op op = *node.op->basic;
    const TensorType& type = graph_.type(node.result());
    if (op == Op::kReshape || op == Op::kAssign) return value_at(node.operands.back(), point);
    if (op == Op::kIota) return number(points_[point].flat);
    if (op == Op::kCount) return number(element_count(node.attrs[attr::kShape]));
    if (op == Op::kCheckedIndex) return checked(node, point);
    if (op == Op::kSegmentSum) return refuse(Reason::kScatterStandsAlone, type.dtype);
    if (is_reduction(op) || is_scan(op) || op == Op::kContract) {
      const Placement::Root& root = *placement_.roots[place];
      if (points_[point].flat != root.result || points_[point].strays)
        return refuse(Reason::kReductionReadElsewhere, type.dtype);
      return cast(is_scan(op) ? scan(node, root) : reduce(node, root), type.dtype);
    }
    if (!is_elementwise(op)) return move(node, coordinates_of(point, type.shape));
    std::vector<TermId> operands;
    for (const ValueId operand : node.operands) {
      const Extent count = graph_.type(operand).stored_count();
      const bool is_broadcast = count != 1 && count != type.stored_count();
      operands.push_back(is_broadcast ? value_at(operand, coordinates_of(point, type.shape))
                                      : value_at(operand, point));
    }
    return apply(op, type.dtype, std::move(operands));
  }

  /// Its first operand says whether the second is in range.
  TermId checked(const Node& node, PointId point) {
    const Shape& range = node.attrs[attr::kRange];
    const TermId index = value_at(node.operands[0], point);
    const DType dtype = space_.terms[index].dtype;
    const TermId wide = cast(index, DType::kInt64);
    const TermId from_least = apply(Op::kGreaterEqual, DType::kBool, {wide, number(is_signed(dtype) ? range[0] : 0)});
    const TermId below_end = apply(Op::kLess, DType::kBool, {wide, number(range[1])});
    return apply(Op::kCheckedIndex, dtype, {apply(Op::kLogicalAnd, DType::kBool, {from_least, below_end}), index});
  }

  TermId move(const Node& node, Coordinates at) {
    if (node.is(Op::kConstant)) throw Unsupported("a kernel can hold no constant of more than one element");
    if (node.op->kind == OpKind::kLibrary) throw Unsupported("only a library on the CPU runs {}", node.op->name);
    const ValueId x = node.operands[0];
    const auto axis = [&] { return normalize_axis(node.attrs[attr::kAxis], graph_.type(x).shape.size()); };
    if (node.is(Op::kPad)) return pad(node, std::move(at));
    if (node.is(Op::kConcat)) return concat(node.operands, axis(), std::move(at));
    if (node.is(Op::kGather)) return gather(node, axis(), std::move(at));
    Coordinates source = at;
    for (size_t i = 0; i < at.size(); ++i) {
      if (node.is(Op::kTranspose)) source[normalize_axis(node.attrs[attr::kPerm][i], at.size())] = at[i];
      if (node.is(Op::kSlice)) {
        source[i] = {node.attrs[attr::kBegin][i], zero().strides, {}};
        source[i].add(at[i], node.attrs[attr::kStrides][i]);
      }
    }
    if (node.is(Op::kWindow)) {
      source[axis()].add(at[axis()], node.attrs[attr::kStride] - 1);
      source[axis()].add(at.back(), node.attrs[attr::kDilation]);
      source.pop_back();
    }
    return value_at(x, source);
  }

  TermId pad(const Node& node, Coordinates at) {
    const TensorType& type = graph_.type(node.operands[0]);
    std::optional<TermId> inside;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      const int64_t head = node.attrs[attr::kHead][axis];
      at[axis].offset = at[axis].offset - head;
      if (head + node.attrs[attr::kTail][axis] == 0 || at[axis].stays_below(type.shape[axis], space_.axes)) continue;
      const TermId here = is_inside(number(at[axis]), type.shape[axis]);
      inside = inside ? apply(Op::kLogicalAnd, DType::kBool, {*inside, here}) : here;
    }
    const TermId element = value_at(node.operands[0], at);
    return inside ? choose(*inside, element, constant(Scalar::of(type.dtype, node.attrs[attr::kPadValue]))) : element;
  }

  /// A binary search for the part that holds the element.
  TermId concat(std::span<const ValueId> parts, size_t axis, Coordinates at) {
    if (parts.size() == 1) return value_at(parts[0], at);
    const std::span<const ValueId> front = parts.first(parts.size() / 2);
    Extent boundary = 0;
    for (const ValueId part : front) boundary = boundary + graph_.type(part).shape[axis];
    const TermId is_in_front = apply(Op::kLess, DType::kBool, {number(at[axis]), number(boundary)});
    const TermId first = concat(front, axis, at);
    at[axis].offset = at[axis].offset - boundary;
    return choose(is_in_front, first, concat(parts.subspan(front.size()), axis, std::move(at)));
  }

  TermId gather(const Node& node, size_t axis, Coordinates at) {
    const TensorType& type = graph_.type(node.operands[0]);
    const auto first = at.begin() + static_cast<ptrdiff_t>(axis);
    const auto last = first + std::ssize(graph_.type(node.operands[1]).shape);
    const TermId position = cast(value_at(node.operands[1], Coordinates(first, last)), DType::kInt64);
    at.insert(at.erase(first, last), lookup(position));
    const TermId inside = is_inside(position, type.shape[axis]);
    const TermId element = value_at(node.operands[0], at);
    return choose(inside, element, constant(Scalar::of(type.dtype, 0)));
  }

  TermId reduce(const Node& node, const Placement::Root& root) {
    if (node.is(Op::kContract)) return contract(node, root);
    if (node.is(Op::kReduceArgMax) || node.is(Op::kReduceArgMin)) return place_of_extreme(node, root);
    const TermId x = value_at(node.operands[0], root.domain);
    if (node.is(Op::kReduceVariance)) return variance(x, root);
    return combine(root, {.op = combiner_of(*node.op->basic), .operands = {cast(x, widened(space_.terms[x].dtype))}});
  }

  static AxisSet reduced_by(const Placement::Root& root) {
    AxisSet domain = 0;
    for (const Index& coordinate : root.domain) domain |= coordinate.axes();
    return domain & ~root.result.axes();
  }

  TermId combine(const Placement::Root& root, Term term) {
    term.kind = Kind::kReduce;
    term.dtype = space_.terms[term.operands.back()].dtype;
    term.axes = root.result.axes();
    term.reduced = reduced_by(root);
    if (term.reduced != 0) return space_.add(std::move(term));
    return apply(term.op, term.dtype, {constant(identity_of(term.op, term.dtype)), term.operands[0]});
  }

  TermId contract(const Node& node, const Placement::Root& root) {
    const DType dtype = widened(graph_.type(node.result()).dtype);
    Coordinates right = root.domain;
    right.erase(right.end() - 3);
    const TermId a = cast(value_at(node.operands[0], Coordinates(root.domain.begin(), root.domain.end() - 1)), dtype);
    const TermId b = cast(value_at(node.operands[1], right), dtype);
    return combine(root, {.operands = {apply(Op::kMul, dtype, {a, b})}, .is_contraction = true});
  }

  TermId place_of_extreme(const Node& node, const Placement::Root& root) {
    const TensorType& type = graph_.type(node.operands[0]);
    const PointId point = point_at(root.domain, reduced_shape(node.attrs, type.shape));
    const TermId place = cast(number(points_[point].flat), graph_.type(node.result()).dtype);
    if (reduced_by(root) == 0) return place;
    const DType ordered = type.dtype == DType::kBool ? DType::kInt32 : widened(type.dtype);
    const TermId key = cast(value_at(node.operands[0], root.domain), ordered);
    return combine(root, {.op = combiner_of(*node.op->basic), .operands = {key, place}});
  }

  /// From a sum and a sum of squares. In float64, their difference loses less than the rounding of a float32 mean does.
  TermId variance(TermId x, const Placement::Root& root) {
    constexpr DType kWide = DType::kFloat64;
    const TermId count = cast(number(space_.count(reduced_by(root))), kWide);
    const auto mean = [&](TermId term) { return apply(Op::kDiv, kWide, {combine(root, {.operands = {term}}), count}); };
    const auto square = [&](TermId term) { return apply(Op::kMul, kWide, {term, term}); };
    const TermId wide = cast(x, kWide);
    const TermId excess = apply(Op::kSub, kWide, {mean(square(wide)), square(mean(wide))});
    return apply(Op::kMaximum, kWide, {excess, constant(Scalar::of(kWide, 0))});
  }

  TermId scan(const Node& node, const Placement::Root& root) {
    const DType dtype = widened(graph_.type(node.result()).dtype);
    const Op op = combiner_of(*node.op->basic);
    const AxisSet along = root.domain[normalize_axis(node.attrs[attr::kAxis], root.domain.size())].axes();
    const bool is_exclusive = node.attrs[attr::kExclusive];
    if (std::popcount(along) > 1) return refuse(Reason::kScanStandsAlone, dtype);
    if (along == 0 && is_exclusive) return constant(identity_of(op, dtype));
    const TermId operand = cast(value_at(node.operands[0], root.domain), dtype);
    if (along == 0) return apply(op, dtype, {constant(identity_of(op, dtype)), operand});
    if (node.attrs[attr::kReverse]) reversed_ = along;
    return space_.add({.kind = Kind::kScan,
                       .dtype = dtype,
                       .op = op,
                       .operands = {operand},
                       .reduced = along,
                       .is_exclusive = is_exclusive});
  }

  void reverse_axes(Index& index) const {
    if (reversed_ == 0) return;
    const size_t axis = std::countr_zero(reversed_);
    index.offset = index.offset + index.strides[axis] * (space_.axes[axis] - 1);
    index.strides[axis] = index.strides[axis] * -1;
  }

  /// An id out of range adds 0 to the first segment.
  void scatter(const Node& node, const Coordinates& domain) {
    const TensorType& type = graph_.type(node.result());
    const auto inner = domain.begin() + std::ssize(graph_.type(node.operands[1]).shape);
    const TermId id = cast(value_at(node.operands[1], Coordinates(domain.begin(), inner)), DType::kInt64);
    const TermId inside = is_inside(id, type.shape[0]);
    const auto or_zero = [&](TermId term) {
      const DType dtype = space_.terms[term].dtype;
      return apply(Op::kSelect, dtype, {inside, term, constant(Scalar::of(dtype, 0))});
    };
    Coordinates at = {lookup(or_zero(id))};
    at.insert(at.end(), inner, domain.end());
    const TermId value = or_zero(value_at(node.operands[0], domain));
    space_.stores.push_back({buffer_of(node.result()), points_[point_at(at, type.shape)].flat, value, true});
  }

  const Fusion& fusion_;
  const Graph& graph_;
  const Placement placement_;
  size_t max_terms_ = 0;
  LoopSpace space_;
  /// The axis of a scan that starts at the end. The loops run along it backwards.
  AxisSet reversed_ = 0;
  std::optional<Reason> refusal_;
  std::deque<Point> points_;
  /// By value and point.
  std::unordered_map<uint64_t, TermId> terms_;
  std::unordered_map<ValueId, BufferId> buffers_;
};

}  // namespace

std::variant<LoopSpace, Reason> build_loop_space(const Fusion& fusion) {
  std::optional<Placement> placement = place(fusion);
  if (!placement) return Reason::kDifferentLoops;
  return SpaceBuilder(fusion, *std::move(placement)).build();
}

}  // namespace gkfuse
