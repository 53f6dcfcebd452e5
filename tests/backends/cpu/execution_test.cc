#include "backends/cpu/execution.h"

#include <immintrin.h>

#include <numeric>

#include "ir/reference/comparison.h"
#include "plugin/pipeline.h"
#include "runtime/thread_pool.h"
#include "schedule/cpu/target.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

TEST(Execution, GivesTheSameBitsAtEveryThreadCount) {
  TestGraph g;
  const Value x = g.in({700, 333});
  const Value product = g.op("MatMul", {x, g.in({333, 130})})[0];
  const Value segments = g.op("UnsortedSegmentSum", {x, g.in({700}, kInt32)}, {attr::kNumSegments(9)})[0];
  const Graph graph = g.with_outputs({sum(x, {0}), sum(x, {1}), sum(exp(x), {0, 1}), product, segments});
  const NamedTensors inputs = inputs_for(graph);
  const NamedTensors alone = run_fused(graph, inputs, 1);
  for (const int threads : {2, 3, 7}) EXPECT_TRUE(run_fused(graph, inputs, threads) == alone) << threads;
}

TEST(Execution, UpdatesEachElementOnceWhateverTheTail) {
  for (const int64_t size : {1, 7, 20, 33, 4099}) {
    TestGraph g;
    const Value x = g.in({size});
    g.assign(x, x + 1);
    const NamedTensors results = run_fused(g.with_outputs({}), {{"x0", tensor(kFloat32, {size}, {1})}});
    EXPECT_THAT(numbers_of(results.at("x0")), testing::Each(2));
  }
}

TEST(Execution, SwapsTwoInputsInPlace) {
  TestGraph g;
  const Value a = g.in({3});
  const Value b = g.in({3});
  g.assign(a, b);
  g.assign(b, a);
  const NamedTensors results =
      run_fused(g.with_outputs({a}), {{"x0", tensor(kFloat32, {3}, {1})}, {"x1", tensor(kFloat32, {3}, {2})}});
  EXPECT_THAT(numbers_of(results.at("x0")), testing::Each(2));
  EXPECT_THAT(numbers_of(results.at("x1")), testing::Each(1));
  EXPECT_THAT(numbers_of(results.at("y0")), testing::Each(1));
}

TEST(Execution, UpdatesAScalarOnlyAfterEveryTaskHasReadIt) {
  TestGraph g;
  const Value step = g.in({1});
  const Value weights = g.in({100000});
  g.assign(weights, weights * (step + 1));
  g.assign(step, step + 1);
  EXPECT_TRUE(matches_interpreter(g.with_outputs({})));
}

TEST(Execution, KeepsSubnormalsAndRestoresTheCallersMode) {
  TestGraph g;
  const Graph graph = g.with_outputs({g.in({100000}) * 0.25});
  const NamedTensors inputs = {{"x0", tensor(kFloat32, {100000}, {0x1p-126})}};
  const auto program = compiled(fused(graph));
  const unsigned usual = _mm_getcsr();
  _mm_setcsr(usual | _MM_FLUSH_ZERO_ON);
  ThreadPool pool(2);
  Execution execution(program, inputs, pool);
  execution.run();
  const unsigned after = _mm_getcsr();
  _mm_setcsr(usual);
  EXPECT_NE(after & _MM_FLUSH_ZERO_ON, 0);
  EXPECT_THAT(numbers_of(execution.results().at("y0")), testing::Each(0x1p-128));
}

TEST(CpuProgram, ReusesTheMemoryOfDeadIntermediates) {
  TestGraph g;
  Value x = g.in({1000});
  for (int i = 0; i < 6; ++i) x = x * 3;
  const SizedProgram program(
      compiled(optimize(g.with_outputs({x}), CpuTarget(kPlainMachine), {.disabled_passes = {"cluster"}})), {});
  EXPECT_EQ(program.launches().size(), 6);
  EXPECT_EQ(program.arena().bytes, 2 * 4032);
}

TEST(CpuProgram, KeepsNoFullSizeTemporaryInAFusedKernel) {
  TestGraph g;
  const Value x = g.in({4096, 768});
  const Value row = g.in({4096, 1});
  const Values grads = g.op("LayerNormGrad", {x, g.in({4096, 768}), row, row, g.in({768})});
  const SizedProgram program(compiled(fused(g.with_outputs(grads))), {});
  EXPECT_LT(program.arena().bytes + program.scratch_bytes(), x.type().bytes().value() / 30);
}

TEST(CpuProgram, InterpretsAKernelThatCannotBeScheduledOnlyIfAllowed) {
  TestGraph inner;
  const Value x = inner.in({5, 7});
  const Graph body = inner.with_outputs({x - sum(x, {0}) - sum(x, {1})});
  Graph graph;
  Node node{.op = kernel_definition().shared(), .operands = {graph.add_input("x0", x.type())}};
  node.kernel = std::make_shared<Kernel>(Kernel{"edited", "cpu", "reduce", 0, body});
  graph.add_output("y0", graph.add_node(node, {x.type()}).result());

  EXPECT_THAT([&] { compiled(graph); }, throws<Unsupported>("kernel edited: it is not one kernel"));
  const auto program = compiled(graph, true);
  const NamedTensors inputs = inputs_for(graph);
  ThreadPool pool(1);
  Execution execution(program, inputs, pool);
  execution.run();
  EXPECT_TRUE(compare(interpret(body, inputs), execution.results()).ok());
}

TEST(MemoryPlan, NeverOverlapsBuffersThatLiveTogether) {
  std::vector<Lifetime> lifetimes;
  for (size_t i = 0; i < 300; ++i) lifetimes.push_back({i / 2, i / 2 + i * 7 % 5, static_cast<int64_t>(i * 37 % 500)});
  const MemoryPlan plan = plan_memory(lifetimes);
  for (size_t a = 0; a < lifetimes.size(); ++a) {
    for (size_t b = a + 1; b < lifetimes.size() && lifetimes[b].first <= lifetimes[a].last; ++b) {
      EXPECT_TRUE(plan.offsets[a] + lifetimes[a].bytes <= plan.offsets[b] ||
                  plan.offsets[b] + lifetimes[b].bytes <= plan.offsets[a]);
    }
  }
  EXPECT_LT(plan.bytes, 16 * 512);
}

TEST(ThreadPool, RunsEachTaskOnce) {
  ThreadPool pool(3);
  for (int32_t tasks = 1; tasks < 500; ++tasks) {
    std::vector<std::atomic<int>> runs(tasks);
    pool.run(tasks, [&](int, int32_t first, int32_t count) {
      for (int32_t task = first; task < first + count; ++task) ++runs[task];
    });
    ASSERT_EQ(std::count(runs.begin(), runs.end(), 1), tasks);
  }
}

}  // namespace
}  // namespace gkfuse
