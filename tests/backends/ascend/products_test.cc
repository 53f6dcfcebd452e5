#include <random>

#include "plugin/pipeline.h"
#include "schedule/ascend/target.h"
#include "tests/support/ascend.h"

namespace gkfuse::ascend {
namespace {

std::vector<Nest> cube_nests_of(const Graph& graph) {
  std::vector<Nest> nests;
  for (const Launch& launch : launches_of(graph)) {
    for (const Routine& routine : launch.routines) {
      if (routine.nest.is_cube) nests.push_back(routine.nest);
    }
  }
  return nests;
}

bool has_folds(const Nest& nest) {
  return std::ranges::any_of(nest.steps[1], [](const Instruction& load) { return !load.global.folds.empty(); });
}

TEST(AscendProducts, MatricesMultiplyOnTheCubeUnitInEveryTypeAndOrder) {
  for (const DType dtype : {kFloat16, kBFloat16, kFloat32}) {
    for (const int turned : {0, 1, 2, 3}) {
      TestGraph g;
      const auto matrix = [&](int64_t rows, int64_t columns, bool is_turned) {
        return is_turned ? transpose(g.in({2, columns, rows}, dtype), {0, 2, 1}) : g.in({2, rows, columns}, dtype);
      };
      const Value a = matrix(37, 530, turned % 2 == 1);
      const Graph graph = g.with_outputs(g.op("BatchMatMul", {a, matrix(530, 50, turned / 2 == 1)}));
      const std::vector<Launch> launches = launches_of(graph);
      ASSERT_EQ(launches.size(), 1);
      EXPECT_EQ(launches[0].routines[0].nest.tiles[0].dtype, dtype);
      EXPECT_TRUE(simulates_right(graph));
    }
  }
}

TEST(AscendProducts, ADeepProductIsSummedInParts) {
  TestGraph g;
  EXPECT_TRUE(simulates_right(g.with_outputs(g.op("MatMul", {g.in({3, 70001}), g.in({70001, 5})}))));
}

TEST(AscendProducts, AConvolutionWithItsEpilogueUsesTheCubeUnit) {
  TestGraph g;
  const Value x = g.in({2, 5, 9, 11}, kFloat16);
  const Value y = g.op("Conv2D", {x, g.in({6, 5, 3, 3}, kFloat16)}, {Attr<std::string>{"pad_mode"}("same")})[0];
  const Graph graph = g.with_outputs({maximum(y + g.in({6, 1, 1}, kFloat16), 0)});
  EXPECT_EQ(
      std::ranges::count_if(launches_of(graph), [](const Launch& launch) { return launch.routines[0].nest.is_cube; }),
      1);
  EXPECT_TRUE(simulates_right(graph));
}

TEST(AscendRelay, AttentionIsOneLaunch) {
  const Extent length = Extent::symbol("n");
  for (const Extent& tokens : {Extent(77), length}) {
    TestGraph g;
    const auto heads = [&] { return g.in({2, 3, tokens, 32}); };
    const Graph graph = g.with_outputs(g.op("Attention", {heads(), heads(), heads()}));
    EXPECT_THAT(launches_of(graph), ElementsAre(testing::Field(&Launch::relay, testing::Ne(std::nullopt))));
    expect_right_everywhere(graph, {{"n", 150}});
  }
}

TEST(AscendRelay, HalvesAreHandedOverAsHalves) {
  TestGraph g;
  const auto tokens = [&](int64_t count) { return g.in({count, 32}, kFloat16); };
  const Value scores = g.op("MatMul", {tokens(70), tokens(150)}, {{"transpose_b", true}})[0];
  const Graph graph = g.with_outputs(g.op("MatMul", {g.op("Softmax", {scores})[0], tokens(150)}));
  ASSERT_EQ(launches_of(graph).size(), 1);
  EXPECT_THAT(cube_nests_of(graph).at(1).buffers, testing::Each(testing::Field(&Buffer::dtype, kFloat16)));
  expect_right_everywhere(graph);
}

TEST(AscendRelay, AProductHandsManyBlocksToItsLayerNorm) {
  TestGraph g;
  const Value gain = g.in({40});
  const Value dense = g.op("MatMul", {g.in({16001, 24}), g.in({24, 40})})[0];
  const Graph graph = g.with_outputs({g.op("LayerNorm", {dense, gain, gain})[0]});
  EXPECT_EQ(launches_of(graph).size(), 1);
  expect_right_everywhere(graph);
}

TEST(AscendProducts, AFactorMayBeBroadcastAlongTheDepth) {
  TestGraph g;
  const Value left = broadcast_to(g.in({8, 1}), {8, 16});
  const Value first = g.op("MatMul", {left, g.in({16, 8})})[0];
  const Value dy = broadcast_to(g.in({2, 8, 1, 1}), {2, 8, 6, 6});
  EXPECT_TRUE(simulates_right(g.with_outputs(
      {first, g.op("Conv2DBackpropFilter", {dy, g.in({2, 20, 8, 8})}, {{"filter_size", Ints{8, 20, 3, 3}}})[0]})));
}

TEST(AscendProducts, FastMathMovesOnlyTheDivisionOfARealSoftmax) {
  for (const Ints& axes : {Ints{1}, Ints{0, 1}}) {
    TestGraph g;
    const Value scores = g.in({2, 16});
    const Value weights = exp(scores - reduce(Op::kReduceMax, scores, axes));
    const Value softmax = cast(weights / sum(weights, {1}), kFloat16);
    const Graph graph = g.with_outputs(g.op("MatMul", {softmax, g.in({16, 2}, kFloat16)}));
    Numbers numbers(32);
    std::fill_n(numbers.begin(), 16, 20);
    const NamedTensors inputs = {{"x0", tensor(kFloat32, {2, 16}, numbers)}, {"x1", tensor(kFloat16, {16, 2}, {1})}};
    const NpuProgram program(optimize(graph, AscendTarget(), {.fast_math = true}));
    EXPECT_THAT(numbers_of(program.simulate(inputs, 0).at("y0")), testing::Each(1));
  }
}

TEST(AscendRelay, TheScalarUnitReadsNoBlock) {
  TestGraph g;
  const Value a = g.in({16000, 16});
  for (const Launch& launch : launches_of(g.with_outputs({cast(g.op("MatMul", {a, g.in({16, 4})})[0], kInt64)})))
    EXPECT_FALSE(launch.relay);
}

TEST(AscendProducts, SeveralStepsOfTheDepthStayInL1) {
  TestGraph g;
  const Value a = g.in({2048, 2100}, kFloat16);
  Nest nest = cube_nests_of(g.with_outputs(g.op("MatMul", {a, g.in({2100, 2048}, kFloat16)}))).at(0);
  EXPECT_GT(nest.tile[nest.depth()], nest.depth_in_l0());
}

TEST(AscendProducts, TheCubeUnitAddsABiasAndAppliesAReluByItself) {
  for (const DType dtype : {kFloat16, kFloat32}) {
    TestGraph g;
    const Value x = g.in({70, 200}, dtype);
    const Graph graph = g.with_outputs({maximum(g.op("MatMul", {x, g.in({200, 90}, dtype), g.in({90}, dtype)})[0], 0)});
    EXPECT_THAT(launches_of(graph), ElementsAre(testing::Field(&Launch::relay, testing::Eq(std::nullopt))));
    expect_right_everywhere(graph);
  }
  TestGraph g;
  const Value product = g.op("BatchMatMul", {g.in({3, 70, 50}), g.in({3, 50, 90})})[0];
  const Graph graph = g.with_outputs({product + g.in({3, 70, 1})});
  EXPECT_THAT(launches_of(graph), ElementsAre(testing::Field(&Launch::relay, testing::Eq(std::nullopt))));
  expect_right_everywhere(graph);
}

TEST(AscendProducts, ALargeBiasCostsTheSumNoDigits) {
  TestGraph g;
  const Value product = g.op("MatMul", {g.in({20, 4000}), g.in({4000, 20})})[0];
  const NamedTensors inputs = {{"x0", tensor(kFloat32, {20, 4000}, {0.25})},
                               {"x1", tensor(kFloat32, {4000, 20}, {0.125})},
                               {"x2", tensor(kFloat32, {20}, {0x1p24})}};
  const NpuProgram program(fused_for_npu(g.with_outputs({product + g.in({20})})));
  EXPECT_THAT(numbers_of(program.simulate(inputs, 0).at("y0")), testing::Each(0x1p24 + 124));
}

TEST(AscendProducts, BlockedOperandsAreLoadedAsTheyAre) {
  TestGraph g;
  const auto blocked = [&](int64_t rows, int64_t columns) {
    return reshape(transpose(g.in({columns / 16, rows, 16}, kFloat16), {1, 0, 2}), {rows, columns});
  };
  const Value a = blocked(96, 320);
  const Graph graph = g.with_outputs(g.op("MatMul", {a, blocked(320, 80)}));
  EXPECT_EQ(launches_of(graph).size(), 1);
  EXPECT_TRUE(has_folds(cube_nests_of(graph).at(0)));
  expect_right_everywhere(graph);
}

TEST(AscendProducts, AConvolutionCopiesItsImageOnlyOnce) {
  for (const int64_t stride : {1, 2}) {
    TestGraph g;
    const Value x = g.in({2, 64, 27, 30}, kFloat16);
    const Attributes attrs = {{"pad_mode", std::string("same")}, {"stride", Ints{stride, stride}}};
    const Graph graph = g.with_outputs(g.op("Conv2D", {x, g.in({40, 64, 3, 3}, kFloat16)}, attrs));
    const Nest nest = cube_nests_of(graph).at(0);
    EXPECT_TRUE(has_folds(nest));
    for (const Buffer& buffer : nest.buffers) EXPECT_LE(buffer.size.value(), 2 * 64 * 29 * 32);
    expect_right_everywhere(graph);
  }
}

TEST(AscendProducts, RandomConvolutionsAndTheirGradients) {
  std::mt19937_64 random(0);
  const auto pick = [&](const Ints& choices) { return choices[random() % choices.size()]; };
  for (int trial = 0; trial < 12; ++trial) {
    TestGraph g;
    const DType dtype = trial % 2 == 0 ? kFloat16 : kFloat32;
    const Shape image = {pick({1, 3}), pick({3, 24, 48}), pick({9, 20}), pick({7, 16, 33})};
    const Shape filters = {pick({5, 32}), image[1], pick({1, 2, 3}), pick({1, 3})};
    const Attributes attrs = {{"pad_mode", std::string(pick({0, 1}) == 0 ? "same" : "valid")},
                              {"stride", Ints{pick({1, 2}), pick({1, 1, 2})}},
                              {"dilation", Ints{pick({1, 2}), 1}}};
    const Value x = g.in(image, dtype);
    const Value w = g.in(filters, dtype);
    const Value y = g.op("Conv2D", {x, w}, attrs)[0];
    const Value dy = g.in(y.shape(), dtype);
    Attributes for_x = attrs;
    Attributes for_w = attrs;
    for_x.set({"input_size", static_shape(image)});
    for_w.set({"filter_size", static_shape(filters)});
    EXPECT_TRUE(simulates_right(g.with_outputs(
        {y, g.op("Conv2DBackpropInput", {dy, w}, for_x)[0], g.op("Conv2DBackpropFilter", {dy, x}, for_w)[0]})))
        << "trial " << trial;
  }
}

}  // namespace
}  // namespace gkfuse::ascend
