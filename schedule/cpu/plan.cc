#include "schedule/cpu/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "schedule/cpu/cost.h"
#include "schedule/cpu/scratch.h"
#include "schedule/cpu/target.h"

namespace gkfuse {
namespace {

std::string numbered_symbol(size_t number) { return fmt::format("size{}", number); }

CpuPlan::Demand demand_of(Extent tasks, Extent scratch_bytes, const LoopSpace& space, double nanoseconds) {
  const Extent points = space.count(space.all_axes());
  return {std::move(tasks), std::move(scratch_bytes), points, nanoseconds / static_cast<double>(points.estimate())};
}

CpuPlan plan_of(std::vector<LoopNest> nests) {
  CpuPlan plan{.nests = std::move(nests)};
  plan.buffers = plan.nests[0].space.buffers;
  for (const LoopNest& nest : plan.nests) {
    plan.demands.push_back(demand_of(nest.schedule.task_count(nest.space), scratch_offsets(nest).back(), nest.space,
                                     nanoseconds_of(nest)));
  }
  return plan;
}

CpuPlan plan_of(const std::vector<Stages>& ways, const Machine& machine) {
  const StagedSchedule staged = or_refuse(schedule_stages(ways, machine));
  CpuPlan plan{.staged = staged, .buffers = staged.buffers};
  std::erase_if(plan.buffers, [](const Buffer& buffer) { return buffer.is_local; });
  plan.demands = {demand_of(staged.groups * staged.tasks_in_group(), staged.scratch_offsets().back(),
                            ways[0].stages[0].space, staged.nanoseconds)};
  return plan;
}

CpuPlan plan_of(const Graph& body, const Machine& machine) {
  const Fusion fusion = fusion_of_body(body, CpuTarget(machine).max_kernel_ops());
  const std::variant<LoopSpace, Reason> space = build_loop_space(fusion);
  auto nests = space.index() == 0 ? plan_nests({std::get<0>(space), machine}) : std::get<Reason>(space);
  if (nests.index() == 0) return plan_of(std::get<0>(std::move(nests)));
  const std::variant<std::vector<Stages>, Reason> ways = build_stages(fusion);
  return ways.index() == 0 ? plan_of(std::get<0>(ways), machine) : plan_of(or_refuse(std::move(nests)));
}

}  // namespace

Graph with_numbered_symbols(Graph body) {
  Bindings renaming;
  for (const std::string& symbol : body.symbols()) {
    renaming.emplace(symbol, Extent::symbol(numbered_symbol(renaming.size())));
  }
  if (!renaming.empty()) body.substitute(renaming);
  return body;
}

CpuPlan plan_cpu_kernel(const Graph& body, const Machine& machine) {
  CpuPlan plan = plan_of(with_numbered_symbols(body), machine);
  for (size_t i = body.symbols().size(); i > 0; --i) plan.symbols.push_back(numbered_symbol(plan.symbols.size()));
  return plan;
}

}  // namespace gkfuse
