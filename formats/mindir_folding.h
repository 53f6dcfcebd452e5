// Works out, while MindIR is read, what its graph computes on values that are no tensors.
#pragma once

#include <optional>

#include "formats/mindir_calls.h"

namespace gkfuse::mindir {

/// The result of arithmetic on scalars, tuples and shapes. Empty for other operators, and for scalars that only a run
/// would know.
std::optional<Item> fold(const Call& call, const OpDef& op, Builder& builder, std::optional<DType> result);

}  // namespace gkfuse::mindir
