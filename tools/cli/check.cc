#include "tools/cli/check.h"

#include <algorithm>

#include "plugin/pipeline.h"
#include "runtime/ports.h"
#include "runtime/specialize.h"

namespace gkfuse {
namespace {

Comparison check_each_kernel(const Workload& workload, CommonOptions common, ThreadPool& pool) {
  common.dump_passes.clear();  // The first run has written them.
  Execution execution = prepare(workload, common, pool);
  Comparison all;
  execution.watch([&](const SizedProgram& program, const CpuProgram::Launch& launch, std::span<void* const> ports,
                      const std::function<void()>& run) {
    const Graph body = specialize(launch.node->kernel->body, program.bindings());
    const BoundedResults reference = interpret(body, read_inputs(body, ports), workload.flushes_subnormals);
    run();
    Comparison one = compare(reference, read_results(body, ports));
    one.problem = fmt::format("in kernel {}, {}", launch.node->kernel->name, one.problem);
    all += one;
  });
  execution.run();
  return all;
}

}  // namespace

Check check(const Workload& workload, const CommonOptions& common, ThreadPool& pool, uint64_t seed) {
  const NamedTensors found = evaluate(workload, common, pool, seed);
  Check done{interpret(reference_form(workload.sized, common.fast_math), workload.inputs, workload.flushes_subnormals)};
  done.whole = compare(done.reference, found, workload.expected);
  if (!done.whole.ok() || done.whole.unchecked <= done.whole.elements / 10) return done;
  done.leaves_recording_open = std::ranges::any_of(
      workload.expected, [&](const auto& recorded) { return found.at(recorded.first) != recorded.second; });
  if (!common.uses_ascend() && !common.uses_interpreter()) done.by_kernel = check_each_kernel(workload, common, pool);
  return done;
}

}  // namespace gkfuse
