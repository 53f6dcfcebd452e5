// What all reductions and scans share.
#pragma once

#include <vector>

#include "ir/operator.h"

namespace gkfuse {

namespace attr {
/// A scan leaves each element out of its own result, or runs from the end of its axis.
inline constexpr Attr<bool> kExclusive{"exclusive"};
inline constexpr Attr<bool> kReverse{"reverse"};
}  // namespace attr

/// The attributes `axis`, `keep_dims` and `skip_mode`.
std::vector<AttrDef> reduction_attrs();

/// For each axis of the operand, whether it is reduced. An empty `axis` means all, or none under `skip_mode`.
std::vector<bool> reduced_axes(const Attributes& attrs, size_t rank);
/// The same as a list, in ascending order.
Ints reduced_axis_list(const Attributes& attrs, size_t rank);

/// `shape`, with 1 on each axis that is kept.
Shape reduced_shape(const Attributes& attrs, Shape shape);

/// The type of a place among so many.
DType place_type(const Extent& count);

/// The elementwise operator that a reduction or a scan repeats.
Op combiner_of(Op reduction);

/// The result of combining no elements.
Scalar identity_of(Op combiner, DType dtype);
/// What a reduction makes of no elements.
Scalar empty_result(Op reduction, DType dtype);

}  // namespace gkfuse
