#include <sys/mman.h>

#include <deque>

#include "backends/cpu/codegen.h"
#include "backends/cpu/loader.h"
#include "backends/cpu/run.h"
#include "ir/reference/interpreter.h"
#include "runtime/specialize.h"
#include "runtime/thread_pool.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

TEST(Movement, TransposesWholeAndRaggedTilesInEveryWidth) {
  for (const DType dtype : {kBool, kInt8, kFloat16, kFloat32, kInt64}) {
    for (const Shape& shape : {Shape{2, 16, 24}, Shape{3, 67, 131}, Shape{5, 3, 50}, Shape{2, 160, 72}}) {
      TestGraph g;
      EXPECT_TRUE(matches_interpreter(g.with_outputs({transpose(g.in(shape, dtype), {0, 2, 1})})));
    }
  }
}

TEST(Movement, ARaggedTransposeUpdatesEachElementOnce) {
  TestGraph g;
  const Value x = g.in({67, 131});
  g.assign(x, x + transpose(g.in({131, 67}), {1, 0}));
  EXPECT_TRUE(matches_interpreter(g.with_outputs({})));
}

TEST(Movement, ReadsEveryOtherElementInEveryWidth) {
  for (const DType dtype : {kBool, kInt8, kFloat16, kFloat32, kInt64}) {
    TestGraph g;
    const Value x = g.in({3, 87}, dtype);
    const Value even =
        g.op("StridedSlice", {x}, {attr::kBegin({0, 0}), attr::kEnd({3, 87}), attr::kStrides({1, 2})})[0];
    const Value windows =
        g.op("Window", {pad(x, {0, 2}, {0, 2})}, {attr::kAxis(1), attr::kSize(5), attr::kStride(2)})[0];
    EXPECT_TRUE(matches_interpreter(g.with_outputs({even, windows, transpose(windows, {0, 2, 1})})));
  }
}

TEST(Movement, CountsANegativeIndexFromTheEnd) {
  TestGraph g;
  const Value indices = g.given({3}, {1, -1, -2}, kInt64);
  EXPECT_THAT(g.run(g.op("Gather", {g.given({2, 2}, {1, 2, 3, 4}), indices}))[0], ElementsAre(3, 4, 3, 4, 1, 2));
}

TEST(Movement, FailsOnAnIndexOutOfRange) {
  for (const double index : {2.0, -3.0, 9e18}) {
    TestGraph g;
    const Values rows = g.op("Gather", {g.given({2, 2}, {1, 2, 3, 4}), g.given({2}, {0, index}, kInt64)});
    EXPECT_THROW(g.run(rows), BadIndex) << index;
  }
}

TEST(Movement, UncheckedGatherGivesZeroForAnIndexOutOfRange) {
  TestGraph g;
  const Value indices = g.given({5}, {1, -1, 2, 9e18, 0}, kInt64);
  EXPECT_THAT(g.run(g.op("GatherOrZero", {g.given({2, 2}, {1, 2, 3, 4}), indices}))[0],
              ElementsAre(3, 4, 0, 0, 0, 0, 0, 0, 1, 2));
}

TEST(Movement, GathersZeroWhereAnIndexTakesItsPositionToTheEndOfInt64) {
  TestGraph g;
  const Value table = g.in({Extent::symbol("tables"), 5, 15}, kInt8);
  const Value rows = g.op("GatherOrZero", {table, g.in({2}, kInt64)}, {attr::kAxis(1)})[0];
  const Graph graph = g.with_outputs(g.op("Window", {rows}, {attr::kAxis(2), attr::kSize(1), attr::kStride(2)}));
  NamedTensors inputs = inputs_for(graph);
  const std::array<int64_t, 2> indices = {-7'993'589'098'607'472'367, 9};  // 15 times the first wraps to 2^63 - 1.
  std::ranges::copy(std::as_bytes(std::span(indices)), inputs.at("x1").bytes().begin());
  for (const Machine& machine : machines())
    EXPECT_THAT(run_fused(graph, inputs, 1, machine).at("y0").bytes(), testing::Each(std::byte{0}));
}

