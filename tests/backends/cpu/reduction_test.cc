#include "tests/support/testing.h"

namespace gkfuse {
namespace {

TEST(Reduction, MatchesTheInterpreterOverEverySetOfAxes) {
  for (const Shape& shape : {Shape{3, 5, 7}, Shape{130, 3, 49}, Shape{2, 70, 2100}}) {
    for (const Ints& axes : {Ints{0}, Ints{1}, Ints{2}, Ints{0, 1}, Ints{0, 2}, Ints{1, 2}, Ints{0, 1, 2}}) {
      TestGraph g;
      const Value x = g.in(shape);
      EXPECT_TRUE(matches_interpreter(g.with_outputs({sum(x, axes), reduce(Op::kReduceMax, x, axes)})));
    }
  }
}

TEST(Reduction, CarriesSeveralValuesThroughOnePass) {
  for (const Shape& shape : {Shape{3, 5, 7}, Shape{2, 70, 2100}}) {
    for (const Ints& axes : {Ints{0}, Ints{1}, Ints{2}, Ints{0, 2}, Ints{0, 1, 2}}) {
      TestGraph g;
      const Value x = unary(Op::kRound, g.in(shape));  // With many ties.
      const Graph graph = g.with_outputs({reduce(Op::kReduceArgMax, x, axes), reduce(Op::kReduceVariance, x, axes)});
      EXPECT_THAT(patterns(graph), ElementsAre("reduce"));
      EXPECT_TRUE(matches_interpreter(graph));
    }
  }
}

TEST(Reduction, FindsTheFirstNaNOrElseTheFirstExtreme) {
  TestGraph g;
  const Value x = g.given(
      {5, 4}, {1, 7, 7, -2, kInf, kNaN, 3, kNaN, -0.0, 0, -0.0, 0, -kInf, -kInf, -kInf, -kInf, kInf, kInf, kInf, kInf});
  EXPECT_THAT(g.run({reduce(Op::kReduceArgMax, x, {1}), reduce(Op::kReduceArgMin, x, {1})}),
              ElementsAre(Numbers{1, 1, 0, 0, 0}, Numbers{3, 1, 0, 0, 0}));
}

TEST(Reduction, FindsAPlaceInEveryTypeAndThroughATranspose) {
  for (const DType dtype : {kBool, kInt8, kUInt64, kFloat16, kFloat64}) {
    TestGraph g;
    const Value x = transpose(g.in({130, 9, 33}, dtype), {2, 1, 0});
    EXPECT_TRUE(
        matches_interpreter(g.with_outputs({reduce(Op::kReduceArgMin, x, {0, 2}), reduce(Op::kReduceArgMax, x, {1})})));
  }
}

TEST(Reduction, IsLeftOutWhereNothingDependsOnItsValue) {
  TestGraph g;
  const Value x = g.in({30, 12, 50});
  const Value greatest = reduce(Op::kReduceMax, x - reduce(Op::kReduceMax, x, {2}), {0, 2});
  EXPECT_TRUE(matches_interpreter(g.with_outputs(
      {g.emit(Op::kCumProd, {greatest}, {{"exclusive", true}}), reduce(Op::kReduceArgMax, greatest, {0})})));
}

TEST(Reduction, VarianceSurvivesALargeMean) {
  TestGraph g;
  EXPECT_THAT(g.run({reduce(Op::kReduceVariance, g.given({1 << 20}, {9999.5, 10000.5}), {0})})[0], is_near({0.25}));
}

TEST(Reduction, MatchesTheInterpreterInEveryType) {
  for (const DType dtype : {kInt8, kUInt8, kInt32, kUInt64, kFloat16, kBFloat16, kFloat64}) {
    TestGraph g;
    const Value x = g.in({75, 18}, dtype);
    Values results;
    for (const Op op : {Op::kReduceSum, Op::kReduceMin, Op::kReduceMax, Op::kReduceProd})
      results.push_back(reduce(op, x, {1}));
    for (const Op op : {Op::kReduceAll, Op::kReduceAny})
      results.insert(results.end(), {reduce(op, x > -1.5, {1}), reduce(op, x > 2, {0})});
    EXPECT_TRUE(matches_interpreter(g.with_outputs(results)));
  }
}

TEST(Reduction, MatchesTheInterpreterWhenItReadsSeveralRowsAtOnce) {
  // With 64-bit elements, fewer of them outgrow the caches.
  for (const std::vector<Ints>& axes : {std::vector<Ints>{{0}}, {{1, 2}}, {{0, 2}}, {{1, 2}, {0}}}) {
    TestGraph g;
    const Value x = g.in({67, 105, 601}, kFloat64);
    Values sums;
    for (const Ints& over : axes) sums.push_back(sum(x, over));
    EXPECT_TRUE(matches_interpreter(g.with_outputs(sums)));
  }
}

TEST(Reduction, MatchesTheInterpreterOnStacksOfRaggedRows) {
  for (const Shape& shape : {Shape{37, 11}, Shape{403, 21}, Shape{9, 45}}) {
    TestGraph g;
    const Value x = g.in(shape);
    EXPECT_TRUE(matches_interpreter(g.with_outputs({g.op("Softmax", {x})[0], sum(x, {1}) * g.in({shape[0]})})));
  }
}

TEST(Reduction, ErrorDoesNotGrowWithTheLength) {
  constexpr int64_t kLength = 1 << 22;
  for (const Ints& shape : {Ints{kLength, 1}, Ints{kLength / 16, 16}, Ints{kLength / 64, 200}}) {
    TestGraph g;
    const double exact = static_cast<double>(0.1F) * static_cast<double>(shape[0]);
    EXPECT_THAT(g.run({sum(g.given(shape, {0.1}), {0})})[0], testing::Each(testing::DoubleNear(exact, exact * 1e-6)));
  }
}

TEST(Reduction, PropagatesEveryNaNFromAnyLane) {
  for (const int64_t place : {0, 17, 66}) {
    for (const uint64_t nan : {0x7f800001U, 0x7fffffffU, 0xff800001U, 0xffc00000U, 0xffffffffU}) {
      Tensor numbers = tensor(kFloat32, {67}, {1, kInf, -kInf});
      numbers.set(place, {kFloat32, nan});
      TestGraph g;
      const Value x = g.given(numbers);
      EXPECT_THAT(g.run({reduce(Op::kReduceMax, x, {0}), reduce(Op::kReduceMin, x, {0})}),
                  testing::Each(is_near({kNaN})));
    }
  }
}

TEST(Reduction, ExtremesOrderZerosSubnormalsAndInfinities) {
  const Numbers specials = {-kInf, -1, -0x1p-149, -0.0, 0.0, 0x1p-149, 1, kInf};
  Numbers pairs;
  for (const double a : specials) {
    for (const double b : specials) pairs.insert(pairs.end(), {a, b});
  }
  TestGraph g;
  const Value x = g.in({64, 2});
  EXPECT_TRUE(matches_interpreter(g.with_outputs({reduce(Op::kReduceMax, x, {1}), reduce(Op::kReduceMin, x, {1})}),
                                  {{"x0", tensor(kFloat32, {64, 2}, pairs)}}));
}

TEST(Reduction, OfNothingIsTheIdentity) {
  TestGraph g;
  const Value x = g.given({2, 0}, {0});
  EXPECT_THAT(g.run({sum(x, {1}), reduce(Op::kReduceProd, x, {1}), reduce(Op::kReduceMax, x, {1}), sum(x, {0})}),
              ElementsAre(Numbers{0, 0}, Numbers{1, 1}, Numbers{-kInf, -kInf}, Numbers{}));
}

TEST(Reduction, FeedsItsConsumersInRowsOfAnyLength) {
  for (const int64_t length : {2, 3, 15, 32, 100, 5000, 70000}) {
    for (const int64_t axis : {0, 1}) {
      TestGraph g;
      const Value x = g.in(axis == 1 ? Shape{9, length} : Shape{length, 9});
      EXPECT_TRUE(matches_interpreter(g.with_outputs(g.op("Softmax", {x}, {attr::kAxes({axis})}))));
    }
  }
}

TEST(Reduction, UpdatesARowInPlaceAfterItsLastSweep) {
  TestGraph g;
  const Value x = g.in({50, 70});
  g.assign(x, x * 2);
  const Graph graph = g.with_outputs({x - sum(x, {1})});
  EXPECT_THAT(patterns(graph), ElementsAre("reduce-broadcast"));
  EXPECT_TRUE(matches_interpreter(graph));
}

std::vector<double> segment_sums(const char* op, double last_id) {
  TestGraph g;
  const Value x = g.given({5, 2}, {1, 2, 3, 4, kNaN, 6, 7, 8, 9, 10});
  return g.run(g.op(op, {x, g.given({5}, {2, 0, -1, 2, last_id}, kInt32)}, {attr::kNumSegments(3)}))[0];
}

TEST(Scatter, AddsRepeatedIdsAndDropsNegativeOnes) {
  EXPECT_THAT(segment_sums("UnsortedSegmentSum", 1), ElementsAre(3, 4, 9, 10, 8, 10));
}

TEST(Scatter, FailsOnAnIdThatIsTooLargeUnlessItIsUnchecked) {
  EXPECT_THROW(segment_sums("UnsortedSegmentSum", 3), BadIndex);
  EXPECT_THAT(segment_sums("SegmentSumOrSkip", 3), ElementsAre(3, 4, 0, 0, 8, 10));
}

TEST(Scatter, SharesOutTheRowsAndTheColumnsOfALargeResult) {
  for (const Ints& size : {Ints{300, 1100, 101}, Ints{5000, 1, 70001}, Ints{40, 3, 1}}) {
    for (const DType dtype : {kFloat32, kFloat16, kInt32}) {
      TestGraph g;
      const Values operands = {g.in({size[0], size[1]}, dtype), g.in({size[0]}, kInt64)};
      EXPECT_TRUE(
          matches_interpreter(g.with_outputs(g.op("SegmentSumOrSkip", operands, {attr::kNumSegments(size[2])}))));
    }
  }
}

TEST(Scatter, TheGradientOfALargeEmbeddingNeedsNoCopyOfIt) {
  TestGraph g;
  const Values operands = {g.in({4096, 768}), g.in({4096}, kInt32)};
  const Graph graph = g.with_outputs(g.op("UnsortedSegmentSum", operands, {attr::kNumSegments(50'000)}));
  EXPECT_LT(SizedProgram(compiled(fused(graph)), {}).workspace_bytes(2), 1 << 20);
}

TEST(Reduction, TakesOneRowMoreThanARegisterHolds) {
  TestGraph g;
  const Values results = {sum(g.in({17, 3}, kFloat16), {1}) * 3,
                          reduce(Op::kReduceMax, g.in({9, 2}, kFloat16), {1}) + 3};
  EXPECT_TRUE(matches_interpreter(g.with_outputs(results)));
}

}  // namespace
}  // namespace gkfuse
