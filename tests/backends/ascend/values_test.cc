#include "plugin/pipeline.h"
#include "runtime/specialize.h"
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

TEST(AscendValues, SinAndCosAreWithinFourUlpAtEveryMagnitude) {
  // The last ones come closest to multiples of a quarter turn.
  Numbers numbers = {0.0, -0.0, kInf, kNaN, 1e-40, 0x1.921fb6p0, 0x1.f9cbe2p7, 0x1.47d0fep34, 0x1.f37c8ap95};
  for (int i = -15000; i < 12700; ++i)
    numbers.push_back(std::ldexp((i % 2 == 0 ? 1 : -1) * (1 + i % 97 / 101.0), i / 100));
  const int64_t count = std::ssize(numbers);
  TestGraph g;
  const Value x = g.in({count});
  EXPECT_TRUE(simulates_right(g.with_outputs({unary(Op::kSin, x), unary(Op::kCos, x), unary(Op::kACos, x)}),
                              {{"x0", tensor(kFloat32, {count}, numbers)}}));
}

TEST(AscendValues, TheErrorOfASumDoesNotGrowWithItsLength) {
  constexpr int64_t kLength = 1000003;
  TestGraph g;
  const Graph graph = g.with_outputs({sum(g.in({kLength}), {0})});
  const NamedTensors found = NpuProgram(fused_for_npu(graph)).simulate({{"x0", tensor(kFloat32, {kLength}, {0.1})}}, 0);
  EXPECT_NEAR(numbers_of(found.at("y0"))[0], double{0.1F} * kLength, 0.1 * kLength * 2e-6);
}

TEST(AscendDynamic, OneSetOfKernelsServesEverySize) {
  const Extent m = Extent::symbol("m");
  const Extent n = Extent::symbol("n");
  TestGraph g;
  const Value x = g.in({m, n});
  const Value longer = concat({x, g.in({1, n})}, 0);
  const Graph graph = g.with_outputs({g.op("Softmax", {x})[0], g.op("ReduceMean", {longer}, {attr::kAxes({0})})[0],
                                      pad(x, {0, 2}, {0, 1}), g.op("MatMul", {x, g.in({n, 20})})[0],
                                      reduce(Op::kReduceArgMax, x, {1}), g.op("Tril", {g.in({4, n})})[0]});
  for (const auto& [rows, columns] : {std::pair(1, 1), {300, 7}, {2, 9001}})
    EXPECT_TRUE(simulates_right(graph, inputs_for(specialize(reference_form(graph), {{"m", rows}, {"n", columns}}))));
  expect_right_everywhere(graph, {{"m", 70}, {"n", 130}});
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
  EXPECT_GE(sizing_of(launches[0].routines[0]).tasks, kFewestGroups * kVectorCoresInGroup);
  EXPECT_TRUE(simulates_right(graph));
}

TEST(AscendValues, ARowLongerThanUbIsSweptAndUpdatedLast) {
  TestGraph g;
  const Value x = g.in({5, 50021});
  g.assign(x, x * 2);
  const Graph graph = g.with_outputs(g.op("Softmax", {x}));
  EXPECT_THAT(launches_of(graph), testing::Contains(testing::Truly(
                                      [](const Launch& launch) { return launch.routines[0].nest.sweep_count() > 0; })));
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

}  // namespace
}  // namespace gkfuse::ascend
