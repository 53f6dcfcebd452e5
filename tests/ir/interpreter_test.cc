#include "ir/reference/comparison.h"
#include "plugin/pipeline.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

/// A function of one input, interpreted.
BoundedResults reference(const Tensor& input, const std::function<Value(Value)>& function) {
  TestGraph g;
  return interpret(reference_form(g.with_outputs({function(g.given(input))})), {{"x0", input}});
}

Numbers values(const std::function<Value(Value)>& function) {
  return numbers_of(reference(tensor(kFloat32, {2, 3}, {1, 2, 3, 4, 5, 6}), function).at("y0").value);
}

/// The reference's own result, with its first element moved by some steps of its type.
NamedTensors nudged(const BoundedResults& results, int steps) {
  Tensor moved = results.at("y0").value.clone();
  moved.set(0, {moved.dtype(), moved.at(0).bits + steps});
  return {{"y0", moved}};
}

TEST(Interpreter, MovesElements) {
  EXPECT_THAT(values([](Value x) { return transpose(x, {1, 0}); }), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(values([](Value x) { return pad(crop(x, {1, 1}, {1, 2}), {0, 1}, {0, 0}); }), ElementsAre(0, 5, 6));
  EXPECT_THAT(values([](Value x) {
                return x.builder().emit(Op::kConcat, {x, -x}, {attr::kAxis(1)});
              }),
              ElementsAre(1, 2, 3, -1, -2, -3, 4, 5, 6, -4, -5, -6));
  EXPECT_THAT(values([](Value x) {
                return x.builder().emit(Op::kWindow, {x}, {attr::kAxis(1), attr::kSize(2)});
              }),
              ElementsAre(1, 2, 2, 3, 4, 5, 5, 6));
}

TEST(Interpreter, ReducesAndMultiplies) {
  EXPECT_THAT(values([](Value x) { return sum(x, {0}); }), ElementsAre(5, 7, 9));
  EXPECT_THAT(values([](Value x) { return reduce(Op::kReduceProd, x, {1}); }), ElementsAre(6, 120));
  EXPECT_THAT(values([](Value x) {
                return x.builder().emit(Op::kContract, {x, transpose(x, {1, 0})});
              }),
              ElementsAre(14, 32, 32, 77));
}

TEST(Bounds, ExactlyRoundedOperatorsMustMatchToTheBit) {
  const BoundedResults results = reference(tensor(kFloat32, {1}, {0.3}), [](Value x) { return sqrt(x * x + 1) / 3; });
  EXPECT_TRUE(compare(results, nudged(results, 0)).ok());
  EXPECT_FALSE(compare(results, nudged(results, 1)).ok());
}

TEST(Bounds, TheSignOfZeroCounts) {
  const BoundedResults results = reference(tensor(kFloat32, {1}, {0}), [](Value x) { return -x; });
  EXPECT_EQ(compare(results, {{"y0", tensor(kFloat32, {1}, {0.0})}}).problem, "y0[0] is 0, expected -0");
}

TEST(Bounds, AMathFunctionMayBeFourUlpOff) {
  const BoundedResults results = reference(tensor(kFloat32, {1}, {0.3}), [](Value x) { return exp(x); });
  EXPECT_TRUE(compare(results, nudged(results, -4)).ok());
  EXPECT_FALSE(compare(results, nudged(results, 5)).ok());
  EXPECT_FALSE(compare(results, {{"y0", tensor(kFloat32, {1}, {kNaN})}}).ok());
}

TEST(Bounds, ASumThatLosesOneTermIsWrong) {
  const BoundedResults results = reference(tensor(kFloat32, {10000}, {1}), [](Value x) { return sum(x, {0}); });
  EXPECT_TRUE(compare(results, nudged(results, 20)).ok());
  EXPECT_FALSE(compare(results, {{"y0", tensor(kFloat32, {1}, {9999})}}).ok());
}

TEST(Bounds, APoleWithinReachIsUncheckedAndSaysSo) {
  const BoundedResults results = reference(tensor(kFloat32, {2}, {0, 1}), [](Value x) { return 1 / (exp(x) - 1); });
  const Comparison comparison = compare(results, nudged(results, -99));
  EXPECT_TRUE(comparison.ok());
  EXPECT_EQ(comparison.unchecked, 1);
}

TEST(Bounds, ARecordingThatIsWrongFailsARightResult) {
  const BoundedResults results = reference(tensor(kFloat32, {1}, {0.3}), [](Value x) { return exp(x); });
  EXPECT_TRUE(compare(results, nudged(results, 0), nudged(results, 3)).ok());
  EXPECT_FALSE(compare(results, nudged(results, 0), nudged(results, 30)).ok());
}

TEST(RandomInputs, StayInEachOperatorsDomain) {
  TestGraph g;
  const Graph graph = g.with_outputs({log(1 - g.in({500})) + unary(Op::kACos, g.in({500})) / sqrt(g.in({500}))});
  const Numbers numbers = numbers_of(interpret(graph, inputs_for(graph)).at("y0").value);
  EXPECT_TRUE(std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); }));
  EXPECT_TRUE(inputs_for(graph, 1) == inputs_for(graph, 1));
  EXPECT_FALSE(inputs_for(graph, 1) == inputs_for(graph, 2));
}

}  // namespace
}  // namespace gkfuse
