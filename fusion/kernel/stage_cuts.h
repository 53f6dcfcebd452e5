// Decides which operators make up each stage of a kernel.
#pragma once

#include <variant>
#include <vector>

#include "fusion/kernel/fusion.h"
#include "fusion/kernel/reason.h"

namespace gkfuse {

/// The stages in an order in which they can run. Each product is one, with whatever only prepares its operands. A cheap
/// node that several stages need is in each of them.
std::variant<std::vector<Fusion>, Reason> cut_at_products(const Fusion& fusion);

}  // namespace gkfuse
