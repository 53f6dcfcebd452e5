#include "fusion/passes/simplify.h"

#include "tests/support/testing.h"

namespace gkfuse {
namespace {

/// The operators that are left of a function of one input, without constants.
Strings simplified(const std::function<Value(Value)>& function, DType dtype = kFloat32) {
  TestGraph g;
  const Graph graph = simplify(g.with_outputs({function(g.in({2, 3}, dtype))}));
  Strings ops;
  for (const Node& node : graph.nodes()) {
    if (!node.is(Op::kConstant)) ops.push_back(node.op->name);
  }
  return ops;
}

TEST(Simplify, DropsWhatChangesNoInput) {
  EXPECT_EQ(simplified([](Value x) { return -(-((x * 1 + -0.0 - 0.0) / 1)); }), Strings{});
  EXPECT_EQ(simplified([](Value x) { return x + 0; }, kInt32), Strings{});
  EXPECT_EQ(simplified([](Value x) { return transpose(transpose(x, {1, 0}), {1, 0}); }), Strings{});
  EXPECT_EQ(simplified([](Value x) { return reshape(reshape(x, {6}), {2, 3}); }), Strings{});
  EXPECT_EQ(simplified([](Value x) { return cast(cast(x, kFloat32), kFloat16); }, kFloat16), Strings{});
}

TEST(Simplify, KeepsWhatChangesSomeInput) {
  EXPECT_THAT(simplified([](Value x) { return x + 0.0; }), ElementsAre("Add"));
  EXPECT_THAT(simplified([](Value x) { return x * 0; }), ElementsAre("Mul"));
  EXPECT_THAT(simplified([](Value x) { return binary(Op::kSub, x, x); }), ElementsAre("Sub"));
  EXPECT_THAT(simplified([](Value x) { return x * 3 * 5; }), ElementsAre("Mul", "Mul"));
  EXPECT_THAT(simplified([](Value x) { return log(exp(x)); }), ElementsAre("Exp", "Log"));
  EXPECT_THAT(simplified([](Value x) { return cast(cast(x, kFloat16), kFloat32); }), ElementsAre("Cast", "Cast"));
}

TEST(Simplify, MultipliesByAReciprocalOnlyIfThatIsExact) {
  EXPECT_THAT(simplified([](Value x) { return x / 8; }), ElementsAre("Mul"));
  EXPECT_THAT(simplified([](Value x) { return x / 3; }), ElementsAre("RealDiv"));
  EXPECT_THAT(simplified([](Value x) { return x / 0x1p-20; }, kFloat16), ElementsAre("RealDiv"));
  // A host may flush a subnormal divisor or reciprocal.
  EXPECT_THAT(simplified([](Value x) { return x / 0x1p127; }), ElementsAre("RealDiv"));
  EXPECT_THAT(simplified([](Value x) { return x / 0x1p-127; }), ElementsAre("RealDiv"));
}

TEST(Simplify, FoldsConstantsThroughBroadcasts) {
  const auto function = [](Value x) { return x * (filled(x.builder(), Scalar::of(kFloat32, 3), {2, 3}) - 2); };
  EXPECT_EQ(simplified(function), Strings{});
}

TEST(Simplify, MergesEqualNodesAndDropsDeadOnes) {
  const auto function = [](Value x) {
    log(x);
    return exp(x) + exp(x);
  };
  EXPECT_THAT(simplified(function), ElementsAre("Exp", "Add"));
}

TEST(Simplify, KeepsAnUpdateThatNothingUses) {
  const auto function = [](Value x) {
    x.builder().emit(Op::kAssign, {x, -x});
    return x;
  };
  EXPECT_THAT(simplified(function), ElementsAre("Neg", "Assign"));
}

}  // namespace
}  // namespace gkfuse
