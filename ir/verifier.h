// The invariants that every graph keeps, from its import through each pass.
#pragma once

#include "ir/graph.h"

namespace gkfuse {

/// Checks that operands come before their users, that types follow the operators' rules, that port names are unique
/// and that each update in place replaces the latest version of an input. Throws BadInput, naming the operator.
void verify(const Graph& graph);

}  // namespace gkfuse
