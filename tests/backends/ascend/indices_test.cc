#include "tests/support/ascend.h"

namespace gkfuse::ascend {
namespace {

TEST(AscendIndices, GatherScatterScanAndFindPlaces) {
  TestGraph g;
  const Value table = g.in({50, 70});
  const Value ids = g.in({3, 11}, kInt64);
  const Value rows = g.op("Gather", {table, ids})[0];
  expect_right_everywhere(g.with_outputs({rows, g.op("Gather", {cast(table, kFloat16), ids}, {attr::kAxis(1)})[0],
                                          g.op("UnsortedSegmentSum", {rows, ids}, {attr::kNumSegments(50)})[0],
                                          g.emit(Op::kCumSum, {table}, {attr::kAxis(1), {"reverse", true}}),
                                          reduce(Op::kReduceArgMax, table, {1})}));
}

TEST(AscendIndices, TheScalarUnitHasEveryIntegerType) {
  for (const DType dtype : {kInt8, kUInt16, kInt32, kInt64}) {
    TestGraph g;
    const Value x = g.in({9}, dtype);
    const Value y = g.in({9, 1}, dtype);
    Values results = {cast(x, kFloat32), cast(cast(x, kFloat32) * 1e10, dtype), x < y, sum(x * y, {1}), abs(-x)};
    for (const Op op : {Op::kSub, Op::kDiv, Op::kFloorDiv, Op::kFloorMod, Op::kPow, Op::kBitwiseAnd, Op::kBitwiseOr,
                        Op::kBitwiseXor, Op::kLeftShift, Op::kRightShift})
      results.push_back(binary(op, x, y));
    const Numbers numbers = {-kInf, -7, -1, 0, 1, 2, 3, 100, kInf};
    const NamedTensors inputs = {{"x0", tensor(dtype, {9}, numbers)}, {"x1", tensor(dtype, {9, 1}, numbers)}};
    const Graph graph = g.with_outputs(results);
    EXPECT_TRUE(simulates_right(graph, inputs));
    EXPECT_TRUE(passes_on_templates(graph, inputs));
  }
}

TEST(AscendIndices, TheScalarUnitConvertsBetweenIntegersAndFloats) {
  const Numbers numbers = {0,     -0.4,       1,          -1.9,        257,    259,   2049, -2051, 65519,
                           65520, 0x1p24 + 1, 0x1p24 + 3, 0x1.0101p30, 0x1p63, -1e30, kInf, -kInf, kNaN};
  const int64_t count = std::ssize(numbers);
  TestGraph g;
  Values results;
  NamedTensors inputs;
  for (const DType from : {kFloat16, kBFloat16, kFloat32, kInt32, kInt64, kUInt64}) {
    const std::string name = fmt::format("x{}", inputs.size());
    inputs[name] = tensor(from, {count}, numbers);
    const Value x = g.in({count}, from);
    for (const DType to :
         is_float(from) ? std::array{kInt16, kInt64, kUInt64} : std::array{kFloat16, kBFloat16, kFloat32})
      results.push_back(cast(x, to));
  }
  EXPECT_TRUE(passes_on_templates(g.with_outputs(results), inputs));
}

TEST(AscendIndices, ScansAndProductsTakeADynamicLength) {
  TestGraph g;
  const Value x = g.in({3, Extent::symbol("n")});
  const Value counts = g.emit(Op::kCumSum, {cast(x > 0, kInt64)}, {attr::kAxis(1)});
  const Value products = g.emit(Op::kCumProd, {x}, {attr::kAxis(1), {"reverse", true}, {"exclusive", true}});
  expect_right_everywhere(g.with_outputs({counts, products, reduce(Op::kReduceProd, x, {1})}), {{"n", 21}});
}

TEST(AscendIndices, OneOutOfRangeFailsTheRun) {
  TestGraph g;
  const Value table = g.in({5, 40});
  const NpuProgram program(fused_for_npu(g.with_outputs(g.op("Gather", {table, g.in({2}, kInt64)}))));
  for (const double index : {5.0, -6.0, 0x1p32, kInf}) {
    const NamedTensors inputs = {{"x0", Tensor(kFloat32, {5, 40})}, {"x1", tensor(kInt64, {2}, {1, index})}};
    EXPECT_THROW(program.simulate(inputs, 0), BadIndex);
  }
}

}  // namespace
}  // namespace gkfuse::ascend
