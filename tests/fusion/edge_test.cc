#include "fusion/passes/edge.h"

#include "tests/support/testing.h"

namespace gkfuse {
namespace {

/// `weight += x`, and a copy of the new weight.
Graph snapshot_after_update() {
  TestGraph g;
  const Value updated = g.op("AssignAdd", {g.in({3}), g.in({3})})[0];
  return g.with_outputs(g.op("Identity", {updated}));
}

TEST(Edge, ACopyOfAnUpdatedInputHasMemoryOfItsOwnAfterFusion) {
  const Edge edge(fused(snapshot_after_update()));
  EXPECT_THAT(edge.is_updated, testing::ElementsAre(true, false));
  EXPECT_THAT(edge.left_in, testing::ElementsAre(std::nullopt));
}

TEST(Edge, RefusesACopyThatHasBecomeTheInput) {
  TestGraph g;
  const Graph folded = g.with_outputs(g.op("AssignAdd", {g.in({3}), g.in({3})}));
  EXPECT_THROW(verify_edge(Edge(snapshot_after_update()), fused(folded)), std::logic_error);
}

TEST(Edge, RefusesAnUpdateThatIsLost) {
  TestGraph g;
  const Graph pure = g.with_outputs(g.op("Add", {g.in({3}), g.in({3})}));
  EXPECT_THROW(verify_edge(Edge(snapshot_after_update()), fused(pure)), std::logic_error);
}

TEST(Edge, RefusesTwoOutputsThatOnlyOneKernelWrites) {
  TestGraph g;
  const Value twice = g.in({3}) * 2;
  const Graph repeated = g.with_outputs({twice, twice});
  EXPECT_THROW(verify_edge(Edge(repeated), repeated), std::logic_error);
  EXPECT_NO_THROW(verify_edge(Edge(repeated), fused(repeated)));
}

}  // namespace
}  // namespace gkfuse
