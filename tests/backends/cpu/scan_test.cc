#include "ir/reduction.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

TEST(Scan, RunsForwardsOrBackwardsWithOrWithoutTheElementItself) {
  const auto sums = [](bool is_exclusive, bool is_reversed) {
    TestGraph g;
    return g.run(
        g.op("CumSum", {g.given({4}, {1, 2, 3, 4})}, {attr::kExclusive(is_exclusive), attr::kReverse(is_reversed)}))[0];
  };
  EXPECT_THAT(sums(false, false), ElementsAre(1, 3, 6, 10));
  EXPECT_THAT(sums(true, false), ElementsAre(0, 1, 3, 6));
  EXPECT_THAT(sums(false, true), ElementsAre(10, 9, 7, 4));
  EXPECT_THAT(sums(true, true), ElementsAre(9, 7, 4, 0));
}

TEST(Scan, TakesItsProducersAndConsumersAlongEveryAxis) {
  for (const Shape& shape : {Shape{5, 70, 33}, Shape{Extent::symbol("a"), 3, Extent::symbol("b")}}) {
    for (const int64_t axis : {0, 1, 2}) {
      TestGraph g;
      const Value x = g.in(shape);
      const Graph graph = g.with_outputs({g.op("CumSum", {x * x}, {attr::kAxis(axis)})[0] - x});
      EXPECT_THAT(patterns(graph), ElementsAre("scan"));
      EXPECT_TRUE(matches_interpreter(graph));
    }
  }
}

TEST(Scan, TakesEveryKindOfNumber) {
  for (const DType dtype : {kInt8, kUInt16, kInt64, kFloat16, kFloat64}) {
    TestGraph g;
    const Value x = g.in({19, 6}, dtype);
    EXPECT_TRUE(
        matches_interpreter(g.with_outputs({g.op("CumSum", {x})[0], g.op("CumProd", {x}, {attr::kAxis(1)})[0]})));
  }
}

TEST(Scan, ItsErrorDoesNotGrowWithTheLength) {
  TestGraph g;
  EXPECT_NEAR(g.run(g.op("CumSum", {g.given({1'000'000}, {0.1})}))[0].back(), 100'000, 0.01);
}

}  // namespace
}  // namespace gkfuse
