#include "backends/cpu/execution.h"
#include "ir/reference/comparison.h"
#include "plugin/pipeline.h"
#include "runtime/specialize.h"
#include "runtime/thread_pool.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

const Extent kM = Extent::symbol("m");
const Extent kN = Extent::symbol("n");

/// One compilation must serve every tail, one row, one column, and more than one block of each.
void expect_right_at_any_size(const Graph& graph) {
  ThreadPool pool(2);
  for (const Machine& machine : machines()) {
    const std::shared_ptr<const CpuProgram> program = compiled(fused(graph, machine), false, machine);
    for (const auto& [m, n] : {std::pair(1, 1),
                               {1, 77},
                               {35, 1},
                               {3, 15},
                               {17, 64},
                               {70, 130},
                               {18, 256},
                               {19, 257},
                               {2, 9001},
                               {1100, 5}}) {
      const Graph sized = specialize(reference_form(graph), {{"m", m}, {"n", n}});
      const NamedTensors inputs = inputs_for(sized);
      Execution execution(program, clone(inputs), pool);
      execution.run();
      const Comparison found = compare(interpret(sized, inputs), execution.results());
      EXPECT_TRUE(found.ok()) << machine.name() << " at " << m << " by " << n << ": " << found.problem;
    }
  }
}

TEST(Dynamic, ReductionsCarrySeveralValues) {
  TestGraph g;
  const Value x = unary(Op::kRound, g.in({kM, kN}));
  expect_right_at_any_size(g.with_outputs({reduce(Op::kReduceArgMax, x, {1}), reduce(Op::kReduceArgMin, x, {0}),
                                           reduce(Op::kReduceVariance, g.op("MatMul", {x, g.in({kN, 20})})[0], {0})}));
}

TEST(Dynamic, WindowsSlideAlongAnyLength) {
  for (const int64_t stride : {1, 2}) {
    TestGraph g;
    const Attributes settings = {{"stride", Ints{1, stride}}, {"pad_list", Ints{1, 1, 1, 1}}};
    expect_right_at_any_size(g.with_outputs(g.op("Conv2D", {g.in({1, 2, kM, kN}), g.in({9, 2, 3, 3})}, settings)));
  }
}

TEST(Dynamic, ElementwiseOperatorsBroadcastAndUpdateInPlace) {
  TestGraph g;
  const Value x = g.in({kM, kN}, kFloat16);
  const Value total = g.in({kM, kN});
  g.assign(total, total + cast(x, kFloat32) * g.in({kN}));
  expect_right_at_any_size(g.with_outputs({x > g.in({kM, 1}, kFloat16), g.in({kM, 3}) * g.in({3})}));
}

TEST(Dynamic, ReductionsIgnoreTheLanesPastTheEnd) {
  TestGraph g;
  const Value x = g.in({kM, kN});
  const auto over = [&](const char* op, Value value, const Ints& axes) {
    return g.op(op, {value}, {attr::kAxes(axes)})[0];
  };
  expect_right_at_any_size(
      g.with_outputs({sum(x + 1, {0}), over("ReduceMean", exp(x), {0, 1}), over("ReduceMax", -exp(x), {1}),
                      over("ReduceAll", g.in({kM, kN}) < 9, {1}), sum(g.in({kM, 5, kN}), {0, 2})}));
}

TEST(Dynamic, SoftmaxAndLayerNormAreOneKernelEach) {
  for (const std::string op : {"Softmax", "LayerNorm", "LayerNormGrad"}) {
    TestGraph g;
    Values operands = {g.in({kM, kN})};
    if (op == "LayerNorm") operands.insert(operands.end(), {g.in({kN}), g.in({kN})});
    if (op == "LayerNormGrad")
      operands.insert(operands.end(), {g.in({kM, kN}), exp(g.in({kM, 1})), g.in({kM, 1}), g.in({kN})});
    const Graph graph = g.with_outputs(g.op(op, operands));
    EXPECT_EQ(patterns(graph).size(), 1) << op;
    expect_right_at_any_size(graph);
  }
}

TEST(Dynamic, RegroupedRowsAreEachUpdatedOnce) {
  // The bias keeps the outer axis from merging with the rows.
  for (const Extent& rows : {kM, Extent(18)}) {
    TestGraph g;
    const Value x = g.in({3, rows, kN});
    const Value biased = x + g.in({3, 1, kN});
    g.assign(x, biased - g.op("ReduceMax", {biased}, {attr::kAxes({2}), attr::kKeepDims(true)})[0]);
    expect_right_at_any_size(g.with_outputs({g.in({kM}) + 1}));
  }
}

