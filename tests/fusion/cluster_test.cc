#include "fusion/kernel/reason.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

auto is_cut_for(Reason reason) { return testing::Contains(std::string(to_string(reason))); }

TEST(Cluster, MakesOneKernelOfAdam) {
  TestGraph g;
  Values operands = {g.in({512, 512}), g.in({512, 512}), g.in({512, 512})};
  for (int i = 0; i < 6; ++i) operands.push_back(g.in({1}));
  operands.push_back(g.in({512, 512}));
  const Graph graph = g.with_outputs(g.op("Adam", operands));
  EXPECT_THAT(patterns(graph), ElementsAre("elementwise"));
}

TEST(Cluster, MakesOneKernelOfEachNormalizationInAnyShapeAndType) {
  for (const Shape& shape : {Shape{4096, 768}, Shape{3, 5}, Shape{100000, 4}, Shape{16, 50000}, Shape{32, 128, 1024}}) {
    for (const DType dtype : {kFloat32, kFloat16}) {
      SCOPED_TRACE(to_string(TensorType{dtype, shape}));
      TestGraph g;
      const Value x = g.in(shape, dtype);
      const Value gamma = g.in({shape.back()}, dtype);
      const Value row = g.in(sum(x, {-1}).shape(), dtype);
      const Attributes last = {{"begin_norm_axis", int64_t{-1}}, {"begin_params_axis", int64_t{-1}}};
      const auto alone = [&](const Values& results) { return patterns(g.with_outputs(results)); };
      EXPECT_THAT(alone(g.op("Softmax", {x})), ElementsAre("reduce-broadcast"));
      EXPECT_THAT(alone(g.op("LayerNorm", {x, gamma, g.in({shape.back()}, dtype)}, last)),
                  ElementsAre("reduce-broadcast"));
      EXPECT_THAT(alone(g.op("LayerNormGrad", {x, g.in(shape, dtype), row, row, gamma}, last)),
                  ElementsAre("row-and-column-reduce"));
    }
  }
}

TEST(Cluster, KeepsAChainWholeWhenItsRowsEndInARaggedTile) {
  for (const int64_t length : {65, 77, 80, 131}) {
    TestGraph g;
    const Value x = g.in({4096, length}, kFloat16) + g.in({length}, kFloat16);
    EXPECT_EQ(patterns(g.with_outputs({(x * x + x) * x - x})).size(), 1) << length;
  }
}

TEST(Cluster, FusesALossWithItsMean) {
  TestGraph g;
  const Values loss = g.op("SoftmaxCrossEntropyWithLogits", {g.in({512, 1000}), g.in({512, 1000})});
  const Graph graph = g.with_outputs({g.op("ReduceMean", {loss[0]})[0], loss[1]});
  EXPECT_THAT(patterns(graph), ElementsAre("reduce-broadcast"));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Cluster, ReadsATensorOnceForReductionsThatShareNoEdge) {
  TestGraph g;
  const Value x = g.in({300, 400});
  EXPECT_THAT(patterns(g.with_outputs({sum(x, {0}), sum(x, {1})})), ElementsAre("row-and-column-reduce"));
}

TEST(Cluster, SplitsThreeHeadsInOneKernel) {
  TestGraph g;
  Values heads = g.op("Split", {g.in({64, 96}) + g.in({96})}, {attr::kAxis(1), {"output_num", int64_t{3}}});
  for (Value& head : heads) head = transpose(reshape(head, {4, 16, 2, 16}), {0, 2, 1, 3});
  const Graph graph = g.with_outputs(heads);
  EXPECT_THAT(patterns(graph), ElementsAre("rearrange"));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Cluster, FusesSlicesPadsAndConcatenationsIntoAReduction) {
  TestGraph g;
  const Value joined = g.op("Concat", {crop(g.in({50, 70}), {5, 6}, {40, 60}), pad(g.in({40, 30}), {0, 1}, {0, 2})},
                            {attr::kAxis(1)})[0];
  const Graph graph = g.with_outputs(g.op("Softmax", {joined}));
  EXPECT_THAT(patterns(graph), ElementsAre("reduce-broadcast"));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Cluster, FusesSymbolicShapes) {
  TestGraph g;
  const Value x = g.in({Extent::symbol("batch"), Extent::symbol("length")});
  EXPECT_THAT(patterns(g.with_outputs(g.op("Softmax", {x * 2}))), ElementsAre("reduce-broadcast"));
}

TEST(Cluster, KeepsAwaitedReductionsOverDifferentAxesApart) {
  TestGraph g;
  const Value rows = g.op("Softmax", {g.in({100, 100})})[0];
  EXPECT_THAT(cut_reasons(g.with_outputs(g.op("Softmax", {rows}, {attr::kAxes({0})}))),
              is_cut_for(Reason::kDifferentReductions));
}

TEST(Cluster, NeverMakesACycle) {
  TestGraph g;
  const Value x = exp(g.in({64, 64}));
  const Value around = g.op("MatMul", {g.op("MatMul", {x, g.in({64, 64})})[0], g.in({64, 64})})[0];
  const Graph graph = g.with_outputs({around + x});
  EXPECT_THAT(cut_reasons(graph), is_cut_for(Reason::kCycle));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Cluster, CopiesATransposeBeforeAssigningItToItsSource) {
  TestGraph g;
  const Value x = g.in({100, 100});
  g.assign(x, transpose(x, {1, 0}));
  EXPECT_THAT(cut_reasons(g.with_outputs({})), is_cut_for(Reason::kOverwrite));
  EXPECT_TRUE(matches_interpreter(g.with_outputs({})));
}

TEST(Cluster, DoesNotRecomputeACostlyVectorForEveryRow) {
  TestGraph g;
  EXPECT_THAT(cut_reasons(g.with_outputs({g.in({4096, 768}) * unary(Op::kSin, g.in({768}))})),
              is_cut_for(Reason::kNoGain));
}

TEST(Cluster, DoesNotRunALongNormalizationOnOneThread) {
  TestGraph g;
  const Value x = g.in({1 << 24});
  EXPECT_THAT(cut_reasons(g.with_outputs({x / sum(x, {0})})), is_cut_for(Reason::kTooFewRows));
}

TEST(Cluster, CapsAKernelsSize) {
  TestGraph g;
  Value x = g.in({1000});
  for (int i = 0; i < 1024; ++i) x = x * 3;
  EXPECT_EQ(patterns(g.with_outputs({x})).size(), 4);
  EXPECT_THAT(cut_reasons(g.with_outputs({x})), is_cut_for(Reason::kTooLarge));
}

TEST(Cluster, CountsTheBytesThatAKernelSaves) {
  TestGraph g;
  EXPECT_EQ(fused(g.with_outputs({exp(-g.in({1000}))})).nodes()[0].kernel->saved_bytes, 8000);
}

}  // namespace
}  // namespace gkfuse
