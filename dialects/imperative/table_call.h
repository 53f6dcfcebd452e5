// An operator of gkfuse's own table as a statement.
#pragma once

#include <memory>
#include <vector>

#include "dialects/imperative/graph.h"

namespace gkfuse {

/// As `Builder::emit`, for complete attributes, in which the shape of a Reshape or a BroadcastTo may hold -1. A
/// composite rounds its results to `rounded` where it is free to.
Values emit_rounded(Builder& builder, const OpDef& op, const Values& operands, Attributes attrs,
                    const std::vector<DType>& rounded);

/// The shapes in `attrs` may also hold the graph's names and references. Throws BadInput.
Statement table_call(const ImperativeGraph& graph, Source source, const std::shared_ptr<const OpDef>& op,
                     std::vector<ValueId> operands, const Attributes& attrs, std::vector<DType> rounded = {});

}  // namespace gkfuse
