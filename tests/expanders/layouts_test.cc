#include <numeric>

#include "tests/support/ascend.h"

namespace gkfuse {
namespace {

constexpr Attr<std::string> kName{"layout"};

struct Example {
  std::string layout;
  Ints logical;
  Ints stored;
  /// Where the last element goes.
  Ints last;
};

const std::vector<Example> kExamples = {
    {"NC1HWC0", {2, 19, 3, 5}, {2, 2, 3, 5, 16}, {1, 1, 2, 4, 2}},
    {"NDC1HWC0", {2, 19, 4, 3, 5}, {2, 4, 2, 3, 5, 16}, {1, 3, 1, 2, 4, 2}},
    {"FRACTAL_NZ", {2, 18, 35}, {2, 3, 2, 16, 16}, {1, 2, 1, 1, 2}},
    {"FRACTAL_Z", {18, 19, 3, 5}, {30, 2, 16, 16}, {29, 1, 1, 2}},
    {"FRACTAL_Z_3D", {18, 19, 2, 3, 5}, {60, 2, 16, 16}, {59, 1, 1, 2}},
    {"C1HWNCoC0", {2, 19, 3, 5}, {2, 3, 5, 2, 16, 16}, {1, 2, 4, 1, 2, 2}},
};

TEST(Layouts, PutEachElementInItsPlaceAmongZerosAndTakeItBack) {
  for (const Example& example : kExamples) {
    SCOPED_TRACE(example.layout);
    const Shape shape(example.logical.begin(), example.logical.end());
    Numbers numbers(element_count(shape).value());
    std::iota(numbers.begin(), numbers.end(), 1);
    TestGraph g;
    const Value blocked = g.op("Block", {g.given(example.logical, numbers)}, {kName(example.layout)})[0];
    ASSERT_EQ(static_shape(blocked.shape()), example.stored);
    const Values values = {blocked, g.op("Unblock", {blocked}, {kName(example.layout), attr::kShape(shape)})[0]};
    const std::vector<Numbers> found = g.run(values);
    const Ints strides = row_major_strides(example.stored);
    EXPECT_EQ(found[0][std::inner_product(strides.begin(), strides.end(), example.last.begin(), int64_t{0})],
              numbers.back());
    EXPECT_EQ(std::ssize(found[0]) - std::ranges::count(found[0], 0), std::ssize(numbers));
    EXPECT_EQ(found[1], numbers);
    EXPECT_TRUE(ascend::simulates_right(g.with_outputs(values)));
  }
}

Graph sum_of_unblocked(int64_t channels) {
  TestGraph g;
  const Value x =
      g.op("Unblock", {exp(g.in({2, 2, 3, 5, 16}))}, {kName("NC1HWC0"), attr::kShape({2, channels, 3, 5})})[0];
  return g.with_outputs({sum(x, {0, 1, 2, 3})});
}

TEST(Layouts, AConversionOfWholeBlocksFuses) { EXPECT_THAT(patterns(sum_of_unblocked(32)), ElementsAre("reduce")); }

TEST(Layouts, PaddingStaysOutOfASum) {
  const NamedTensors results = run_fused(sum_of_unblocked(19), {{"x0", Tensor(kFloat32, {2, 2, 3, 5, 16})}});
  EXPECT_THAT(numbers_of(results.at("y0")), ElementsAre(2 * 19 * 3 * 5));
}

}  // namespace
}  // namespace gkfuse