TEST(Dynamic, RowsThatBypassTheCachesTouchNothingElse) {
  const auto expect_exact = [](const Graph& graph) {
    const Machine machine = machines().back();
    const std::shared_ptr<const CpuProgram> program = compiled(fused(graph, machine), false, machine);
    ThreadPool pool(3);
    for (const int64_t length : {1, 7, 64, 77, 289, 5001}) {
      const Bindings sizes = {{"m", 60'000 / length}, {"n", length}};
      const NamedTensors inputs = inputs_for(specialize(graph, sizes));
      const Tensor expected = run_fused(specialize(graph, sizes), inputs, 1, kPlainMachine).at("y0");
      const SizedProgram sized(program, sizes);
      std::vector<std::byte> workspace(sized.workspace_bytes(pool.size()));
      for (const size_t margin : {64, 72, 120}) {
        std::string memory(expected.bytes().size() + 2 * margin, '#');
        const std::array<void*, 2> ports = {inputs.at("x0").bytes().data(), &memory[margin]};
        run_program(sized, ports, {pool, workspace.data()});
        EXPECT_TRUE(memory == std::string(margin, '#').append(expected.chars()).append(margin, '#')) << length;
      }
    }
  };
  for (const DType dtype : {kFloat16, kFloat32, kFloat64}) {
    TestGraph g;
    const Value x = g.in({kM, kN}, dtype);
    expect_exact(g.with_outputs({x - g.op("ReduceMax", {x}, {attr::kAxes({1}), attr::kKeepDims(true)})[0]}));
  }
  TestGraph padded;
  expect_exact(padded.with_outputs({pad(padded.in({kM, kN}), {1, 1}, {0, 2})}));
  TestGraph interleaved;
  expect_exact(interleaved.with_outputs({transpose(interleaved.in({3, kM, kN}), {1, 2, 0})}));
}

TEST(Dynamic, DataMoves) {
  TestGraph g;
  const Value x = g.in({kM, kN});
  const Value ids = g.in({kM}, kInt32);
  expect_right_at_any_size(g.with_outputs(
      {transpose(x, {1, 0}) + g.in({kN, kM}),
       sum(exp(transpose(g.in({kN, 3, kM}), {2, 1, 0})) * g.in({kM, 3, kN}), {0, 2}),
       g.op("Concat", {x, g.in({kM, kM})}, {attr::kAxis(1)})[0], pad(x, {1, 2}, {3, 4}), g.op("Gather", {x, ids})[0],
       g.op("UnsortedSegmentSum", {x, ids}, {attr::kNumSegments(4)})[0], reshape(x * 2, {kM * kN})}));
}

TEST(Dynamic, MatricesMultiply) {
  TestGraph g;
  const Value x = g.in({kM, kN});
  expect_right_at_any_size(g.with_outputs({g.op("MatMul", {x, g.in({kN, 20})})[0] + g.in({20}),
                                           g.op("MatMul", {g.in({kM, 7}), transpose(g.in({kN, 7}), {1, 0})})[0]}));
}

TEST(Dynamic, ConvolutionsTakeAnyBatch) {
  for (const int64_t groups : {1, 8}) {
    TestGraph g;
    const Value x = g.in({kM, 8, 4, 5});
    const Value weight = g.in({8, 8 / groups, 3, 3});
    const Value dy = g.in(x.shape());
    const Attribute same{"pad_mode", std::string("same")};
    expect_right_at_any_size(g.with_outputs(
        {g.op("Conv2D", {x, weight}, {same, {"groups", groups}})[0],
         g.op("Conv2DBackpropInput", {dy, weight}, {same, {"groups", groups}, {"input_size", Ints{-1, 8, 4, 5}}})[0],
         g.op("Conv2DBackpropFilter", {dy, x},
              {same, {"groups", groups}, {"filter_size", static_shape(weight.shape())}})[0]}));
  }
}

TEST(Dynamic, AScatterTakesAnyNumberOfRowsOfAnyWidth) {
  TestGraph g;
  expect_right_at_any_size(
      g.with_outputs(g.op("SegmentSumOrSkip", {g.in({kM, kN}), g.in({kM}, kInt32)}, {attr::kNumSegments(50)})));
}

TEST(Dynamic, KernelsThatDifferInTheNamesOfTheirSymbolsAreOne) {
  TestGraph g;
  const Graph graph = g.with_outputs({sum(g.in({kM, kN}), {1}), sum(g.in({kN, Extent::symbol("k")}), {1})});
  const std::vector<const CpuKernel*> kernels = compiled(fused(graph))->kernels();
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_EQ(kernels[0], kernels[1]);
  EXPECT_TRUE(matches_interpreter(graph));
}

}  // namespace
}  // namespace gkfuse
