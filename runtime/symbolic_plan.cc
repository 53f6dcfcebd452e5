#include "runtime/symbolic_plan.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/memory.h"
#include "runtime/memory_plan.h"

namespace gkfuse {

SymbolicPlan plan_symbolic_memory(const std::vector<Temporary>& temporaries) {
  std::vector<Lifetime> fixed;
  fixed.reserve(temporaries.size());
  for (const auto& [first, last, bytes] : temporaries)
    fixed.push_back({first, last, bytes.is_static() ? bytes.value() : 0});
  const MemoryPlan numbers = plan_memory(fixed);
  SymbolicPlan plan{.bytes = numbers.bytes};
  std::vector<std::pair<Temporary, Extent>> slots;
  for (const Temporary& temporary : temporaries) {
    Extent& offset = plan.offsets.emplace_back(numbers.offsets[plan.offsets.size()]);
    if (temporary.bytes.is_static()) continue;
    auto slot = std::ranges::find_if(slots, [&](const auto& some) {
      return some.first.bytes == temporary.bytes && some.first.last < temporary.first;
    });
    if (slot == slots.end()) {
      slot = slots.emplace(slot, temporary, plan.bytes);
      plan.bytes = plan.bytes + ceil_div(temporary.bytes, kCacheLineBytes) * kCacheLineBytes;
    }
    slot->first = temporary;
    offset = slot->second;
  }
  return plan;
}

std::vector<Extent> positive_extents(const Graph& fused) {
  std::vector<Extent> found;
  const auto add = [&](const Extent& extent) {
    if (!extent.is_static() && std::ranges::count(found, extent) == 0) found.push_back(extent);
  };
  const Graph basic = inline_kernels(fused);
  for (ValueId value = 0; value < basic.value_count(); ++value) std::ranges::for_each(basic.type(value).shape, add);
  for (const Node& node : basic.nodes()) {
    const Shape& shape = basic.type(node.result()).shape;
    for (size_t axis = 0; node.is(Op::kSlice) && axis < shape.size(); ++axis) {
      const Extent first = node.attrs[attr::kBegin][axis];
      for (const Extent& index : {first, first + (shape[axis] - 1) * node.attrs[attr::kStrides][axis]}) {
        add(index + 1);
        add(basic.type(node.operands[0]).shape[axis] - index);
      }
    }
  }
  return found;
}

}  // namespace gkfuse
