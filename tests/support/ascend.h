// Runs graphs on the Ascend simulator in tests.
#pragma once

#include "backends/ascend/program.h"
#include "tests/support/testing.h"

namespace gkfuse::ascend {

Graph fused_for_npu(const Graph& graph);
std::vector<Launch> launches_of(const Graph& graph);
/// On a chip with the most cores.
inline Sizing sizing_of(const Routine& routine) { return {routine.nest, {}, routine.nest.cores_in(kMostGroups)}; }

/// Within the interpreter's bounds, and with the same bits under two orders of the pipes.
testing::AssertionResult simulates_right(const Graph& graph, const NamedTensors& inputs);
inline testing::AssertionResult simulates_right(const Graph& graph) {
  return simulates_right(graph, inputs_for(graph));
}

/// Exports the graph, compiles that with Huawei's device templates, and runs its self-test on the stand-ins.
testing::AssertionResult passes_on_templates(const Graph& graph, const NamedTensors& inputs);
inline testing::AssertionResult passes_on_templates(const Graph& graph) {
  return passes_on_templates(graph, inputs_for(graph));
}

/// On the simulator, and on Huawei's templates, with these numbers for its symbols.
void expect_right_everywhere(const Graph& graph, const Bindings& sizes = {});

}  // namespace gkfuse::ascend
