#include "tests/support/ascend.h"

#include "ir/printer.h"
#include "ir/reference/comparison.h"
#include "plugin/pipeline.h"
#include "schedule/ascend/target.h"

namespace gkfuse::ascend {

Graph fused_for_npu(const Graph& graph) { return optimize(graph, AscendTarget()); }

std::vector<Launch> launches_of(const Graph& graph) {
  const NpuProgram program(fused_for_npu(graph));
  std::vector<Launch> launches;
  for (const NpuProgram::Call& call : program.calls())
    launches.insert(launches.end(), call.code.launches.begin(), call.code.launches.end());
  return launches;
}

testing::AssertionResult simulates_right(const Graph& graph, const NamedTensors& inputs) {
  const NpuProgram program(fused_for_npu(graph));
  const NamedTensors results = program.simulate(inputs, 1);
  const Comparison found = compare(interpret(reference_form(graph), inputs), results);
  if (!found.ok())
    return testing::AssertionFailure() << found.mismatches << " differ; " << found.problem << '\n'
                                       << to_string(program.graph());
  if (program.simulate(inputs, 2) != results)
    return testing::AssertionFailure() << "the order of the pipes changes a result";
  return testing::AssertionSuccess();
}

}  // namespace gkfuse::ascend