TEST(Movement, AScatterIntoItsOwnTensorWritesOnlyItsRows) {
  TestGraph g;
  const Value cache = g.in({4, 1000, 64});
  const Value old_sums = sum(cache, {1});
  const Value updated =
      g.emit(Op::kAssign, {cache, g.op("TensorScatterUpdate", {cache, g.in({5, 2}, kInt32), g.in({5, 64}) * 2})[0]});
  const Graph graph = g.with_outputs({old_sums, sum(updated, {1})});
  EXPECT_LT(SizedProgram(compiled(fused(graph)), {}).workspace_bytes(1), 1 << 15);
  EXPECT_THAT(patterns(graph),
              testing::AllOf(testing::Contains("library"), testing::Not(testing::Contains("rearrange"))));
  EXPECT_TRUE(matches_interpreter(graph));
}

TEST(Movement, ConcatenatesHundredsOfParts) {
  TestGraph g;
  Values parts;
  for (int i = 0; i < 200; ++i) parts.push_back(g.in({1 + i % 3, 8}));
  EXPECT_TRUE(matches_interpreter(g.with_outputs(g.op("Concat", parts))));
}

/// Memory that ends, or starts, at a page that faults.
class Fenced {
 public:
  Fenced(int64_t bytes, bool touches_end) : size_(round_up(bytes, kPage) + 2 * kPage) {
    mapping_ = static_cast<std::byte*>(mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + kPage, size_ - 2 * kPage, PROT_READ | PROT_WRITE);
    data = touches_end ? mapping_ + size_ - kPage - bytes : mapping_ + kPage;
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(mapping_, size_); }

  std::byte* data;

 private:
  static constexpr int64_t kPage = 4096;
  int64_t size_;
  std::byte* mapping_;
};

/// Runs a graph of one kernel and one output with a fence beside every buffer, and returns that output.
Tensor run_fenced(const Graph& body, const CpuKernel& kernel, const NamedTensors& inputs, bool touches_end) {
  const Graph numbered = with_numbered_symbols(body);
  const Bindings bindings = bind_symbols(numbered, shapes_of(body, inputs));
  Ints sizes;
  for (const std::string& symbol : kernel.plan().symbols) sizes.push_back(bindings.at(symbol).value());
  std::deque<Fenced> memory;
  std::vector<void*> buffers;
  for (const Buffer& buffer : kernel.plan().buffers) {
    std::byte* data = memory.emplace_back(buffer.bytes().value_with(bindings), touches_end).data;
    buffers.push_back(data);
    const auto input = std::ranges::find(body.inputs(), buffer.value, &Port::value);
    if (input != body.inputs().end()) std::ranges::copy(inputs.at(input->name).bytes(), data);
  }
  for (size_t stage = 0; stage < kernel.plan().demands.size(); ++stage) {
    const CpuPlan::Demand& demand = kernel.plan().demands[stage];
    const Fenced scratch(demand.scratch_bytes.value_with(bindings), touches_end);
    kernel.entries()[stage](buffers.data(), sizes.data(), scratch.data, 0,
                            static_cast<int32_t>(demand.tasks.value_with(bindings)));
  }
  const ValueId output = body.outputs()[0].value;
  Tensor result(specialize(numbered, bindings).type(output));
  const auto place = std::ranges::find(kernel.plan().buffers, output, &Buffer::value) - kernel.plan().buffers.begin();
  std::copy_n(memory[place].data, result.bytes().size(), result.bytes().begin());
  return result;
}

