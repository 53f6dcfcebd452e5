#include "tools/cli/check.h"

#include <algorithm>

#include "plugin/pipeline.h"
#include "runtime/ports.h"
#include "runtime/progress.h"
#include "runtime/specialize.h"

namespace gkfuse {
namespace {

/// Empty if the target does not show its kernels.
std::optional<Comparison> check_each_kernel(const Workload& workload, CommonOptions common, ThreadPool& pool) {
  common.dump_passes.clear();  // The first run has written them.
  std::optional<Comparison> all;
  const auto judge = [&](const Graph& body, const NamedTensors& inputs, const NamedTensors& results) {
    Comparison one = compare(interpret(body, inputs, workload.flushes_subnormals), results);
    one.problem = fmt::format("in kernel {}, {}", body.name, one.problem);
    (all ? *all : all.emplace()) += one;
  };
  evaluate(workload, common, {.workers = pool, .on_kernel = judge});
  return all;
}

}  // namespace

Check check(const Workload& workload, const CommonOptions& common, ThreadPool& pool, uint64_t seed) {
  const NamedTensors found = evaluate(workload, common, {.workers = pool, .seed = seed});
  const Progress progress("gkfuse is checking against the interpreter");
  Check done{interpret(reference_for(workload, common), workload.inputs, workload.flushes_subnormals)};
  done.whole = compare(done.reference, found, workload.expected);
  if (!done.whole.ok() || done.whole.unchecked <= done.whole.elements / 10) return done;
  done.leaves_recording_open = std::ranges::any_of(
      workload.expected, [&](const auto& recorded) { return found.at(recorded.first) != recorded.second; });
  if (!common.uses_interpreter()) done.by_kernel = check_each_kernel(workload, common, pool);
  return done;
}

}  // namespace gkfuse
