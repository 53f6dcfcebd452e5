#include "schedule/ascend/target.h"

#include <algorithm>

#include "ir/errors.h"
#include "schedule/ascend/legalize.h"
#include "schedule/ascend/plan.h"

namespace gkfuse::ascend {
namespace {

std::variant<Estimate, Reason> estimate_of(const auto& make_plan) try {
  const std::variant<Plan, Reason> plan = make_plan();
  if (const Reason* reason = std::get_if<Reason>(&plan)) return *reason;
  return Estimate{std::get<Plan>(plan).pattern, std::get<Plan>(plan).cycles() / kCyclesPerSecond * 1e9};
} catch (const Unsupported&) {  // Each operator was admitted by itself, so it is their fusion that the NPU cannot do.
  return Reason::kBeyondTarget;
}

}  // namespace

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

std::variant<Estimate, Reason> AscendTarget::estimate(const LoopSpace& space) const {
  return estimate_of([&] { return plan_kernel(space); });
}

std::variant<Estimate, Reason> AscendTarget::estimate_stages(const std::vector<Stages>& ways) const {
  return estimate_of([&] { return plan_stages(ways); });
}

}  // namespace gkfuse::ascend
