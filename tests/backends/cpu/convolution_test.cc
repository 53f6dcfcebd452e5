#include <algorithm>
#include <array>
#include <random>

#include "tests/support/random_graph.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

struct Convolution {
  int64_t batch;
  int64_t channels;
  int64_t filters;
  int64_t groups;
  Ints image;
  Ints window;
  Ints stride = {1, 1};
  Ints dilation = {1, 1};
  Ints padding = {1, 1, 1, 1};
  std::string format = "NCHW";
  DType dtype = kFloat32;
  bool has_variance = false;

  Shape in_format(const Extent& outer, int64_t depth, const Ints& plane) const {
    return format == "NCHW" ? Shape{outer, depth, plane[0], plane[1]} : Shape{outer, plane[0], plane[1], depth};
  }

  Attributes attributes() const {
    return {{"format", format}, {"groups", groups}, {"stride", stride}, {"dilation", dilation}, {"pad_list", padding}};
  }

  /// The convolution with a ReLU, and its two gradients.
  Graph graph() const {
    TestGraph g;
    const Value x = g.in(in_format(batch, channels, image), dtype);
    const Value weight = g.in(in_format(filters, channels / groups, window), dtype);
    const Value y = g.op("Conv2D", {x, weight}, attributes())[0];
    const Value dy = g.in(y.shape(), dtype);
    Attributes to_image = attributes();
    Attributes to_filters = attributes();
    to_image.set({"input_size", static_shape(x.shape())});
    to_filters.set({"filter_size", static_shape(weight.shape())});
    Values results = {g.op("ReLU", {y})[0], g.op("Conv2DBackpropInput", {dy, weight}, to_image)[0],
                      g.op("Conv2DBackpropFilter", {dy, x}, to_filters)[0]};
    if (has_variance)
      results.push_back(reduce(Op::kReduceVariance, cast(y, kFloat32), {0, 2, format == "NCHW" ? 3 : 1}));
    return g.with_outputs(results);
  }
};

TEST(Convolution, AndItsGradientsRunAsProductsInBothFormats) {
  for (const char* format : {"NCHW", "NHWC"}) {
    for (const int64_t groups : {1, 2, 20}) {
      const Graph graph =
          Convolution{2, 20, 20, groups, {13, 11}, {3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}, format}.graph();
      EXPECT_EQ(std::ranges::count(patterns(graph), "matmul"), 3) << format << groups;
      EXPECT_TRUE(matches_interpreter(graph)) << format << groups;
    }
  }
}

TEST(Convolution, TakesTheSumsOfItsBatchNorm) {
  for (const char* format : {"NCHW", "NHWC"}) {
    for (const int64_t side : {1, 3}) {
      const Convolution layer{3, 33, 21, 1, {25, 23}, {side, side}, {1, 1}, {1, 1}, {0, 0, 0, 0}, format};
      TestGraph g;
      const Value y =
          g.op("Conv2D", {g.in(layer.in_format(3, 33, layer.image)), g.in(layer.in_format(21, 33, layer.window))},
               layer.attributes())[0];
      const Graph graph = g.with_outputs(
          g.op("BatchNormTraining", {y, g.in({21}), g.in({21}), g.in({21}), g.in({21})}, {{"format", layer.format}}));
      const Graph kernels = fused(graph);
      const Graph& first =
          std::ranges::find_if(kernels.nodes(), [](const Node& node) { return node.kernel != nullptr; })->kernel->body;
      for (const Op op : {Op::kContract, Op::kReduceSum, Op::kReduceVariance})
        EXPECT_TRUE(std::ranges::any_of(first.nodes(), [&](const Node& node) { return node.is(op); }))
            << format << side;
      EXPECT_TRUE(matches_interpreter(graph)) << format << side;
    }
  }
}

TEST(Convolution, CutsALargeImageAndManyChannelsIntoBlocks) {
  EXPECT_TRUE(matches_interpreter(Convolution{1, 35, 18, 1, {30, 31}, {3, 3}}.graph()));
  EXPECT_TRUE(matches_interpreter(Convolution{1, 9, 9, 9, {3, 700}, {2, 5}}.graph()));
  EXPECT_TRUE(matches_interpreter(Convolution{2, 70, 90, 1, {2, 2}, {3, 3}}.graph()));
}

TEST(RandomGraph, ConvolutionsMatchTheInterpreterOnTheCpu) {
  for (const uint64_t seed : test_seeds(12, 0, 1)) {
    std::mt19937_64 random(seed);
    const auto draw = [&](int64_t least, int64_t most) {
      return least + static_cast<int64_t>(random() % (most - least + 1));
    };
    const int64_t groups = std::array{int64_t{1}, draw(2, 3), draw(4, 20)}[draw(0, 2)];
    const auto channels = [&] { return groups * (groups > 3 ? draw(0, 4) / 4 + 1 : draw(1, 36 / groups)); };
    const Convolution convolution{draw(1, 3),
                                  channels(),
                                  channels(),
                                  groups,
                                  {draw(7, 30), draw(9, 30)},
                                  {draw(1, 4), draw(1, 5)},
                                  {draw(1, 3), draw(1, 2)},
                                  {draw(1, 2), draw(1, 2)},
                                  {draw(0, 2), draw(0, 1), draw(0, 3), draw(0, 2)},
                                  draw(0, 1) == 0 ? "NCHW" : "NHWC",
                                  std::array{kFloat32, kFloat32, kFloat16, kFloat64}[draw(0, 3)],
                                  draw(0, 1) == 0};
    EXPECT_TRUE(matches_interpreter(convolution.graph())) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gkfuse
