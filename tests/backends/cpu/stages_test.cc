#include "backends/cpu/codegen.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

constexpr const char* kStaged = "multi-stage";

struct Sizes {
  Extent batch = 2;
  Extent key_heads = 2;
  int64_t group = 1;
  Extent queries = 37;
  Extent keys = 53;
  int64_t width = 20;
  DType dtype = kFloat32;
};

/// q, k and v.
Values operands_of(TestGraph& g, const Sizes& s) {
  return {g.in({s.batch, s.key_heads * s.group, s.queries, s.width}, s.dtype),
          g.in({s.batch, s.key_heads, s.keys, s.width}, s.dtype), g.in({s.batch, s.key_heads, s.keys, 24}, s.dtype)};
}

Graph attention(const Sizes& sizes, bool is_causal = false) {
  TestGraph g;
  return g.with_outputs(g.op("Attention", operands_of(g, sizes), {{"is_causal", is_causal}}));
}

std::string plan_text(const Graph& graph) {
  return to_string(plan_cpu_kernel(fused(graph).nodes().back().kernel->body, kPlainMachine));
}

void expect_one_right_kernel(const Graph& graph) {
  EXPECT_THAT(patterns(graph), ElementsAre(kStaged));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Attention, IsOneKernelAroundEveryBlockSize) {
  for (const auto& [queries, keys] : {std::pair(2, 2), {37, 53}, {48, 16}, {150, 300}, {130, 530}}) {
    SCOPED_TRACE(queries);
    expect_one_right_kernel(attention({.queries = queries, .keys = keys}));
  }
}

TEST(Attention, IsOneKernelWhenItIsCausalAndSkipsTheHiddenScores) {
  const Graph graph = attention({.queries = 150, .keys = 150}, /*is_causal=*/true);
  expect_one_right_kernel(graph);
  EXPECT_THAT(plan_text(graph), HasSubstr("only the columns that"));
}

TEST(Attention, IsOneKernelWithGroupedKeysAndForOneToken) {
  expect_one_right_kernel(attention({.group = 3}));
  expect_one_right_kernel(attention({.queries = 1, .keys = 200}));
  expect_one_right_kernel(attention({.group = 4, .queries = 1}));
}

TEST(Attention, IsOneKernelWithDynamicLengths) {
  const Sizes sizes{.batch = Extent::symbol("b"), .queries = Extent::symbol("m"), .keys = Extent::symbol("n")};
  expect_one_right_kernel(attention(sizes));
  expect_one_right_kernel(attention(sizes, /*is_causal=*/true));
}

TEST(Attention, TakesMasksAndDropout) {
  for (const DType mask : {kFloat32, kBool}) {
    TestGraph g;
    Values operands = operands_of(g, {});
    operands.insert(operands.end(), {g.in({2, 1, 1, 53}, mask), g.in({2, 2, 37, 53}, kBool)});
    expect_one_right_kernel(g.with_outputs(g.op("Attention", operands, {{"keep_prob", 0.5}})));
  }
}

TEST(Attention, WrittenOutIsOneKernelInEveryFloatType) {
  for (const DType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    TestGraph g;
    const auto heads = [&] { return transpose(g.in({2, 30, 2, 16}, dtype), {0, 2, 1, 3}); };
    const Value scores = g.op("BatchMatMul", {heads(), heads()}, {{"transpose_b", true}})[0] * 0.25;
    const Value weights = g.op("Softmax", {scores + g.in({2, 1, 1, 30}, dtype)})[0];
    expect_one_right_kernel(
        g.with_outputs({transpose(g.op("BatchMatMul", {weights, heads()})[0], {0, 2, 1, 3}), weights}));
  }
}

