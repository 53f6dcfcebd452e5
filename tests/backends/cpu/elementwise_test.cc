// Every elementwise operator in every type, on all pairs of awkward numbers.
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

std::vector<Scalar> awkward(DType dtype) {
  std::vector<Scalar> scalars;
  for (const Real size : {0.0L,           1.0L,           2.0L,    3.0L,     7.0L,
                          0.1L,           0.5L,           1.5L,    2.5L,     1.00048828125001L,
                          127.0L,         255.9L,         300.0L,  65519.0L, 65520.0L,
                          1e-6L,          1e-40L,         1e-310L, 1e10L,    2147483648.0L,
                          16842753.0L,    0x1.01p60L + 1, 0x1p63L, 3.4e38L,  1e300L,
                          Real{INFINITY}, Real{NAN}}) {
    for (const Scalar scalar : {Scalar::of(dtype, size), Scalar::of(dtype, -size)}) {
      if (std::ranges::find(scalars, scalar) == scalars.end()) scalars.push_back(scalar);
    }
  }
  return scalars;
}

class Elementwise : public testing::TestWithParam<DType> {
 protected:
  void SetUp() override {
    const std::vector<Scalar> scalars = awkward(GetParam());
    const int64_t count = std::ssize(scalars);
    Tensor left(GetParam(), {count * count});
    Tensor right(GetParam(), {count * count});
    for (int64_t i = 0; i < left.size(); ++i) {
      left.set(i, scalars[i / count]);
      right.set(i, scalars[i % count]);
    }
    x = g.given(left);
    y = g.given(right);
    inputs = {{"x0", left}, {"x1", right}};
  }

  TestGraph g;
  Value x;
  Value y;
  NamedTensors inputs;
};

TEST_P(Elementwise, OperatorsMatchTheInterpreter) {
  int accepted = 0;
  for (int code = 0; code < static_cast<int>(Op::kSelect); ++code) {
    const OpDef& op = definition(static_cast<Op>(code));
    Values results;
    try {
      results = g.emit(op, op.operands.size() == 1 ? Values{x} : Values{x, y});
    } catch (const std::runtime_error&) {
      continue;  // It does not take this type.
    }
    ++accepted;
    EXPECT_TRUE(matches_interpreter(g.with_outputs(results), inputs)) << op.name;
  }
  EXPECT_GE(accepted, 13);
  EXPECT_TRUE(matches_interpreter(g.with_outputs({select(x < y, x, y)}), inputs));
}

TEST_P(Elementwise, CastsMatchTheInterpreter) {
  Values results;
  for (int dtype = 0; dtype < static_cast<int>(kComplex64); ++dtype)
    results.push_back(cast(x, static_cast<DType>(dtype)));
  EXPECT_TRUE(matches_interpreter(g.with_outputs(results), inputs));
}

TEST_P(Elementwise, ConstantOperandsChangeNoResult) {
  Values results;
  for (const double number : {0.0, -0.0, 1.0, -1.0, 2.0, 3.0, kNaN, kInf}) {
    for (const Op op :
         {Op::kMaximum, Op::kMinimum, Op::kLessEqual, Op::kAdd, Op::kSub, Op::kMul, Op::kDiv, Op::kFloorMod}) {
      if (GetParam() == kBool && op >= Op::kAdd && op <= Op::kPow) continue;
      results.insert(results.end(), {binary(op, x, number), binary(op, number, x)});
    }
    if (!is_integer(GetParam())) continue;
    for (const Op op : {Op::kLeftShift, Op::kRightShift})
      results.insert(results.end(), {binary(op, x, number), binary(op, number, x)});
  }
  EXPECT_TRUE(matches_interpreter(g.with_outputs(results), inputs));
}

INSTANTIATE_TEST_SUITE_P(Type, Elementwise,
                         testing::Values(kBool, kInt8, kInt16, kInt32, kInt64, kUInt8, kUInt16, kUInt32, kUInt64,
                                         kFloat16, kBFloat16, kFloat32, kFloat64),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST(Strictness, NeverContractsAProductIntoASum) {
  TestGraph g;
  const Value x = g.given({40}, {1 + 0x1p-12});
  // The square is 1 + 2^-11 + 2^-24, and its last term is lost to rounding.
  EXPECT_THAT(g.run({x * x - g.given({40}, {1 + 0x1p-11})})[0], testing::Each(0));
}

TEST(Strictness, NeverReassociates) {
  TestGraph g;
  EXPECT_THAT(g.run({g.given({40}, {1}) + 1e8 - 1e8})[0], testing::Each(0));
}

TEST(Strictness, RoundsEveryHalfPrecisionResult) {
  for (const DType dtype : {kFloat16, kBFloat16}) {
    TestGraph g;
    EXPECT_THAT(g.run({cast(g.given({40}, {1}, dtype) + 4096 - 4096, kFloat32)})[0], testing::Each(0));
  }
}

TEST(Complex, IsBuiltMovedAndTakenApart) {
  TestGraph g;
  const Value z = transpose(binary(Op::kComplex, g.given({2, 2}, {1, 2, 3, 4}), g.given({2}, {-1, -2})), {1, 0});
  const std::vector<Numbers> parts = g.run({unary(Op::kCReal, z), unary(Op::kCImag, z), z});
  EXPECT_THAT(parts[0], ElementsAre(1, 3, 2, 4));
  EXPECT_THAT(parts[1], ElementsAre(-1, -1, -2, -2));
}

}  // namespace
}  // namespace gkfuse
