#include "ir/reference/scalar_ops.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

Real cast_to(DType dtype, Real number) { return Scalar::of(dtype, number).real(); }

Real on(Op op, DType dtype, Real a, Real b) {
  return evaluate(op, dtype, {Scalar::of(dtype, a), Scalar::of(dtype, b)}).real();
}

TEST(Scalar, HalfPrecisionBitsSurviveARoundTrip) {
  for (const DType dtype : {kFloat16, kBFloat16}) {
    for (uint64_t bits = 0; bits < 0x10000; ++bits) {
      const Real number = Scalar{dtype, bits}.real();
      ASSERT_TRUE(std::isnan(number) || Scalar::of(dtype, number).bits == bits) << bits;
    }
  }
  EXPECT_EQ(Scalar::of(kFloat16, 1).bits, 0x3c00);
  EXPECT_EQ(Scalar::of(kBFloat16, -2).bits, 0xc000);
}

TEST(Scalar, RoundsOnceToNearestEven) {
  EXPECT_EQ(cast_to(kFloat16, 1 + 0x1p-11), 1);
  EXPECT_EQ(cast_to(kFloat16, 1 + 0x3p-11), 1 + 0x1p-9);
  EXPECT_EQ(cast_to(kFloat16, 1 + 0x1p-11 + 0x1p-40), 1 + 0x1p-10);
  EXPECT_EQ(cast_to(kFloat16, 65519), 65504);
  EXPECT_EQ(cast_to(kFloat16, 65520), kInf);
  EXPECT_EQ(cast_to(kFloat16, 0x1p-25), 0);
  EXPECT_EQ(cast_to(kFloat16, 0x1.1p-25), 0x1p-24);
  EXPECT_TRUE(std::isnan(cast_to(kBFloat16, kNaN)));
}

TEST(Scalar, CastsToIntegersTruncateAndSaturate) {
  EXPECT_EQ(cast_to(kInt32, -2.9), -2);
  EXPECT_EQ(cast_to(kInt32, 3e9), INT32_MAX);
  EXPECT_EQ(cast_to(kInt64, -kInf), INT64_MIN);
  EXPECT_EQ(cast_to(kUInt8, -1), 0);
  EXPECT_EQ(cast_to(kInt32, kNaN), 0);
  EXPECT_EQ(cast_to(kBool, kNaN), 1);
}

TEST(ScalarOps, IntegerDivisionNeverTraps) {
  EXPECT_EQ(on(Op::kDiv, kInt32, -7, 2), -3);
  EXPECT_EQ(on(Op::kFloorDiv, kInt32, -7, 2), -4);
  EXPECT_EQ(on(Op::kFloorMod, kInt32, 7, -2), -1);
  EXPECT_EQ(on(Op::kFloorDiv, kInt32, 7, 0), 0);
  EXPECT_EQ(on(Op::kFloorMod, kInt32, 7, 0), 0);
  EXPECT_EQ(on(Op::kDiv, kInt64, INT64_MIN, -1), INT64_MIN);
}

TEST(ScalarOps, AShiftByTooManyPlacesLeavesOnlyTheSign) {
  EXPECT_EQ(on(Op::kLeftShift, kInt8, 3, 6), -64);
  EXPECT_EQ(on(Op::kLeftShift, kInt32, 3, 32), 0);
  EXPECT_EQ(on(Op::kLeftShift, kInt64, 3, -1), 0);
  EXPECT_EQ(on(Op::kRightShift, kInt16, -7, 1), -4);
  EXPECT_EQ(on(Op::kRightShift, kInt64, -7, 64), -1);
  EXPECT_EQ(on(Op::kRightShift, kUInt8, 200, 7), 1);
  EXPECT_EQ(on(Op::kRightShift, kUInt8, 200, 8), 0);
}

TEST(ScalarOps, IntegersWrap) {
  EXPECT_EQ(on(Op::kAdd, kInt8, 127, 1), -128);
  EXPECT_EQ(on(Op::kPow, kUInt8, 3, 6), 729 % 256);
  EXPECT_EQ(on(Op::kPow, kInt32, -1, -3), -1);
  EXPECT_EQ(on(Op::kPow, kInt32, 2, -1), 0);
}

TEST(ScalarOps, FloatRemaindersAreExact) {
  EXPECT_EQ(on(Op::kFloorMod, kFloat32, 1e10, 3), 1);
  EXPECT_EQ(on(Op::kFloorMod, kFloat32, -1, 3), 2);
  EXPECT_EQ(on(Op::kFloorDiv, kFloat32, 1, 0.1), 9);
  EXPECT_EQ(on(Op::kRound, kFloat32, 2.5, 0), 2);
}

TEST(ScalarOps, ExtremesPropagateNaNAndOrderZeros) {
  EXPECT_TRUE(std::isnan(on(Op::kMaximum, kFloat32, 1, kNaN)));
  EXPECT_TRUE(std::isnan(on(Op::kMinimum, kFloat32, kNaN, 1)));
  EXPECT_FALSE(std::signbit(on(Op::kMaximum, kFloat32, -0.0, 0.0)));
  EXPECT_TRUE(std::signbit(on(Op::kMinimum, kFloat32, 0.0, -0.0)));
}

}  // namespace
}  // namespace gkfuse
