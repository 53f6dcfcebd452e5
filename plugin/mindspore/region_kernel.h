// A region as one of MindSpore's CPU kernels.
#pragma once

#include <memory>

#include "anf.h"

namespace gkfuse::adapter {

using RegionPtr = std::shared_ptr<const gkfuse_region>;

/// A new operator, whose CPU kernel runs the region. Its inputs are the region's. Its outputs are the region's, and
/// then the inputs that it updates. A `Custom` node could not update in place.
/// `arguments` are the places of the inputs that come from the graph's caller.
mindspore::PrimitivePtr register_operator(const RegionPtr& region, std::vector<size_t> arguments);

}  // namespace gkfuse::adapter
