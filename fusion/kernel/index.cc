#include "fusion/kernel/index.h"

namespace gkfuse {
namespace {

/// The least and the greatest value of the affine part.
std::pair<Extent, Extent> span_of(const Index& index, const Shape& extents) {
  std::pair span(index.offset, index.offset);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    Extent& end = index.strides[axis].is_never_negative() ? span.second : span.first;
    end = end + index.strides[axis] * (extents[axis] - 1);
  }
  return span;
}

}  // namespace

AxisSet Index::axes() const {
  AxisSet set = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0) set |= axis_bit(axis);
  }
  return set;
}

void Index::add(const Index& other, const Extent& factor) {
  offset = offset + other.offset * factor;
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] = strides[axis] + other.strides[axis] * factor;
  for (const Lookup& lookup : other.lookups) lookups.push_back({lookup.term, lookup.stride * factor});
}

bool Index::stays_below(const Extent& limit, const Shape& extents) const {
  const auto [least, greatest] = span_of(*this, extents);
  return lookups.empty() && least.is_never_negative() && (limit - greatest - 1).is_never_negative();
}

std::optional<std::pair<Index, Index>> Index::divide(const Extent& divisor, const Shape& extents) const {
  Index quotient = zero(strides.size());
  Index remainder = quotient;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const std::optional<Extent> whole = strides[axis].divided_by(divisor);
    (whole ? quotient : remainder).strides[axis] = whole.value_or(strides[axis]);
  }
  for (const Lookup& lookup : lookups) {
    const std::optional<Extent> whole = lookup.stride.divided_by(divisor);
    if (!whole) return std::nullopt;
    quotient.lookups.push_back({lookup.term, *whole});
  }
  remainder.offset = offset;
  // Whole multiples of the divisor move out of the offset, until the remainder's least value lies in [0, divisor).
  if (const Extent least = span_of(remainder, extents).first; least.is_static() && divisor.is_static()) {
    quotient.offset = least.value() / divisor.value() - (least.value() % divisor.value() < 0 ? 1 : 0);
  } else {
    quotient.offset = least.divided_by(divisor).value_or(0);
  }
  remainder.offset = offset - quotient.offset * divisor;
  if (!remainder.stays_below(divisor, extents)) return std::nullopt;
  return std::pair(std::move(quotient), std::move(remainder));
}

}  // namespace gkfuse
