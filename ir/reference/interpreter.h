// The reference: slow, plain, and independent of fusion and code generation.
#pragma once

#include <map>
#include <string>

#include "ir/graph.h"
#include "ir/reference/bounded.h"

namespace gkfuse {

using BoundedResults = std::map<std::string, Bounded>;

/// Evaluates an expanded graph of static shapes, and gives `graph.results()` by name. It changes no input, though a
/// result may share an input's memory. Throws Unsupported for an operator that is not basic. With `may_flush`, the
/// bounds also allow for a processor that takes subnormals as zero.
BoundedResults interpret(const Graph& graph, const NamedTensors& inputs, bool may_flush = false);

}  // namespace gkfuse
