#include "fusion/launches.h"

#include "tests/support/testing.h"

namespace gkfuse {
namespace {

TEST(Launches, AnOptimizersSmallWeightsShareOne) {
  TestGraph g;
  const Value rate = g.in({1});
  for (const int64_t size : {3, 64, 64, 700, 3000000}) {
    const Value weight = g.in({size});
    g.assign(weight, weight - rate * g.in({size}));
  }
  const Graph graph = g.with_outputs({sum(g.in({9, 11}), {0})});
  EXPECT_THAT(patterns(graph), ElementsAre("independent", "elementwise"));
  EXPECT_EQ(pieces_of(*fused(graph).nodes()[0].kernel).size(), 5);
}

TEST(Launches, AnUpdateWaitsForTheKernelsThatReadItsTarget) {
  TestGraph g;
  const Value step = g.in({1});
  const Values results = {g.in({5}) * step, g.in({7}) * step, sum(g.in({3, 50}) * step, {0})};
  g.assign(step, g.in({1}));
  const Graph graph = g.with_outputs(results);
  EXPECT_THAT(patterns(graph), ElementsAre("independent", "elementwise"));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Recompute, ACheapProducerIsRepeatedInEachKernelThatReadsIt) {
  TestGraph g;
  const Value wide = cast(g.in({300, 400}, kInt8), kFloat64) * 3;
  const Graph graph = g.with_outputs({wide - sum(wide, {1}), wide - sum(wide, {0}) - sum(wide, {0, 1})});
  for (const Cut& cut : fused(graph).cuts) EXPECT_NE(fused(graph).type(cut.value), wide.type());
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Recompute, NothingIsRepeatedFromAnInputThatIsUpdated) {
  TestGraph g;
  const Value x = g.in({300, 400}, kInt8);
  const Value wide = cast(x, kFloat64) * 3;
  g.assign(x, x + 1);
  EXPECT_TRUE(matches_interpreter(g.with_outputs({wide - sum(wide, {1}), wide - sum(wide, {0}) - sum(wide, {0, 1})})));
}

}  // namespace
}  // namespace gkfuse
