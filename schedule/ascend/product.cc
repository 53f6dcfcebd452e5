#include "schedule/ascend/product.h"

#include <algorithm>

#include "fusion/kernel/subspace.h"
#include "ir/errors.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

/// Axes that the cube unit takes as one, from the outermost in.
using Group = std::vector<size_t>;

AxisSet set_of(const Group& group) {
  AxisSet set = 0;
  for (const size_t axis : group) set |= axis_bit(axis);
  return set;
}

class Splitter {
 public:
  Splitter(LoopSpace space, TermId product) : space_(std::move(space)), product_(product) {
    const Term& sum = space_.terms[product];
    left_ = space_.terms[sum.operands[0]].operands[0];
    right_ = space_.terms[sum.operands[0]].operands[1];
    if (narrow_source(left_) && narrow_source(left_) == narrow_source(right_)) {
      left_ = space_.terms[left_].operands[0];
      right_ = space_.terms[right_].operands[0];
    }
    // The cube unit stores rows, so the columns are what the result has side by side.
    const Index& result = space_.stores[0].index;
    const auto only = [&](TermId own, TermId other) {
      return space_.terms[own].axes & ~space_.terms[other].axes & sum.axes;
    };
    if (has_axis(only(left_, right_), by_stride(sum.axes, result).back())) std::swap(left_, right_);
    rows_ = by_stride(only(left_, right_), result);
    columns_ = by_stride(only(right_, left_), result);
    batch_ = by_stride(sum.axes & ~set_of(rows_) & ~set_of(columns_), result);
    depth_ = by_stride(sum.reduced, largest_load(space_.terms[left_].kind == Kind::kLoad ? left_ : right_));
  }

  ProductParts split() {
    const DType dtype = space_.terms[left_].dtype;
    if (!facts_of(Opcode::kMatmul).takes(dtype)) throw Unsupported("the NPU's cube unit has no {}", to_string(dtype));
    const Term left = operand(left_, rows_);
    const Term right = operand(right_, columns_);
    const Term result = this->result();

    Ints extents;
    for (const size_t axis : batch_) extents.push_back(space_.axes[axis].value());
    for (const Group* group : {&rows_, &columns_, &depth_}) extents.push_back(space_.points(set_of(*group)));
    Nest& nest = parts_.cube = {.extents = extents, .buffers = space_.buffers, .is_cube = true};
    for (Axis axis = 0; axis < std::ssize(extents); ++axis) nest.order.push_back(axis);
    const auto row = static_cast<Axis>(batch_.size());
    const Axis column = row + 1;
    const Axis depth = row + 2;
    nest.swept = axis_bit(depth);

    Step loads;
    Step moves;
    const auto stage = [&](const Term& load, Form form, Role role) {
      const GlobalIndex index = *flattened(load);
      const TileId staged = nest.add({dtype, form, Role::kStaged, index.stride(form.columns) != 1, true});
      loads.push_back({.opcode = Opcode::kLoad, .result = staged, .global = index});
      moves.push_back(
          {.opcode = Opcode::kMove, .result = nest.add({dtype, form, role, false, true}), .operands = {staged}});
      return *moves.back().result;
    };
    const std::vector<TileId> factors = {stage(left, {row, depth}, Role::kLeft),
                                         stage(right, {depth, column}, Role::kRight)};
    const TileId sums = nest.add({DType::kFloat32, {row, column}, Role::kProduct, false, true});
    loads.insert(loads.end(), moves.begin(), moves.end());
    loads.push_back({.opcode = Opcode::kMatmul, .result = sums, .operands = factors});
    nest.steps = {{}, loads, {{.opcode = Opcode::kStore, .operands = {sums}, .global = *flattened(result)}}};
    return std::move(parts_);
  }

 private:
  /// The type that the term was widened from, if the cube unit takes that.
  std::optional<DType> narrow_source(TermId id) const {
    const Term& term = space_.terms[id];
    if (term.kind != Kind::kApply || term.op != Op::kCast || term.dtype != DType::kFloat32) return std::nullopt;
    const DType source = space_.terms[term.operands[0]].dtype;
    return is_half(source) ? std::optional(source) : std::nullopt;
  }