TEST(Attention, AValueThatAMaskHidesStillSpreadsItsNan) {
  const Graph graph = attention({.queries = 150, .keys = 150}, /*is_causal=*/true);
  NamedTensors inputs = inputs_for(graph);
  inputs.at("x2").set(int64_t{149} * 24, Scalar::of(kFloat32, kInf));
  const Numbers found = numbers_of(run_fused(graph, inputs).at("y0"));
  EXPECT_TRUE(std::isnan(found[0]));
  EXPECT_TRUE(std::isfinite(found[1]));
}

TEST(Attention, AMaskAfterTheSoftmaxSkipsNoScores) {
  TestGraph g;
  const auto heads = [&] { return g.in({2, 133, 8}); };
  const Value weights = g.op("Softmax", g.op("BatchMatMul", {heads(), heads()}, {{"transpose_b", true}}))[0];
  expect_one_right_kernel(g.with_outputs(g.op("BatchMatMul", {g.op("Tril", {weights})[0], heads()})));
}

TEST(Attention, NeedsLittleMemoryForManyTokens) {
  const SizedProgram program(compiled(fused(attention({1, 4, 1, 8192, 8192, 128}))), {});
  EXPECT_LT(program.workspace_bytes(1), 16'000'000);
}

TEST(Attention, ItsGradientIsAtMostTwoKernels) {
  for (const int64_t group : {1, 2}) {
    TestGraph g;
    Values operands = operands_of(g, {.group = group});
    operands.insert(operands.begin(), g.in({2, 2 * group, 37, 24}));
    const Graph graph = g.with_outputs(g.op("AttentionGrad", operands, {{"is_causal", true}}));
    EXPECT_LE(patterns(graph).size(), 2) << group;
    EXPECT_TRUE(matches_interpreter(graph));
  }
}

TEST(Attention, ItsWrittenOutBackwardPassIsAtMostTwoKernels) {
  TestGraph g;
  const auto product = [&](Value a, Value b, bool flips_a, bool flips_b) {
    return g.op("BatchMatMul", {a, b}, {{"transpose_a", flips_a}, {"transpose_b", flips_b}})[0];
  };
  const Shape head = {2, 3, 70, 16};
  const Value dy = g.in(head);
  const Value weights = g.in({2, 3, 70, 70});
  const Value dscores = g.op("SoftmaxBackward", {product(dy, g.in(head), false, true), weights})[0] * 0.25;
  const Graph graph = g.with_outputs({product(dscores, g.in(head), false, false),
                                      product(dscores, g.in(head), true, false), product(weights, dy, true, false)});
  EXPECT_LE(patterns(graph).size(), 2);
  EXPECT_TRUE(matches_interpreter(graph));
}

Graph dense_and_norm(const Extent& rows, int64_t width) {
  TestGraph g;
  const Value dense = g.op("MatMul", {g.in({rows, width}), g.in({width, width}), g.in({width})})[0];
  const Attributes last_axis = {Attr<int64_t>{"begin_norm_axis"}(-1), Attr<int64_t>{"begin_params_axis"}(-1)};
  return g.with_outputs(g.op("LayerNorm", {dense + g.in({rows, width}), g.in({width}), g.in({width})}, last_axis));
}

TEST(Stages, AProductTakesTheLayerNormAfterIt) {
  expect_one_right_kernel(dense_and_norm(410, 40));
  expect_one_right_kernel(dense_and_norm(1000, 270));
}

TEST(Stages, AFewRowsAreCutBecauseThreadsCouldNotShareThem) {
  EXPECT_THAT(cut_reasons(dense_and_norm(32, 768)), testing::Contains(HasSubstr("threads idle")));
}

TEST(Stages, ANormalisationAcrossTheRowsIsCutAndRight) {
  TestGraph g;
  const Value product = g.op("MatMul", {g.in({400, 30}), g.in({30, 50})})[0];
  const Graph graph = g.with_outputs(g.op("Softmax", {product}, {attr::kAxes({0})}));
  EXPECT_THAT(patterns(graph), ElementsAre("matmul", "reduce-broadcast"));
  EXPECT_TRUE(matches_interpreter(graph));
}

}  // namespace
}  // namespace gkfuse
