// The attributes, marks and literals of kernel JSON, with the types that the operator table gives them.
#pragma once

#include "formats/kernel_json/description.h"
#include "ir/marks.h"
#include "ir/operator.h"

namespace gkfuse {

/// Turns the literal operands that stand for attributes, as version 2 of kernel JSON has them, into attributes.
void absorb_attribute_operands(const OpDef& def, OpDescription& op);

/// Throws BadInput for an attribute that is a slip or contradicts the declared result, and Unsupported for one that
/// MindSpore would act on and `def` lacks.
void check_attributes(const OpDef& def, const OpDescription& op, UnknownNames& unknown);

/// The attributes of `def` that `op` gives, in any spelling. Throws BadInput.
Attributes decode_attributes(const OpDef& def, const OpDescription& op);

Marks decode_marks(const OpDescription& op);

/// The data of a literal: one element of rank 0 if that is all that the file gives, else the whole tensor.
Tensor decode_literal(const TensorDescription& literal);

}  // namespace gkfuse
