// Conversions to and from Ascend's blocked layouts. The blocked side is a plain tensor of the stored shape.
#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<std::string> kBlockedLayout{"layout"};

/// A layout pads some axes and cuts each into blocks, permutes all the pieces, and merges the leading ones.
struct Blocking {
  Shape padded;
  Shape pieces;
  Ints perm;
  Shape permuted;
  Shape stored;
  /// Each block of channels lies on the diagonal of a square, which `stored` does not show.
  bool is_diagonal = false;
};

Blocking blocking_of(const std::string& layout, const Shape& shape, DType dtype) {
  const int64_t channels = byte_size(dtype) == 1 ? 2 * kFractalTile : kFractalTile;
  const auto rank = std::ssize(shape);
  Ints blocks(rank);
  Blocking blocking{.is_diagonal = layout == "C1HWNCoC0"};
  const auto cut = [&](bool fits, int64_t axis, int64_t before, Ints perm) {
    if (!fits) throw BadInput("{} cannot hold the shape {}", layout, to_string(shape));
    blocks[axis - 1] = before;
    blocks[axis] = channels;
    blocking.perm = std::move(perm);
  };
  // clang-format off
  if (layout == "NC1HWC0") cut(rank == 4, 1, 0, {0, 1, 3, 4, 2});
  else if (layout == "NDC1HWC0") cut(rank == 5, 1, 0, {0, 3, 1, 4, 5, 2});
  else if (layout == "C1HWNCoC0") cut(rank == 4, 1, 0, {1, 3, 4, 0, 2});
  else if (layout == "FRACTAL_Z") cut(rank == 4, 1, kFractalTile, {2, 4, 5, 0, 1, 3});
  else if (layout == "FRACTAL_Z_3D") cut(rank == 5, 1, kFractalTile, {4, 2, 5, 6, 0, 1, 3});
  else if (layout == "FRACTAL_NZ") cut(rank >= 2, rank - 1, kFractalTile, {rank, rank - 2, rank - 1, rank + 1});
  else throw Unsupported("the layout {} is not supported", layout);
  // clang-format on
  for (int64_t axis = 0; axis < rank; ++axis) {
    blocking.padded.push_back(blocks[axis] == 0 ? shape[axis] : round_up(shape[axis].value(), blocks[axis]));
    blocking.pieces.push_back(blocks[axis] == 0 ? shape[axis] : ceil_div(shape[axis].value(), blocks[axis]));
    if (blocks[axis] != 0) blocking.pieces.emplace_back(blocks[axis]);
  }
  const Ints batch = axis_range(0, blocking.pieces.size() - blocking.perm.size());
  blocking.perm.insert(blocking.perm.begin(), batch.begin(), batch.end());
  for (const int64_t piece : blocking.perm) blocking.permuted.push_back(blocking.pieces[piece]);
  Shape& stored = blocking.stored = blocking.permuted;
  if (layout.starts_with("FRACTAL_Z")) {
    stored[0] = element_count({stored.begin(), stored.end() - 3});
    stored.erase(stored.begin() + 1, stored.end() - 3);
  }
  return blocking;
}

Shape with_last(Shape shape, const Shape& last) {
  shape.pop_back();
  shape.insert(shape.end(), last.begin(), last.end());
  return shape;
}

/// In a square that is read as one row, the diagonal's elements lie one more than a side apart.
Value to_diagonals(Value x) {
  const Shape shape = x.shape();
  const int64_t side = shape.back().value();
  Ints tail(shape.size() + 1);
  tail.back() = side;
  const Value spaced = pad(reshape(x, with_last(shape, {side, 1})), Ints(tail.size()), tail);
  const Value rows = reshape(spaced, with_last(shape, {side * (side + 1)}));
  return reshape(crop(rows, Ints(shape.size()), with_last(shape, {side * side})), with_last(shape, {side, side}));
}

Value from_diagonals(Value x, const Shape& shape) {
  const int64_t side = shape.back().value();
  require_shape(x, with_last(shape, {side, side}), "x");
  Ints strides(shape.size(), 1);
  strides.back() = side + 1;
  return x.builder().emit(Op::kSlice, {reshape(x, with_last(shape, {side * side}))},
                          {attr::kBegin(Ints(shape.size())), attr::kStrides(strides), attr::kShape(shape)});
}

Value block(const Attributes& attrs, Value x) {
  const Shape shape = x.shape();
  const Blocking blocking = blocking_of(attrs[kBlockedLayout], shape, x.dtype());
  Ints tail(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) tail[axis] = (blocking.padded[axis] - shape[axis]).value();
  const Value pieces = reshape(pad(x, Ints(shape.size()), tail), blocking.pieces);
  const Value stored = reshape(transpose(pieces, blocking.perm), blocking.stored);
  return blocking.is_diagonal ? to_diagonals(stored) : stored;
}

Value unblock(const Attributes& attrs, Value x) {
  const Shape& shape = attrs[attr::kShape];
  const Blocking blocking = blocking_of(attrs[kBlockedLayout], shape, x.dtype());
  if (blocking.is_diagonal) x = from_diagonals(x, blocking.stored);
  require_shape(x, blocking.stored, "x");
  Ints inverse(blocking.perm.size());
  for (int64_t i = 0; i < std::ssize(inverse); ++i) inverse[blocking.perm[i]] = i;
  return crop(reshape(transpose(reshape(x, blocking.permuted), inverse), blocking.padded), Ints(shape.size()), shape);
}

}  // namespace

std::vector<OpDef> layout_ops() {
  return {
      {.name = "Block",
       .operands = {"x"},
       .attrs = {kBlockedLayout.required()},
       .formula = formula(block),
       .widens = false},
      {.name = "Unblock",
       .operands = {"x"},
       .attrs = {kBlockedLayout.required(), attr::kShape.required()},
       .formula = formula(unblock),
       .widens = false},
  };
}

}  // namespace gkfuse
