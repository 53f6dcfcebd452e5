#include "ir/printer.h"
#include "ir/verifier.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

TEST(Extent, IsAPolynomial) {
  const Extent n = Extent::symbol("n");
  const Extent m = Extent::symbol("m");
  EXPECT_EQ((n + 1) * (n - 1), n * n - 1);
  EXPECT_TRUE((n - n + 3).is_static());
  EXPECT_EQ((n * m * 6 + n * 2).divided_by(n * 2), m * 3 + 1);
  EXPECT_EQ((n + 1).divided_by(n), std::nullopt);
  EXPECT_EQ((n * m + 1).substitute({{"n", 4}, {"m", 5}}), 21);
  EXPECT_EQ(to_string(n * m * 2 + 1), "2*m*n+1");
}

TEST(Extent, RefusesToOverflow) {
  EXPECT_THAT([] { element_count({int64_t{1} << 40, int64_t{1} << 40}); }, throws<BadInput>("does not fit in 64 bits"));
  EXPECT_THAT([] { Extent(INT64_MIN).divided_by(-1); }, throws<BadInput>("does not fit in 64 bits"));
  EXPECT_THAT(
      [] {
        (TensorType{kFloat16, {1, INT64_MAX, 1, 1}, Layout::kNC1HWC0}).stored_count();
      },
      throws<BadInput>("does not fit in 64 bits"));
}

TEST(Extent, EstimatesNoMoreThanATensorHolds) {
  const Extent n = Extent::symbol("n");
  EXPECT_EQ(ceil_div(n * 2 + 1, 16).estimate(), 17);
  EXPECT_EQ(element_count(Shape(20, n)).estimate(), int64_t{1} << 40);
}

TEST(TensorType, FractalNzPadsToWholeTiles) {
  EXPECT_EQ((TensorType{kFloat16, {3, 40, 17}, Layout::kFractalNZ}.stored_shape()), (Shape{3, 2, 3, 16, 16}));
}

TEST(Builder, SaysWhatItExpectedAndWhatItFound) {
  TestGraph g;
  const Value x = g.in({2, 3});
  EXPECT_THAT([&] { x + g.in({4}); }, throws<BadInput>("shapes [2,3] and [4] do not broadcast"));
  EXPECT_THAT([&] { x + g.in({3}, kInt32); }, throws<BadInput>("found float32[2,3] and int32[3]"));
  EXPECT_THAT([&] { sum(x, {2}); }, throws<BadInput>("axis 2 is out of range for rank 2"));
  EXPECT_THAT([&] { transpose(x, {1, 1}); }, throws<BadInput>("names axis 1 twice"));
  EXPECT_THAT([&] { reshape(x, {7}); }, throws<BadInput>("differ in size"));
  EXPECT_THAT([&] { crop(x, {1, 0}, {2, 3}); }, throws<BadInput>("index 2 is outside axis 0"));
  EXPECT_THAT([&] { g.emit(Op::kAdd, {x}); }, throws<BadInput>("expected the operands (x, y), found 1"));
  EXPECT_THAT([&] { g.emit(Op::kTranspose, {x}); }, throws<BadInput>("'perm' is missing"));
}

TEST(Verifier, RejectsAWrongResultType) {
  TestGraph g;
  g.emit_typed(definition(Op::kNeg), {g.in({2})}, {}, {{kFloat32, {3}}});
  EXPECT_THAT([&] { verify(g.graph()); }, throws<BadInput>("Neg: expected the result float32[2], found float32[3]"));
}

TEST(Verifier, RejectsTwoUpdatesOfOneVersion) {
  TestGraph g;
  const Value x = g.in({2});
  g.assign(x, -x);
  g.assign(x, -x);
  EXPECT_THAT([&] { verify(g.graph()); }, throws<BadInput>("already replaced"));
}

TEST(Verifier, RejectsAnUpdateOfAnIntermediate) {
  TestGraph g;
  const Value x = g.in({2});
  g.assign(-x, x);
  EXPECT_THAT([&] { verify(g.graph()); }, throws<BadInput>("which is no input"));
}

TEST(Printer, ListsKernelsWithTheSourcesOfTheirOperators) {
  TestGraph g;
  EXPECT_EQ(to_string(fused(g.with_outputs({sum(g.op("Square", {g.in({4, 5}) + 2})[0], {1})}))),
            "%0: float32[4,5] = input x0\n"
            "%1: float32[4,1] = Add_Square_ReduceSum_0(%0) reduce {\n"
            "  %0: float32[4,5] = input in0\n"
            "  %2: float32[4,5] = Add(%0, 2)\n"
            "  %3: float32[4,5] = Mul(%2, %2)  # Square '2'\n"
            "  %4: float32[4,1] = ReduceSum(%3, axis=[1])\n"
            "  output out0 = %4\n"
            "}\n"
            "output y0 = %1\n");
}

}  // namespace
}  // namespace gkfuse
