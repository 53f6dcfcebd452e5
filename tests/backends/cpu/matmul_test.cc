#include "tests/support/testing.h"

namespace gkfuse {
namespace {

TEST(Matmul, MatchesTheInterpreterAroundEveryTileAndBlockSize) {
  for (const Ints& size : {Ints{2, 2, 2}, Ints{7, 5, 17}, Ints{6, 256, 16}, Ints{277, 515, 33}, Ints{13, 9, 1100},
                           Ints{3, 300, 2100}, Ints{24, 24, 24}, Ints{600, 40, 48}, Ints{1, 70, 40}, Ints{40, 70, 1}}) {
    for (const bool flipped : {false, true}) {
      TestGraph g;
      const Value a = g.in(flipped ? Shape{size[1], size[0]} : Shape{size[0], size[1]});
      const Value b = g.in(flipped ? Shape{size[2], size[1]} : Shape{size[1], size[2]});
      EXPECT_TRUE(matches_interpreter(
          g.with_outputs(g.op("MatMul", {a, b}, {{"transpose_a", flipped}, {"transpose_b", flipped}}))));
    }
  }
}

TEST(Matmul, BroadcastsBatchesInEveryType) {
  for (const DType dtype : {kFloat16, kBFloat16, kFloat64, kInt32}) {
    TestGraph g;
    EXPECT_TRUE(matches_interpreter(
        g.with_outputs(g.op("BatchMatMul", {g.in({3, 1, 9, 20}, dtype), g.in({2, 20, 11}, dtype)}))));
  }
}

TEST(Matmul, TakesItsProducersAndConsumers) {
  TestGraph g;
  const Value product = g.op("MatMul", {g.in({50, 40}) * 0.125, g.in({40, 60}), g.in({60})})[0];
  const Graph graph = g.with_outputs({transpose(g.op("GeLU", {product})[0], {1, 0})});
  EXPECT_THAT(patterns(graph), ElementsAre("matmul"));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Matmul, PacksASharedOperandOnceForAllItsProducts) {
  for (const Ints& size : {Ints{32, 48, 48}, Ints{47, 300, 500}}) {
    TestGraph g;
    const Value x = g.in({size[0], size[1]});
    const auto dense = [&] { return g.op("MatMul", {x, g.in({size[2], size[1]})}, {{"transpose_b", true}})[0]; };
    const Graph graph = g.with_outputs({sigmoid(dense()) * dense()});
    EXPECT_THAT(patterns(graph), ElementsAre("matmul"));
    EXPECT_TRUE(matches_interpreter(graph));
  }
}

TEST(Matmul, LeavesOutWorkOnEachOfItsTerms) {
  TestGraph g;
  const Value x = g.in({40, 1, 30});
  const Value weight = g.in({20, 30});
  const Value product = g.op("MatMul", {reshape(x, {40, 30}), weight}, {{"transpose_b", true}})[0];
  EXPECT_TRUE(matches_interpreter(g.with_outputs({product, reduce(Op::kReduceVariance, product, {0}), x * weight})));
}

TEST(Matmul, SumsSeveralProductsInTheirOwnOutputs) {
  TestGraph g;
  const Value x = g.in({96, 32});
  const auto times = [&] { return g.op("MatMul", {g.in({48, 96}), x})[0]; };
  const Graph graph = g.with_outputs({times(), times(), times()});
  EXPECT_THAT(patterns(graph), ElementsAre("matmul"));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Matmul, TakesAFewTokensThroughALargeWeight) {
  for (const int64_t tokens : {2, 3, 4}) {
    TestGraph g;
    const DType dtype = tokens == 3 ? kBFloat16 : kFloat32;
    const Value product =
        g.op("MatMul", {g.in({tokens, 701}, dtype), g.in({403, 701}, dtype)}, {{"transpose_b", true}})[0];
    EXPECT_TRUE(matches_interpreter(g.with_outputs({product + g.in({403}, dtype)})));
  }
}

TEST(Matmul, NeverOverwritesAnOperandThatItStillReads) {
  TestGraph g;
  const Value x = g.in({300, 300});
  g.assign(x, g.op("MatMul", {x, g.in({300, 300})})[0]);
  EXPECT_TRUE(matches_interpreter(g.with_outputs({})));
}

TEST(Matmul, ReadsFractalOperands) {
  TestGraph g;
  const Graph graph = g.with_outputs(
      g.op("MatMul", {g.in({48, 320}, kFloat16, Layout::kFractalNZ), g.in({320, 32}, kFloat16, Layout::kFractalNZ)}));
  EXPECT_THAT(patterns(graph), ElementsAre("matmul"));
  EXPECT_TRUE(matches_interpreter(graph));
}

}  // namespace
}  // namespace gkfuse
