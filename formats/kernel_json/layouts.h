// Kernel JSON gives stored shapes. This finds the logical ones behind them, from whatever else the file says.
#pragma once

#include "formats/kernel_json/description.h"
#include "ir/builder.h"

namespace gkfuse {

/// The blocked layout that the tensor is said to have, if its shape is one that the layout stores. Other formats, such
/// as NHWC, are labels.
Layout layout_of(const TensorDescription& tensor);

/// Without `ori_shape`, the blocks are taken to be whole.
TensorType type_with(const TensorDescription& tensor, Shape stored);

/// `shape` with the axes that `layout` needs, such as [1, C, 1, 1] for a vector of channels.
Shape with_rank_for(Layout layout, Shape shape);

/// Fills in the formats and the logical shapes that the operator's attributes and results give away.
void reveal_layouts(OpDescription& op);

/// Whether an elementwise operator's operands line up only as they are stored.
bool broadcasts_stored_shapes(const OpDescription& op);

/// An operand that is only known as whole blocks takes the padding of another that is stored alike. `is_stated` says
/// for each whether the file gives its logical shape.
void share_padding(Values& operands, const std::vector<bool>& is_stated);

}  // namespace gkfuse
