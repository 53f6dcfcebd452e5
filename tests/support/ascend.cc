#include "tests/support/ascend.h"

#include "backends/backend.h"
#include "formats/files.h"
#include "ir/printer.h"
#include "ir/reference/comparison.h"
#include "plugin/pipeline.h"
#include "runtime/specialize.h"
#include "schedule/ascend/target.h"

namespace gkfuse::ascend {
namespace {

BoundedResults expected_of(const Graph& graph, const NamedTensors& inputs) {
  return interpret(specialize(reference_form(graph), bind_symbols(graph, shapes_of(graph, inputs))), inputs);
}

}  // namespace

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
  const Comparison found = compare(expected_of(graph, inputs), results);
  if (!found.ok())
    return testing::AssertionFailure() << found.mismatches << " differ; " << found.problem << '\n'
                                       << to_string(program.graph());
  if (program.simulate(inputs, 2) != results)
    return testing::AssertionFailure() << "the order of the pipes changes a result";
  return testing::AssertionSuccess();
}

testing::AssertionResult passes_on_templates(const Graph& graph, const NamedTensors& inputs) {
  const auto make_test = [&] { return SelfTest{inputs, expected_of(graph, inputs)}; };
  const TemporaryFolder folder;
  for (const auto& [path, content] : make_backend("ascend")->export_files(fused_for_npu(graph), "g", make_test))
    write_file(folder / path, content);
  const std::string command = fmt::format("'{0}' '{1}' > '{1}/log' 2>&1", GKFUSE_MAKE_TEST, folder.path().string());
  if (std::system(command.c_str()) == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << read_file(folder / "log").substr(0, 2000) << to_string(fused_for_npu(graph));
}

void expect_right_everywhere(const Graph& graph, const Bindings& sizes) {
  const NamedTensors inputs = inputs_for(specialize(reference_form(graph), sizes));
  EXPECT_TRUE(simulates_right(graph, inputs));
  EXPECT_TRUE(passes_on_templates(graph, inputs));
}

}  // namespace gkfuse::ascend
