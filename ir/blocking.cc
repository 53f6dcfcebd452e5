#include "ir/blocking.h"

#include <algorithm>
#include <numeric>

#include "ir/errors.h"

namespace gkfuse {
namespace {

using enum Layout;

bool is_filter(Layout layout) { return layout == kFractalZ || layout == kFractalZ3D; }

Extent block_count(const Extent& extent, int64_t block) {
  const std::optional<Extent> exact = extent.divided_by(block);
  return exact ? *exact : extent.value() / block + 1;
}

Ints permutation(Layout layout, int64_t rank) {
  if (layout == kNC1HWC0) return {0, 1, 3, 4, 2};
  if (layout == kNDC1HWC0) return {0, 3, 1, 4, 5, 2};
  if (layout == kC1HWNCoC0) return {1, 3, 4, 0, 2};
  if (layout == kFractalZ) return {2, 4, 5, 0, 1, 3};
  if (layout == kFractalZ3D) return {4, 2, 5, 6, 0, 1, 3};
  Ints perm(rank - 2);
  std::iota(perm.begin(), perm.end(), 0);
  perm.insert(perm.end(), {rank, rank - 2, rank - 1, rank + 1});
  return perm;
}

}  // namespace

int64_t channel_block(DType dtype) { return byte_size(dtype) == 1 ? 2 * kFractalTile : kFractalTile; }

bool can_hold(Layout layout, size_t rank) {
  if (layout == kRowMajor || layout == kFractalNZ) return layout == kRowMajor || rank >= 2;
  return rank == (layout == kNDC1HWC0 || layout == kFractalZ3D ? 5 : 4);
}

Blocking::Blocking(const TensorType& type) : layout(type.layout), blocks(type.shape.size()) {
  if (!can_hold(layout, blocks.size())) {
    throw BadInput("{} cannot hold the shape {}", to_string(layout), to_string(type.shape));
  }
  const size_t channels = layout == kFractalNZ ? blocks.size() - 1 : 1;
  blocks[channels] = channel_block(type.dtype);
  if (layout == kFractalNZ || is_filter(layout)) blocks[channels - 1] = kFractalTile;
  perm = permutation(layout, std::ssize(blocks));
}

Shape Blocking::padded(const Shape& shape) const {
  Shape whole = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (blocks[axis] != 0) whole[axis] = block_count(shape[axis], blocks[axis]) * blocks[axis];
  }
  return whole;
}

Shape Blocking::pieces(const Shape& shape) const {
  Shape cut;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    cut.push_back(blocks[axis] == 0 ? shape[axis] : block_count(shape[axis], blocks[axis]));
    if (blocks[axis] != 0) cut.emplace_back(blocks[axis]);
  }
  return cut;
}

Shape Blocking::permuted(const Shape& shape) const {
  const Shape cut = pieces(shape);
  Shape moved(cut.size());
  std::ranges::transform(perm, moved.begin(), [&](int64_t piece) { return cut[piece]; });
  return moved;
}

Shape Blocking::stored(const Shape& shape) const {
  Shape result = permuted(shape);
  if (layout == kC1HWNCoC0) result.emplace_back(blocks[1]);
  if (is_filter(layout)) {
    result[0] = element_count({result.begin(), result.end() - 3});
    result.erase(result.begin() + 1, result.end() - 3);
  }
  return result;
}

Ints Blocking::places_of(size_t axis) const {
  const auto end = blocks.begin() + static_cast<ptrdiff_t>(axis);
  const int64_t first = 2 * (end - blocks.begin()) - std::count(blocks.begin(), end, 0);
  const auto place = [&](int64_t piece) { return std::ranges::find(perm, piece) - perm.begin(); };
  return blocks[axis] == 0 ? Ints{place(first)} : Ints{place(first), place(first + 1)};
}

std::optional<Shape> whole_shape(Layout layout, DType dtype, const Shape& stored) {
  if (layout == kRowMajor || stored.size() < 4) return std::nullopt;
  const size_t added = layout == kFractalNZ || layout == kC1HWNCoC0 ? 2 : 1;
  const size_t rank = !is_filter(layout) ? stored.size() - added : layout == kFractalZ ? 4 : 5;
  if (!can_hold(layout, rank)) return std::nullopt;
  Shape shape(rank, 1);
  const Blocking blocking({dtype, shape, layout});
  for (size_t axis = 0; axis < (is_filter(layout) ? 2 : rank); ++axis) {
    const size_t place = is_filter(layout) ? 1 - axis : blocking.places_of(axis)[0];
    shape[axis] = stored[place] * std::max<int64_t>(blocking.blocks[axis], 1);
  }
  return blocking.stored(shape) == stored ? std::optional(shape) : std::nullopt;
}

}  // namespace gkfuse
