#include "tests/support/ascend.h"

namespace gkfuse::ascend {
namespace {

const Numbers kSpecials = {0.0,  -0.0, 1,    -1,    0.5, -2.5, 3,    1e-7,  -1e-40, 0.69,
                           0.72, 20,   -100, 65504, 3e9, 1e30, kInf, -kInf, kNaN};

TEST(AscendValues, EachOperatorHoldsAtSpecialValues) {
  const int64_t count = std::ssize(kSpecials);
  for (const DType dtype : {kFloat32, kFloat16, kBFloat16, kInt32}) {
    TestGraph g;
    const Value x = g.in({count}, dtype);
    const Value y = g.in({count, 1}, dtype);
    Values results = {keep_where(x > y, x), x - 3, 3 - x};
    using enum Op;
    for (const Op op : {kNeg, kAbs, kFloor, kCeil, kRound, kTrunc, kIsNan, kIsInf}) results.push_back(unary(op, x));
    for (const Op op : {kAdd, kSub, kMul, kMaximum, kMinimum, kEqual, kNotEqual, kLess, kLessEqual, kGreaterEqual})
      results.push_back(binary(op, x, y));
    for (const DType to : {kBool, kInt32, kFloat16, kFloat32}) results.push_back(cast(x, to));
    if (is_float(dtype)) {
      for (const Op op : {kSqrt, kExp, kLog, kLog1p, kTanh, kErf, kSigmoid}) results.push_back(unary(op, x));
      for (const double power : {-3.0, -1.5, -0.5, 0.0, 0.5, 2.0, 2.5}) results.push_back(binary(kPow, x, power));
      results.insert(results.end(), {x / y, cast(x, kInt8), cast(x, kUInt8), cast(x, kBFloat16)});
    }
    EXPECT_TRUE(simulates_right(g.with_outputs(results), {{"x0", tensor(dtype, {count}, kSpecials)},
                                                          {"x1", tensor(dtype, {count, 1}, kSpecials)}}));
  }
}

TEST(AscendValues, BuiltMathFunctionsAreWithinFourUlp) {
  Numbers numbers;
  for (int i = -20000; i < 20000; ++i)
    numbers.insert(numbers.end(), {i / 3331.0, std::ldexp(1 + i % 97 / 101.0, i / 200)});
  TestGraph g;
  const Value x = g.in({std::ssize(numbers)});
  const Graph graph = g.with_outputs({unary(Op::kTanh, x), unary(Op::kErf, x), sigmoid(x), log1p(x)});
  EXPECT_TRUE(simulates_right(graph, {{"x0", tensor(kFloat32, {std::ssize(numbers)}, numbers)}}));
}

TEST(AscendValues, PowOfTensorsHasTheSpecialCasesOfC) {
  const Numbers numbers = {0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, kInf, -kInf, kNaN};
  const int64_t count = std::ssize(numbers);
  TestGraph g;
  const Value x = g.in({count});
  const Graph graph = g.with_outputs({binary(Op::kPow, x, g.in({count, 1}))});
  EXPECT_TRUE(simulates_right(
      graph, {{"x0", tensor(kFloat32, {count}, numbers)}, {"x1", tensor(kFloat32, {count, 1}, numbers)}}));
}

TEST(AscendValues, PowIsWithinFourUlpOverItsWholeRange) {
  Numbers bases;
  Numbers exponents;
  for (int i = 0; i < 60000; ++i) {
    bases.push_back(i % 2 == 0 ? std::exp((i - 32000) / 320.3) : 0.6 + i / 61007.0);
    exponents.push_back((i % 1901 - 1010.5) / 10.1 / std::log(bases.back()));
  }
  TestGraph g;
  const Value x = g.in({60000});
  EXPECT_TRUE(
      simulates_right(g.with_outputs({binary(Op::kPow, x, g.in({60000}))}),
                      {{"x0", tensor(kFloat32, {60000}, bases)}, {"x1", tensor(kFloat32, {60000}, exponents)}}));
}

TEST(AscendValues, AResultMayNeedNothingOfItsOperand) {
  TestGraph g;
  EXPECT_TRUE(
      simulates_right(g.with_outputs({binary(Op::kPow, g.in({7, 9}), 0), unary(Op::kIsNan, g.in({5}, kInt32))})));
}

TEST(AscendValues, ReductionsOverEverySetOfAxes) {
  for (const Shape& shape : {Shape{3, 5, 7}, Shape{130, 3, 149}}) {
    for (const Ints& axes : {Ints{0}, Ints{1}, Ints{2}, Ints{0, 1}, Ints{0, 2}, Ints{1, 2}, Ints{0, 1, 2}}) {
      TestGraph g;
      const Value x = g.in(shape);
      EXPECT_TRUE(simulates_right(
          g.with_outputs({sum(x, axes), reduce(Op::kReduceMax, x, axes), reduce(Op::kReduceAny, x > 2, axes)})));
    }
  }
}

TEST(AscendValues, ALongSumIsSharedAmongTheCores) {
  TestGraph g;
  const Graph graph = g.with_outputs({sum(g.in({600000}), {0})});
  const std::vector<Launch> launches = launches_of(graph);
  ASSERT_EQ(launches.size(), 2);
  EXPECT_EQ(launches[0].cores(), kVectorCores);
  EXPECT_TRUE(simulates_right(graph));
}

TEST(AscendValues, ARowLongerThanUbIsSweptAndUpdatedLast) {
  TestGraph g;
  const Value x = g.in({5, 50021});
  g.assign(x, x * 2);
  const Graph graph = g.with_outputs(g.op("Softmax", {x}));
  EXPECT_THAT(launches_of(graph),
              testing::Contains(testing::Truly([](const Launch& launch) { return launch.nest.sweep_count() > 0; })));
  EXPECT_TRUE(simulates_right(graph));
}

TEST(AscendValues, DataMoves) {
  for (const DType dtype : {kBool, kFloat16, kBFloat16, kInt32}) {
    TestGraph g;
    const Value x = g.in({3, 67, 31}, dtype);
    const Value reversed =
        g.emit(Op::kSlice, {x}, {attr::kBegin({0, 1, 30}), attr::kStrides({1, 2, -1}), attr::kShape({3, 33, 31})});
    EXPECT_TRUE(
        simulates_right(g.with_outputs({transpose(x, {0, 2, 1}), pad(x, {1, 0, 2}, {0, 3, 4}), reversed,
                                        g.op("Concat", {x, g.in({3, 67, 5}, dtype), x}, {attr::kAxis(2)})[0]})));
  }
}

TEST(AscendValues, MatricesMultiplyOnTheCubeUnitInEveryTypeAndOrder) {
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
      EXPECT_EQ(launches[0].nest.tiles[0].dtype, dtype);
      EXPECT_TRUE(simulates_right(graph));
    }
  }
}

TEST(AscendValues, AConvolutionWithItsEpilogueUsesTheCubeUnit) {
  TestGraph g;
  const Value x = g.in({2, 5, 9, 11}, kFloat16);
  const Value y = g.op("Conv2D", {x, g.in({6, 5, 3, 3}, kFloat16)}, {Attr<std::string>{"pad_mode"}("same")})[0];
  const Graph graph = g.with_outputs({maximum(y + g.in({6, 1, 1}, kFloat16), 0)});
  EXPECT_EQ(std::ranges::count_if(launches_of(graph), [](const Launch& launch) { return launch.nest.is_cube; }), 1);
  EXPECT_TRUE(simulates_right(graph));
}

}  // namespace
}  // namespace gkfuse::ascend
