// Where a mask hides keys, attention's weights end in zeros. Those terms add nothing to the product with the values,
// unless they meet a NaN or an infinity.
#pragma once

#include "schedule/halide/register_tile.h"

namespace gkfuse {

/// Notes whether so many vectors of the type `panel` are all finite.
void note_finiteness(Scope& scope, const std::string& values, Halide::Type panel, const Extent& count);

/// How much of the rows' `length` is left without the end along which all are zero. It is all of it, unless the values
/// were noted to be finite.
Expr without_trailing_zeros(Scope& scope, const Place& weights, const Extent& pitch, const Expr& rows,
                            const Extent& length, Halide::Type panel);

}  // namespace gkfuse
