// Moves a tensor between its logical form, its permuted pieces and its stored form; see ir/blocking.h.
#pragma once

#include "ir/blocking.h"
#include "ir/builder.h"

namespace gkfuse {

/// The padding is zero.
Value logical_to_pieces(Value x, const Blocking& blocking);
Value pieces_to_logical(Value pieces, const Blocking& blocking, const Shape& shape);

Value stored_to_pieces(Value x);
Value pieces_to_stored(Value pieces, const TensorType& type);

/// Both in basic operators.
Value unblock(Value x);
Value block(Value x, Layout layout);

}  // namespace gkfuse
