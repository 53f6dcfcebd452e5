// Padding with a constant or with the tensor's own elements, and its gradient.
#include <algorithm>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<Ints> kPaddings{"paddings"};
constexpr Attr<std::string> kMode{"mode"};
constexpr Attr<bool> kPaddingsContiguous{"paddings_contiguous"};

struct Ends {
  Ints head;
  Ints tail;
};

/// The paddings come in pairs, from the last axis back.
Ends ends_of(const Attributes& attrs, size_t rank) {
  if (!attrs[kPaddingsContiguous]) throw Unsupported("only paddings in pairs are supported");
  const Ints& pairs = attrs[kPaddings];
  if (pairs.size() % 2 != 0 || pairs.size() > 2 * rank)
    throw BadInput("expected 'paddings' to hold at most {} pairs", rank);
  Ends ends{Ints(rank), Ints(rank)};
  for (size_t i = 0; i < pairs.size(); ++i) (i % 2 == 0 ? ends.head : ends.tail)[rank - 1 - i / 2] = pairs[i];
  return ends;
}

/// How many elements each end adds, or with a `sign` of -1, takes away.
Ends part_of(Ends ends, int64_t sign) {
  for (Ints* side : {&ends.head, &ends.tail}) {
    for (int64_t& width : *side) width = std::max<int64_t>((Extent(width) * sign).value(), 0);
  }
  return ends;
}

/// The elements that negative paddings take away.
Ends crops_of(const Attributes& attrs, size_t rank) {
  Ends crops = part_of(ends_of(attrs, rank), -1);
  if (attrs[kMode] == "circular" && (crops.head != Ints(rank) || crops.tail != Ints(rank)))
    throw Unsupported("the mode circular does not crop");
  return crops;
}

/// The elements of an axis that one end of its padding repeats.
struct Border {
  int64_t begin;
  int64_t length;
  /// 0 for one element throughout.
  int64_t step;

  Border(const std::string& mode, int64_t extent, int64_t width, bool is_head) : length(width) {
    const int64_t skipped = mode == "reflect" ? 1 : 0;
    step = mode == "edge" ? 0 : mode == "circular" ? 1 : -1;
    if (extent == 0 || (step != 0 && width > extent - skipped))
      throw BadInput("the mode {} cannot pad an axis of {} by {}", mode, extent, width);
    if (step == 1) {
      begin = is_head ? extent - width : 0;
    } else {
      begin = is_head ? step * (1 - skipped - width) : extent - 1 - skipped;
    }
  }

  Value read(Value x, size_t axis) const {
    if (step != 0) return part_along(x, axis, begin, length, step);
    Shape shape = x.shape();
    shape[axis] = length;
    return broadcast_to(part_along(x, axis, begin, 1), shape);
  }

  /// The adjoint of `read`.
  Value spread(Value dy, size_t axis, int64_t extent) const {
    const Value part = step == 0   ? sum(dy, {static_cast<int64_t>(axis)})
                       : step == 1 ? dy
                                   : part_along(dy, axis, length - 1, length, -1);
    Ends ends{Ints(dy.rank()), Ints(dy.rank())};
    ends.head[axis] = step == -1 ? begin - length + 1 : begin;
    ends.tail[axis] = extent - ends.head[axis] - part.shape()[axis].value();
    return pad(part, ends.head, ends.tail);
  }
};

Value with_constant(const Values& operands, const Ends& ends) {
  const Value x = operands[0];
  const Value padded = pad_or_crop(x, ends.head, ends.tail);
  if (operands.size() == 1 || x.builder().graph().scalar(operands[1].id()) == Scalar::of(x.dtype(), 0)) return padded;
  const Value inside = pad_or_crop(filled(x.builder(), Scalar::of(DType::kBool, 1), x.shape()), ends.head, ends.tail);
  return select(inside, padded, reshape(operands[1], {}));
}

Values pad_v3(const Values& operands, const Attributes& attrs) {
  Value x = operands[0];
  if (attrs[kMode] == "constant") return {with_constant(operands, ends_of(attrs, x.rank()))};
  const Ends ends = part_of(ends_of(attrs, x.rank()), 1);
  const Ends crops = crops_of(attrs, x.rank());
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    Values parts = {x};
    for (const bool is_head : {true, false}) {
      const int64_t width = (is_head ? ends.head : ends.tail)[axis];
      if (width == 0) continue;
      parts.insert(is_head ? parts.begin() : parts.end(),
                   Border(attrs[kMode], x.shape()[axis].value(), width, is_head).read(x, axis));
    }
    x = concat(parts, static_cast<int64_t>(axis));
    x = part_along(x, axis, crops.head[axis], x.shape()[axis] - crops.head[axis] - crops.tail[axis]);
  }
  return {x};
}

Value pad_v3_grad(const Attributes& attrs, Value dy) {
  const Ends ends = part_of(ends_of(attrs, dy.rank()), 1);
  const Ends crops = crops_of(attrs, dy.rank());
  dy = pad(dy, crops.head, crops.tail);
  for (size_t axis = 0; axis < dy.rank(); ++axis) {
    const int64_t head = ends.head[axis];
    const int64_t tail = ends.tail[axis];
    const Extent extent = dy.shape()[axis] - head - tail;
    Value total = part_along(dy, axis, head, extent);
    for (const bool is_head : {true, false}) {
      const int64_t width = is_head ? head : tail;
      if (width == 0 || attrs[kMode] == "constant") continue;
      const Border border(attrs[kMode], extent.value(), width, is_head);
      total = total + border.spread(part_along(dy, axis, is_head ? 0 : extent + head, width), axis, extent.value());
    }
    dy = total;
  }
  return dy;
}

Value pad_with_zeros(const Attributes& attrs, Value x) {
  const Ints& pairs = attrs[kPaddings];
  if (pairs.size() != 2 * x.rank()) throw BadInput("expected 'paddings' to hold {} pairs", x.rank());
  Ints head(x.rank());
  Ints tail(x.rank());
  for (size_t i = 0; i < pairs.size(); ++i) (i % 2 == 0 ? head : tail)[i / 2] = pairs[i];
  return pad(x, head, tail);
}

}  // namespace

std::vector<OpDef> padding_ops() {
  return {
      {.name = "Pad",
       .operands = {"x"},
       .attrs = {kPaddings.required()},
       .formula = formula(pad_with_zeros),
       .widens = false,
       .note = "The two ends of each axis in turn."},
      {.name = "PadV3",
       .operands = {"x", "constant_value?"},
       .attrs = {kPaddings.required(), kMode.or_else("constant"), kPaddingsContiguous.or_else(true)},
       .formula = pad_v3,
       .widens = false,
       .note = "The two ends of each axis, from the last axis back. The other modes are reflect, symmetric, edge and "
               "circular. A negative padding crops, except in circular mode."},
      {.name = "PadV3Grad",
       .operands = {"dy"},
       .attrs = {kPaddings.required(), kMode.or_else("reflect"), kPaddingsContiguous.or_else(true)},
       .formula = formula(pad_v3_grad)},
  };
}

}  // namespace gkfuse