TEST(Movement, NoAccessLeavesItsBuffer) {
  const Shape dynamic = {Extent::symbol("rows"), Extent::symbol("columns")};
  for (const TensorType& type :
       {TensorType{kInt8, {11, 13}}, {kInt32, {11, 13}}, {kInt8, dynamic}, {kInt32, dynamic}}) {
    TestGraph g;
    const DType dtype = type.dtype;
    const Value x = g.in(type.shape, dtype);
    const Value stray = g.in({9}, kInt32) * 1000 - 3000;
    const Value rows = g.in({3, 63}, dtype);
    const auto windows_of = [&](Value whole) {
      return g.op("Window", {whole}, {attr::kAxis(1), attr::kSize(3), attr::kStride(2)})[0];
    };
    const Values results = {-x,
                            transpose(x, {1, 0}),
                            sum(x, {0}),
                            sum(windows_of(rows), {2}),
                            sum(windows_of(pad(rows, {0, 1}, {0, 1})), {2}),
                            pad(x, {20, 3}, {20, 40}),
                            g.op("Concat", {x, -x, x}, {attr::kAxis(1)})[0],
                            g.op("Gather", {x, stray})[0],
                            g.op("UnsortedSegmentSum", {g.in({9, 5}, dtype), stray}, {attr::kNumSegments(4)})[0]};
    for (const Value result : results) {
      const Graph graph = fused(g.with_outputs({result}));
      const Graph& body = graph.nodes().back().kernel->body;
      const NamedTensors inputs = inputs_for(body);
      const Tensor expected = interpret(specialize(body, {}), inputs).at("out0").value;
      for (const Machine& machine : machines()) {
        const auto kernel = KernelCache(machine, {}).get(body);
        for (const bool touches_end : {false, true})
          EXPECT_TRUE(run_fenced(body, *kernel, inputs, touches_end) == expected);
      }
    }
  }
}

TEST(Movement, PadsAndJoinsShortRowsOfBooleans) {
  TestGraph g;
  const Values results = {pad(g.in({7, 7}, kBool), {3, 3}, {1, 0}),
                          concat({g.in({7, 3, 7}, kBool), g.in({7, 1, 7}, kBool)}, 1)};
  EXPECT_TRUE(matches_interpreter(g.with_outputs(results)));
}

TEST(Movement, RoundsRaggedRowsThatAreGatheredOrPadded) {
  for (const auto& [dtype, length] : {std::pair(kInt16, 51), std::pair(kInt8, 69), std::pair(kUInt8, 27)}) {
    TestGraph g;
    const Value x = g.in({17, 34, length}, dtype);
    for (const Value rows : {g.emit(Op::kGather, {x, g.in({12}, kInt64) - 1}), pad(x, {2, 0, 0}, {1, 0, 0})})
      EXPECT_TRUE(matches_interpreter(g.with_outputs({cast(rows, kBFloat16) + g.in({length}, kBFloat16)})));
  }
}

TEST(Movement, GathersManyLongRows) {
  TestGraph g;
  EXPECT_TRUE(matches_interpreter(g.with_outputs({g.emit(Op::kGather, {g.in({5, 200}), g.in({301}, kInt32) - 1})})));
}

TEST(Movement, RowsThatStraddleCacheLinesBypassTheCachesAndTouchNothingElse) {
  for (const auto& [dtype, length] : {std::pair(kFloat16, 7), std::pair(kFloat32, 289), std::pair(kFloat64, 5001)}) {
    TestGraph g;
    const int64_t rows = 60'000 / length;
    const Graph graph =
        g.with_outputs({pad(g.in({3, rows, length}, dtype) * g.in({rows, 1}, dtype), {0, 1, 1}, {0, 0, 2})});
    const NamedTensors inputs = inputs_for(graph);
    const Tensor expected = run_fused(graph, inputs, 1, kPlainMachine).at("y0");
    const SizedProgram program(compiled(fused(graph, machines().back()), false, machines().back()), {});
    ThreadPool pool(3);
    std::vector<std::byte> workspace(program.workspace_bytes(pool.size()));
    for (const size_t margin : {64, 72, 120}) {
      std::string memory(expected.bytes().size() + 2 * margin, '#');
      const std::array<void*, 3> ports = {inputs.at("x0").bytes().data(), inputs.at("x1").bytes().data(),
                                          &memory[margin]};
      run_program(program, ports, {pool, workspace.data()});
      EXPECT_TRUE(memory == std::string(margin, '#').append(expected.chars()).append(margin, '#')) << length;
    }
  }
}

}  // namespace
}  // namespace gkfuse
