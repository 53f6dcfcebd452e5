#include "backends/ascend/codegen.h"

#include <algorithm>

#include "schedule/ascend/plan.h"
#include "schedule/ascend/target.h"

namespace gkfuse::ascend {
namespace {

Plan plan_of(const Fusion& fusion) {
  const std::variant<LoopSpace, Reason> space = build_loop_space(fusion);
  std::variant<Plan, Reason> plan = space.index() == 0 ? plan_kernel(std::get<0>(space)) : std::get<Reason>(space);
  if (plan.index() == 0) return std::get<Plan>(std::move(plan));
  const std::variant<std::vector<Stages>, Reason> ways = build_stages(fusion);
  return or_refuse(ways.index() == 0 ? plan_stages(std::get<0>(ways)) : std::move(plan));
}

}  // namespace

Code generate(const Graph& body) {
  Plan plan = plan_of(fusion_of_body(body, AscendTarget().max_kernel_ops()));
  Code code{std::move(plan.buffers), {}};
  code.checks_indices = std::ranges::any_of(body.nodes(), [](const Node& node) { return node.is(Op::kCheckedIndex); });
  if (code.checks_indices) code.buffers.push_back({DType::kInt32, 1});
  for (Team& team : plan.launches) {
    for (Nest& nest : team.nests) {
      if (code.checks_indices) nest.status = code.buffers.size() - 1;
    }
    code.launches.push_back(launch_of(std::move(team)));
  }
  return code;
}

}  // namespace gkfuse::ascend