  Index largest_load(TermId root) const {
    const std::vector<bool> needed = space_.needed_by({root});
    Index largest = Index::zero(space_.axes.size());
    for (TermId id = 0; id < needed.size(); ++id) {
      const Term& term = space_.terms[id];
      if (needed[id] && term.kind == Kind::kLoad && space_.points(term.axes) > space_.points(largest.axes()))
        largest = term.index;
    }
    return largest;
  }

  /// The access along the nest's axes, if each group lies evenly in memory.
  std::optional<GlobalIndex> flattened(const Term& access) const {
    const Ints strides = static_shape(access.index.strides);
    GlobalIndex index{access.buffer, access.index.offset.value()};
    for (const size_t axis : batch_) index.strides.push_back(strides[axis]);
    for (const Group* group : {&rows_, &columns_, &depth_}) {
      const auto is_uneven = [&](size_t outer, size_t inner) {
        return strides[outer] != strides[inner] * space_.axes[inner].value();
      };
      if (std::ranges::adjacent_find(*group, is_uneven) != group->end()) return std::nullopt;
      index.strides.push_back(strides[group->back()]);
    }
    return index;
  }

  bool is_matrix(const Term& access, const Group& rows, const Group& columns, int64_t max_pitch) const {
    if (access.kind != Kind::kLoad || !flattened(access) || access.index.strides[columns.back()] != 1) return false;
    const int64_t pitch = access.index.strides[rows.back()].value();
    return pitch >= space_.points(set_of(columns)) && pitch <= max_pitch;
  }

  Term workspace(DType dtype, AxisSet axes, const Group& rows, const Group& columns) {
    Group order = batch_;
    std::erase_if(order, [&](size_t axis) { return !has_axis(axes, axis); });
    for (const Group* group : {&rows, &columns}) order.insert(order.end(), group->begin(), group->end());
    return add_workspace(space_, dtype, order);
  }

  Term operand(TermId id, const Group& own) {
    const Term& term = space_.terms[id];
    if (is_matrix(term, own, depth_, kMaxCubeStride) || is_matrix(term, depth_, own, kMaxCubeStride)) return term;
    const auto fits = [&](const Group& group) { return space_.points(set_of(group)) <= kMaxCubeStride; };
    if (!fits(own) && !fits(depth_))
      throw Unsupported("the NPU's cube unit takes no matrix with both sides over {}", kMaxCubeStride);
    const bool is_transposed = !fits(depth_) || (fits(own) && largest_load(id).strides[own.back()] == 1);
    Term copy = workspace(term.dtype, term.axes, is_transposed ? depth_ : own, is_transposed ? own : depth_);
    parts_.prologues.push_back(space_);
    parts_.prologues.back().stores = {{copy.buffer, copy.index, id}};
    return copy;
  }

  /// On its way out of L0C a sum can be rounded to half precision.
  Term result() {
    const Store& store = space_.stores[0];
    const Term& value = space_.terms[store.value];
    const bool only_rounds =
        value.kind == Kind::kApply && value.op == Op::kCast && is_half(value.dtype) && value.operands[0] == product_;
    Term target{.kind = Kind::kLoad, .dtype = value.dtype, .buffer = store.buffer, .index = store.index};
    if (space_.stores.size() == 1 && (store.value == product_ || only_rounds) &&
        is_matrix(target, rows_, columns_, INT32_MAX))
      return target;
    Term sums = workspace(DType::kFloat32, space_.all_axes(), rows_, columns_);
    parts_.epilogue = space_;
    parts_.epilogue->terms[product_] = sums;
    return sums;
  }

  LoopSpace space_;
  const TermId product_;
  TermId left_;
  TermId right_;
  Group batch_;
  Group rows_;
  Group columns_;
  Group depth_;
  ProductParts parts_;
};

}  // namespace

ProductParts split_product(LoopSpace space, TermId product) { return Splitter(std::move(space), product).split(); }

}  // namespace gkfuse::ascend
