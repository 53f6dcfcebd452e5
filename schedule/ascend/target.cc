#include "schedule/ascend/target.h"

#include <algorithm>

#include "ir/errors.h"
#include "schedule/ascend/cost.h"
#include "schedule/ascend/legalize.h"
#include "schedule/ascend/plan.h"

namespace gkfuse::ascend {

std::optional<Graph> AscendTarget::legalize(const Graph& basic) const { return ascend::legalize(basic); }

void AscendTarget::admit(const Graph& basic) const {
  for (NodeId id = 0; id < basic.nodes().size(); ++id) {
    const Node& node = basic.nodes()[id];
    if (!node.op->basic || node.is(Op::kConstant) || basic.type(node.result()).stored_count() == 0) continue;
    in_context(to_string(node.source), [&] {
      or_refuse(plan_kernel(or_refuse(build_loop_space({basic, {id}, {node.result()}}))));
    });
  }
}

std::variant<Estimate, Reason> AscendTarget::estimate(const LoopSpace& space) const try {
  const std::variant<Plan, Reason> plan = plan_kernel(space);
  if (const Reason* reason = std::get_if<Reason>(&plan)) return *reason;
  double cycles = 0;
  for (const Nest& nest : std::get<Plan>(plan).nests) cycles += estimated_cycles(nest);
  return Estimate{std::get<Plan>(plan).pattern, cycles / kCyclesPerSecond * 1e9};
} catch (const Unsupported&) {  // Each operator was admitted by itself, so it is their fusion that the NPU cannot do.
  return Reason::kBeyondTarget;
}

}  // namespace gkfuse::ascend
