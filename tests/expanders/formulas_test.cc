// Each composite, compiled, against numbers that were worked out without its formula.
#include <numbers>

#include "tests/support/testing.h"

namespace gkfuse {
namespace {

using std::numbers::ln2;

class Formula : public testing::Test {
 protected:
  Value of(const Numbers& numbers) { return g.given({std::ssize(numbers)}, numbers); }
  std::vector<Numbers> all(const std::string& op, const Values& operands, const Attributes& attrs = {}) {
    return g.run(g.op(op, operands, attrs));
  }
  Numbers one(const std::string& op, const Values& operands, const Attributes& attrs = {}) {
    return all(op, operands, attrs)[0];
  }

  TestGraph g;
};

TEST_F(Formula, Activations) {
  EXPECT_THAT(one("GeLU", {of({-10, -1, 0, 1, 1e20})}), is_near({0, -0.15880801, 0, 0.84119199, 1e20F}));
  EXPECT_THAT(one("Softsign", {of({-3, 0, 1})}), is_near({-0.75, 0, 0.5}));
  EXPECT_THAT(one("ReLU", {of({-3, kNaN, 1})}), is_near({0, kNaN, 1}));
  EXPECT_THAT(one("ReluGrad", {of({5, 6, kInf}), of({1, 0, -1})}), ElementsAre(5, 0, 0));
  EXPECT_THAT(one("Softmax", {of({1000, 1000, -kInf})}), is_near({0.5, 0.5, 0}));
  EXPECT_THAT(one("LogSoftmax", {of({0, 0, -500})}), is_near({-ln2, -ln2, -500 - ln2}, 1e-4));
}

TEST_F(Formula, AsMindSporesCpuKernels) {
  const Value x = of({kNaN, 1, 7});
  EXPECT_THAT(one("OrderedMaximum", {x, of({2, kNaN, 2})}), is_near({2, kNaN, 7}));
  EXPECT_THAT(one("OrderedMinimum", {x, of({2, kNaN, 2})}), is_near({2, kNaN, 2}));
  EXPECT_THAT(one("OrderedClamp", {x, of({2}), of({6})}), ElementsAre(2, 2, 6));
  EXPECT_THAT(one("GuardedDiv", {x, of({0, -0.0, 2})}), ElementsAre(-kInf, kInf, 3.5));
  const Value rows = g.given({2, 3}, {kNaN, 1, 7, 1, kNaN, 7});
  EXPECT_THAT(one("OrderedReduceMax", {rows}, {attr::kAxes({1})}), is_near({kNaN, 7}));
  EXPECT_THAT(one("OrderedReduceMin", {rows}, {attr::kAxes({1})}), is_near({kNaN, 1}));
  EXPECT_THAT(one("DropoutGrad", {of({3, 4}), of({1, 0})}, {{"keep_prob", 0.5}}), ElementsAre(6, 0));
}

TEST_F(Formula, Arithmetic) {
  const Value x = g.given({2, 2}, {1, 4, 16, 64});
  EXPECT_THAT(one("Rsqrt", {x}), ElementsAre(1, 0.5, 0.25, 0.125));
  EXPECT_THAT(one("Reciprocal", {of({4})}), ElementsAre(0.25));
  EXPECT_THAT(one("AddN", {x, x, x}), ElementsAre(3, 12, 48, 192));
  EXPECT_THAT(one("ReduceMean", {x}, {attr::kAxes({0})}), ElementsAre(8.5, 34));
  EXPECT_THAT(all("SquareSumAll", {of({1, 2}), of({3, 4})}), ElementsAre(Numbers{5}, Numbers{25}));
  EXPECT_THAT(one("ElemAny", {x > 63}), ElementsAre(1));
  EXPECT_THAT(one("ElemAny", {x > 64}), ElementsAre(0));
}

TEST_F(Formula, BiasFollowsTheFormat) {
  const Value x = g.given({1, 2, 2}, {1, 2, 3, 4});
  EXPECT_THAT(one("BiasAdd", {x, of({10, 20})}), ElementsAre(11, 12, 23, 24));
  EXPECT_THAT(one("BiasAdd", {x, of({10, 20})}, {{"format", std::string("NHWC")}}), ElementsAre(11, 22, 13, 24));
  EXPECT_THAT(one("BiasAddGrad", {x}), ElementsAre(3, 7));
}

TEST_F(Formula, ATieGoesToTheFirstOperand) {
  const Values operands = {of({1, 2, 3}), of({2}), of({10, 20, 40})};
  EXPECT_THAT(all("MaximumGrad", operands), ElementsAre(Numbers{0, 20, 40}, Numbers{10}));
  EXPECT_THAT(all("MinimumGrad", operands), ElementsAre(Numbers{10, 20, 0}, Numbers{40}));
}

TEST_F(Formula, LossesAreNeitherClampedNorOverflow) {
  EXPECT_THAT(one("SigmoidCrossEntropyWithLogits", {of({0, 200, -200}), of({1, 0, 0})}), is_near({ln2, 200, 0}));
  const std::vector<Numbers> loss =
      all("SoftmaxCrossEntropyWithLogits", {g.given({1, 3}, {100, 0, -kInf}), g.given({1, 3}, {0, 1, 0})});
  EXPECT_THAT(loss, ElementsAre(is_near({100}), is_near({1, -1, 0})));
}

TEST_F(Formula, LayerNormGivesTheMeanAndTheBiasedVariance) {
  const std::vector<Numbers> results =
      all("LayerNorm", {g.given({1, 2}, {1, 7}), of({5, 10}), of({0, 1})}, {{"epsilon", 16.0}});
  EXPECT_THAT(results, ElementsAre(is_near({-3, 7}), Numbers{4}, Numbers{9}));
}

TEST_F(Formula, AdamUpdatesAllThreeInPlace) {
  const auto step = [&](bool nesterov) {
    return all("Adam",
               {of({10}), of({2}), of({28}), of({0.5}), of({0.75}), of({3}), of({0.75}), of({0.5}), of({1}), of({2})},
               {{"use_nesterov", nesterov}});
  };
  EXPECT_THAT(step(false), ElementsAre(is_near({8.8}), Numbers{2}, Numbers{16}));
  const Values operands = {of({10}), of({6}),    of({28}),  of({0.5}), of({0.75}),
                           of({3}),  of({0.75}), of({0.5}), of({1}),   of({2})};
  EXPECT_THAT(one("Adam", operands, {{"use_nesterov", true}}), is_near({10 - 3 * 4.25 / 5}));
  EXPECT_EQ(g.graph().results().size(), 6);
}

TEST_F(Formula, Arrays) {
  const Value x = g.given({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(one("OnesLike", {of({kNaN, 2})}), ElementsAre(1, 1));
  EXPECT_THAT(one("Slice", {x}, {attr::kBegin({0, 1}), {"size", Shape{1, -1}}}), ElementsAre(2, 3));
  EXPECT_THAT(one("UnPadAkg", {x}, {attr::kTail({0, 2})}), ElementsAre(1, 4));
  EXPECT_THAT(all("Split", {x}, {{"output_num", int64_t{2}}}), ElementsAre(Numbers{1, 2, 3}, Numbers{4, 5, 6}));
  EXPECT_THAT(one("StridedSlice", {x},
                  {attr::kBegin({-1, 9}),
                   attr::kEnd({0, 0}),
                   attr::kStrides({1, -2}),
                   {"shrink_axis_mask", int64_t{1}},
                   {"end_mask", int64_t{2}}}),
              ElementsAre(6, 4));
  EXPECT_THAT(one("OneHot", {g.given({3}, {1, -1, 0}, kInt32), of({7}), of({0})}, {{"depth", int64_t{2}}}),
              ElementsAre(0, 7, 0, 0, 7, 0));
}

TEST_F(Formula, AProductOfDepthOneIsElementwise) {
  const Values outer = g.op("MatMul", {g.given({1, 2}, {1, 2}), g.given({1, 3}, {3, 4, 5})}, {{"transpose_a", true}});
  EXPECT_THAT(patterns(g.with_outputs(outer)), ElementsAre("elementwise"));
  EXPECT_THAT(g.run(outer)[0], ElementsAre(3, 4, 5, 6, 8, 10));
}

TEST_F(Formula, Conv2DPadsTheEndFirstInSameMode) {
  const Values operands = {g.given({1, 1, 2, 2}, {1, 2, 3, 4}), g.given({1, 1, 2, 2}, {1, 10, 100, 1000})};
  EXPECT_THAT(one("Conv2D", operands, {{"pad_mode", std::string("same")}}), ElementsAre(4321, 402, 43, 4));
}

TEST_F(Formula, MustHaveAResult) {
  EXPECT_THAT([&] { g.op("Unstack", {g.in({0, 3})}); }, throws<Unsupported>("no result"));
}

TEST_F(Formula, RefusesSizesThatOverflow) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  const auto overflows = throws<BadInput>("does not fit in 64 bits");
  EXPECT_THAT([&] { g.op("PadV3", {g.in({4})}, {{"paddings", Ints{INT64_MIN, 0}}}); }, overflows);
  EXPECT_THAT([&] { g.op("DetTriangle", {g.in({0, kHuge, kHuge})}); }, overflows);
  EXPECT_THAT([&] { g.op("ElementCount", {}, {attr::kShape({kHuge, kHuge})}); }, overflows);
}

TEST_F(Formula, HalfPrecisionIsComputedWideAndRoundedOnce) {
  const Value x = g.given({4}, {60000}, kFloat16);
  EXPECT_THAT(one("ReduceMean", {x}), ElementsAre(60000));
  EXPECT_THAT(one("AddN", {x, x, -x}), testing::Each(60000));
}

TEST_F(Formula, AFractalOperandKeepsItsPaddingOutOfTheResult) {
  const Value padded = reshape(g.given({1, 1, 16, 16}, {1}), {2, 4}, Layout::kFractalNZ);
  EXPECT_THAT(one("Softmax", {padded}), testing::AllOf(testing::SizeIs(8), testing::Each(0.25)));
}

TEST_F(Formula, TakeTheMeanOfNarrowIntegersWithoutOverflow) {
  TestGraph g;
  EXPECT_THAT(g.run({g.op("ReduceMean", {g.given({256}, {1}, kUInt8)})[0],
                     g.op("ReduceMean", {g.given({3}, {100}, kInt8)})[0]}),
              ElementsAre(Numbers{1}, Numbers{100}));
}

}  // namespace
}  // namespace gkfuse
