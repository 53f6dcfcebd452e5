#include "fusion/kernel/loop_space.h"

#include "tests/support/testing.h"

namespace gkfuse {
namespace {

std::string loops(const Graph& graph) {
  const auto space = build_loop_space(Fusion::of_body(graph));
  return std::visit([](const auto& outcome) { return std::string(to_string(outcome)); }, space);
}

TEST(LoopSpace, MergesAxesThatTravelTogether) {
  TestGraph g;
  EXPECT_EQ(loops(g.with_outputs({g.in({2, 3, 4, 5}) + g.in({4, 5})})).substr(0, 11), "axes [6,20]");
}

TEST(LoopSpace, TurnsAHeadSplitIntoStrides) {
  TestGraph g;
  const Value x = g.in({256, 768});
  const Value biased = x + g.in({768});
  EXPECT_EQ(loops(g.with_outputs({transpose(reshape(biased, {2, 128, 12, 64}), {0, 2, 1, 3})})),
            "axes [2,12,128,64]\n"
            "t0: float32 = b0[98304*a0 + 64*a1 + 768*a2 + a3]\n"
            "t1: float32 = b1[64*a1 + a3]\n"
            "t2: float32 = Add(t0, t1)\n"
            "b2[98304*a0 + 8192*a1 + 64*a2 + a3] = t2\n");
}

TEST(LoopSpace, GivesEachUseItsOwnMap) {
  TestGraph g;
  const Value y = exp(g.in({4, 4}));
  EXPECT_THAT(loops(g.with_outputs({y + transpose(y, {1, 0})})),
              testing::AllOf(HasSubstr("b0[4*a0 + a1]"), HasSubstr("b0[a0 + 4*a1]")));
}

TEST(LoopSpace, ReadsASliceAtAnOffset) {
  TestGraph g;
  EXPECT_THAT(loops(g.with_outputs({crop(-g.in({9, 10}), {2, 3}, {4, 5})})), HasSubstr("b0[10*a0 + a1 + 23]"));
}

TEST(LoopSpace, DividesOnlyWhereShapesHaveNoCommonFactors) {
  TestGraph g;
  const Graph graph = g.with_outputs({transpose(reshape(transpose(g.in({10, 6}), {1, 0}), {4, 15}), {1, 0})});
  EXPECT_THAT(loops(graph), HasSubstr("FloorDiv"));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(LoopSpace, FactorsSymbolicExtents) {
  TestGraph g;
  const Extent batch = Extent::symbol("b");
  const Extent length = Extent::symbol("s");
  const Value x = reshape(g.in({batch * length, 8}), {batch, length, 8});
  EXPECT_THAT(loops(g.with_outputs({transpose(x, {1, 0, 2})})), HasSubstr("b0[8*a0 + 8*s*a1 + a2]"));
}

TEST(LoopSpace, RefusesToReadAReductionFromAnotherRow) {
  TestGraph g;
  const Value x = g.in({4, 4});
  const Value rows = sum(x, {1});
  EXPECT_EQ(loops(g.with_outputs({x * rows * transpose(rows, {1, 0})})), to_string(Reason::kReductionReadElsewhere));
}

}  // namespace
}  // namespace gkfuse
