#include "backends/ascend/forecast.h"

#include "schedule/ascend/cost.h"
#include "tests/support/ascend.h"

namespace gkfuse::ascend {
namespace {

KernelForecast forecast_of(const Graph& graph) { return total_of(forecast(NpuProgram(fused_for_npu(graph)))); }

Graph square_product(int64_t side) {
  TestGraph g;
  const Value a = g.in({side, side}, kFloat16);
  return g.with_outputs(g.op("MatMul", {a, g.in({side, side}, kFloat16)}));
}

TEST(AscendForecast, PredictsTheProductThatHuaweiMeasured) {
  constexpr double kPublishedSeconds = 1.506e-3;
  EXPECT_NEAR(forecast_of(square_product(6144)).cycles / kCyclesPerSecond, kPublishedSeconds, 0.25 * kPublishedSeconds);
}

TEST(AscendForecast, LargeKernelsComeNearTheRooflineAndNeverPassIt) {
  std::vector<Graph> graphs = {square_product(4096)};
  for (const int kind : {0, 1, 2, 3, 4}) {
    TestGraph g;
    const Value x = g.in({16384, 1024});
    const Values choices = {x * g.in({1024}) + 1, sum(x, {0}), sum(x, {0, 1}), transpose(x, {1, 0}),
                            g.op("Softmax", {x})[0]};
    graphs.push_back(g.with_outputs({choices[kind]}));
  }
  for (const Graph& graph : graphs) {
    const KernelForecast total = forecast_of(graph);
    EXPECT_THAT(total.roofline_cycles / total.cycles, testing::AllOf(testing::Ge(0.7), testing::Le(1)));
    double estimate = 0;
    for (const Launch& launch : launches_of(graph))
      estimate += kLaunchCycles + estimated_cycles(launch.routines[0].nest, sizing_of(launch.routines[0]));
    EXPECT_NEAR(estimate, total.cycles, 0.2 * total.cycles);
  }
}

}  // namespace
}  // namespace gkfuse::ascend
