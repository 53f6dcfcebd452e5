#include "schedule/cpu/packing.h"

#include <algorithm>
#include <bit>

#include "ir/memory.h"

namespace gkfuse {
namespace {

using Source = MatmulSchedule::Source;

/// Lines that lie a multiple of this apart fall into few sets of the first-level cache.
constexpr int64_t kCrowdedBytes = 512;

int64_t staggered(int64_t stride, DType dtype) {
  return stride * byte_size(dtype) % kCrowdedBytes == 0 ? stride + kCacheLineBytes / byte_size(dtype) : stride;
}

/// Numbers the points of a block along the axes, `unit` apart.
void count_through(Shape& strides, const Schedule& schedule, AxisSet axes, int64_t unit) {
  const std::vector<size_t> order = schedule.spanned(axes);
  for (auto axis = order.rbegin(); axis != order.rend(); unit *= schedule.block[*axis++]) strides[*axis] = unit;
}

Packed pack_left(const LoopNest& nest, const Term& product) {
  const MatmulSchedule& own = *nest.schedule.matmul();
  Packed left{kLeftPiece, Shape(nest.space.axes.size())};
  if (own.left != Source::kPacked) return left;
  LoopSpace image = nest.space;
  Ints lengths = nest.schedule.block;
  for (const size_t axis : nest.schedule.spanned(own.rows)) lengths[axis] = own.piece[axis];
  AxisSet axes = own.rows | product.reduced;
  for (const Overlap& window : own.windows) {
    fold_overlap(image, window);
    lengths[window.fine] += (lengths[window.coarse] - 1) * window.step;
    axes &= ~axis_bit(window.coarse);
  }
  const std::vector<Access> reads = accesses_of(image, image.needed_by({own.left_term()}), {});
  const std::vector<size_t> order = choose_tiling(image, axes, reads, nest.machine, 1).order;
  int64_t stride = 1;
  if (own.is_depthwise) left.strides[std::countr_zero(own.columns)] = std::exchange(stride, own.tile_columns);
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (lengths[*axis] > 1)
      left.strides[*axis] = std::exchange(stride, staggered(stride * lengths[*axis], product.dtype));
  }
  for (const auto& [coarse, fine, step] : own.windows) left.strides[coarse] = left.strides[fine] * step;
  left.size = stride;
  return left;
}

void pack_right(const LoopNest& nest, const Term& product, Packing& packing) {
  const Schedule& schedule = nest.schedule;
  const MatmulSchedule& own = *schedule.matmul();
  const Extent steps =
      own.keeps_right() ? nest.space.count(product.reduced) : points_in(schedule.block, product.reduced);
  const Extent panels = ceil_div(
      own.keeps_right() ? nest.space.count(own.columns) : points_in(schedule.block, own.columns), own.tile_columns);
  Packed& right = packing.right = {kRightPiece, Shape(nest.space.axes.size()), own.tile_columns};
  packing.panel_stride = own.tile_columns;
  if (own.right == Source::kInPlace) return;
  right.size = steps * panels * own.tile_columns;
  if (schedule.spanned(own.columns).size() > 1) {
    packing.has_rows = true;
    right.pitch = staggered(panels.value() * own.tile_columns, product.dtype);
    right.size = steps * right.pitch;
  } else if (panels != 1) {
    packing.has_panels = true;
    packing.panel_stride = steps * own.tile_columns;
  }
  count_through(right.strides, schedule, own.columns, 1);
  count_through(right.strides, schedule, product.reduced, right.pitch);
}

void pack_sums(const LoopNest& nest, const Term& product, Packing& packing) {
  const Schedule& schedule = nest.schedule;
  const MatmulSchedule& own = *schedule.matmul();
  const int64_t pitch = staggered(round_up(points_in(schedule.block, own.columns), own.tile_columns), product.dtype);
  Packed& sums = packing.sums = {kSumsPiece, Shape(nest.space.axes.size()), pitch};
  packing.sums_one_strip = schedule.block_count(nest.space, product.reduced) == 1;
  if (own.sums_in_place) return;
  count_through(sums.strides, schedule, own.columns, 1);
  count_through(sums.strides, schedule, own.rows, pitch);
  sums.size = round_up(points_in(packing.sums_one_strip ? own.piece : schedule.block, own.rows), own.tile_rows) * pitch;
}

}  // namespace

Packing packing_of(const LoopNest& product) {
  const Term& term = product.space.terms[product.product()];
  Packing packing{.left = pack_left(product, term)};
  pack_right(product, term, packing);
  pack_sums(product, term, packing);
  return packing;
}

}  // namespace gkfuse
