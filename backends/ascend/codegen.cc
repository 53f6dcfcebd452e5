#include "backends/ascend/codegen.h"

#include "backends/ascend/checker.h"
#include "backends/ascend/lower.h"
#include "backends/ascend/sync.h"
#include "ir/errors.h"
#include "schedule/ascend/plan.h"
#include "schedule/ascend/target.h"

namespace gkfuse::ascend {

Launch launch_of(Nest nest) {
  Launch launch = synchronized(lower(std::move(nest)));
  if (const std::optional<std::string> fault = find_fault(launch))
    throw std::logic_error("the checker found: " + *fault);
  return launch;
}

Code generate(const Graph& body) {
  Plan plan =
      or_refuse(plan_kernel(or_refuse(build_loop_space(fusion_of_body(body, AscendTarget().max_kernel_ops())))));
  Code code{std::move(plan.buffers), {}};
  for (Nest& nest : plan.nests) code.launches.push_back(launch_of(std::move(nest)));
  return code;
}

}  // namespace gkfuse::ascend
