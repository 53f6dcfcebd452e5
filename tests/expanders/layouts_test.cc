#include <numeric>

#include "expanders/assign_layouts.h"
#include "expanders/composites.h"
#include "expanders/expand.h"
#include "fusion/passes/simplify.h"
#include "tests/support/ascend.h"

namespace gkfuse {
namespace {

Value converted(Value x, Layout layout) {
  return x.builder().emit_typed(conversion_op(), {x}, {}, {{x.dtype(), x.shape(), layout}})[0];
}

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
    const Value blocked = converted(g.given(example.logical, numbers), parse_layout(example.layout));
    ASSERT_EQ(static_shape(blocked.type().stored_shape()), example.stored);
    const Values values = {blocked, converted(blocked, Layout::kRowMajor)};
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
  return g.with_outputs({sum(exp(g.in({2, channels, 3, 5}, kFloat32, Layout::kNC1HWC0)), {0, 1, 2, 3})});
}

TEST(Layouts, AConversionOfWholeBlocksFuses) { EXPECT_THAT(patterns(sum_of_unblocked(32)), ElementsAre("reduce")); }

TEST(Layouts, PaddingStaysOutOfASum) {
  const NamedTensors results = run_fused(sum_of_unblocked(19), {{"x0", Tensor(kFloat32, {2, 2, 3, 5, 16})}});
  EXPECT_THAT(numbers_of(results.at("y0")), ElementsAre(2 * 19 * 3 * 5));
}

int64_t conversions_in(const Graph& graph) {
  const Graph assigned = simplify(expand(assign_layouts(graph)));
  return std::ranges::count_if(assigned.nodes(), [](const Node& node) { return node.is(Op::kTranspose); });
}

TEST(Layouts, FormulasStayOnBlocksAndKeepThePaddingOut) {
  for (const Example& example : kExamples) {
    SCOPED_TRACE(example.layout);
    const Layout layout = parse_layout(example.layout);
    TestGraph g;
    const Value x = g.in({example.logical.begin(), example.logical.end()}, kFloat32, layout);
    const Graph graph = g.with_outputs({converted(g.op("Softmax", {x + 1}, {attr::kAxes({1})})[0], layout)});
    EXPECT_EQ(conversions_in(graph), 0);
    EXPECT_TRUE(ascend::simulates_right(graph));
  }
}

TEST(Layouts, TheSideWithFewerBytesIsConverted) {
  const Shape shape = {2, 32, 3, 5};
  for (const Layout most : {Layout::kRowMajor, Layout::kNC1HWC0}) {
    TestGraph g;
    const Value odd_one = g.in(shape, kFloat32, most == Layout::kRowMajor ? Layout::kNC1HWC0 : Layout::kRowMajor);
    const Value y = odd_one * g.in(shape, kFloat32, most) + g.in(shape, kFloat32, most);
    const Graph graph = g.with_outputs({converted(y, most)});
    EXPECT_EQ(conversions_in(graph), 1);
    EXPECT_EQ(ascend::launches_of(graph).size(), 1);
    EXPECT_TRUE(ascend::simulates_right(graph));
  }
}

}  // namespace
}  // namespace gkfuse
