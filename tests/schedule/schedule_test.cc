#include <bit>

#include "backends/cpu/codegen.h"
#include "schedule/cpu/nests.h"
#include "schedule/cpu/streaming.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

std::vector<LoopNest> nests_of(const Graph& graph, const Machine& machine = kPlainMachine) {
  const Graph result = fused(graph);
  return std::get<0>(plan_nests(
      {std::get<LoopSpace>(build_loop_space(Fusion::of_body(result.nodes().back().kernel->body))), machine}));
}

TEST(Schedule, FillsVectorsWithSeveralShortRows) {
  TestGraph g;
  EXPECT_THAT(nests_of(g.with_outputs({g.in({1000, 3}) * g.in({3})}))[0].schedule.tiling.tile, ElementsAre(8, 3));
}

TEST(Schedule, NormalisesSeveralRowsAtATimeIfTheyAreShortAndInCache) {
  const auto tile_of = [](const Shape& shape) {
    TestGraph g;
    return nests_of(g.with_outputs(g.op("Softmax", {g.in(shape)})))[0].schedule.tiling.tile;
  };
  EXPECT_THAT(tile_of({1000, 77}), ElementsAre(4, 8));
  EXPECT_THAT(tile_of({1000, 1000}), ElementsAre(1, 32));
  EXPECT_THAT(tile_of({1'000'000, 77}), ElementsAre(1, 32));
}

TEST(Schedule, ADynamicKernelChoosesItsTilesAtEachCall) {
  TestGraph g;
  const Value x = g.in({Extent::symbol("rows"), Extent::symbol("length")});
  const Schedule schedule = nests_of(g.with_outputs(g.op("Softmax", {x})))[0].schedule;
  EXPECT_THAT(schedule.tiling.tile, ElementsAre(1, 32));
  EXPECT_EQ(schedule.block[0], 4);
  const auto& short_rows = std::get<DynamicRows>(schedule.own);
  EXPECT_THAT(short_rows.short_tiling.tile, ElementsAre(4, 8));
  const auto is_chosen = [&](int64_t rows, int64_t length) {
    const auto value = [&](const Extent& extent) { return extent.value_with({{"rows", rows}, {"length", length}}); };
    return value(short_rows.unfilled) > 0 ||
           std::ranges::all_of(short_rows.margins, [&](const Extent& margin) { return value(margin) >= 0; });
  };
  EXPECT_TRUE(is_chosen(1000, 77));
  EXPECT_FALSE(is_chosen(1000, 1000));
  EXPECT_FALSE(is_chosen(1'000'000, 77));
  EXPECT_TRUE(is_chosen(1'000'000, 31));
}

TEST(Schedule, AFewDynamicRowsCanBeSharedOut) {
  TestGraph g;
  const Value x = g.in({Extent::symbol("rows"), Extent::symbol("length")});
  const LoopNest nest = nests_of(g.with_outputs(g.op("Softmax", {x})))[0];
  EXPECT_EQ(nest.schedule.task_count(nest.space).value_with({{"rows", 3}, {"length", 32'000}}), 3);
}

TEST(Schedule, AChainOfHalfPrecisionRoundingsGetsAWiderTile) {
  const auto tile_of = [](DType dtype) {
    TestGraph g;
    const Value x = g.in({4096}, dtype);
    return nests_of(g.with_outputs({x * x + x}))[0].schedule.tiling.tile;
  };
  EXPECT_THAT(tile_of(kFloat32), ElementsAre(32));
  EXPECT_THAT(tile_of(kFloat16), ElementsAre(64));
}

TEST(Schedule, TilesBothAxesOfATranspose) {
  TestGraph g;
  const Schedule schedule = nests_of(g.with_outputs({transpose(g.in({128, 256}), {1, 0})}))[0].schedule;
  EXPECT_EQ(schedule.pattern, "rearrange");
  EXPECT_THAT(schedule.tiling.tile, ElementsAre(8, 8));
}

TEST(Schedule, ALargeTransposeWritesWholeLinesAndItsTasksFollowTheRowsThatTheyRead) {
  TestGraph g;
  LoopNest nest = nests_of(g.with_outputs({transpose(g.in({3072, 2048}), {1, 0})}))[0];
  const Shape& written = nest.space.stores[0].index.strides;
  EXPECT_EQ(nest.schedule.tiling.tile[written[0] == 1 ? 0 : 1], 16);
  EXPECT_EQ(written[nest.schedule.task_order(nest.space).back()], 3072);
  nest.machine.favours_non_temporal = true;
  EXPECT_EQ(plan_streaming(nest).non_temporal.size(), 1);
}

TEST(Schedule, FillsVectorsAcrossShortWindowsThatStepByTwo) {
  TestGraph g;
  const Value windows = g.op("Window", {g.in({133})}, {attr::kAxis(0), attr::kSize(7), attr::kStride(2)})[0];
  EXPECT_THAT(nests_of(g.with_outputs({transpose(windows, {1, 0})}))[0].schedule.tiling.tile, ElementsAre(1, 32));
}

TEST(Schedule, SplitsTheRowsOfAColumnSumAndMergesThemInASecondNest) {
  TestGraph g;
  const std::vector<LoopNest> nests = nests_of(g.with_outputs({sum(g.in({8192, 768}), {0})}));
  ASSERT_EQ(nests.size(), 2);
  EXPECT_THAT(nests[0].schedule.block, ElementsAre(kMaxSumSteps, 768));
  EXPECT_EQ(nests[1].space.axes, (Shape{768, 8192 / kMaxSumSteps}));
}

TEST(Schedule, ASumThatOutgrowsTheCachesReadsSeveralRowsAtOnce) {
  const auto tile_of = [](const Shape& shape, int64_t axis) {
    TestGraph g;
    return nests_of(g.with_outputs({sum(g.in(shape), {axis})}))[0].schedule.tiling.tile;
  };
  EXPECT_THAT(tile_of({512, 40'000}, 1), ElementsAre(4, 16));
  EXPECT_THAT(tile_of({512, 40'000}, 0), ElementsAre(4, 16));
  EXPECT_THAT(tile_of({512, 4000}, 1), ElementsAre(1, 32));
}

TEST(Schedule, KeepsTheExponentialsOfASoftmaxRow) {
  TestGraph g;
  const LoopNest nest = nests_of(g.with_outputs(g.op("Softmax", {g.in({64, 1000})})))[0];
  ASSERT_EQ(nest.sweeps.size(), 3);
  ASSERT_EQ(nest.sweeps[2].recalls.size(), 1);
  EXPECT_EQ(nest.space.terms[nest.sweeps[2].recalls[0]].op, Op::kExp);
}

TEST(Schedule, RecomputesARowThatIsTooLongToKeep) {
  TestGraph g;
  const std::vector<Sweep> sweeps = nests_of(g.with_outputs(g.op("Softmax", {g.in({8, 1000000})})))[0].sweeps;
  ASSERT_EQ(sweeps.size(), 3);
  EXPECT_THAT(sweeps[2].recalls, testing::IsEmpty());
}

TEST(Schedule, OutputsAreNonTemporalOnlyIfTheDataOverflowsThem) {
  const auto is_non_temporal_with = [](int64_t cache_megabytes) {
    TestGraph g;
    const Value x = g.in({3 << 20});  // 24 MiB with the result.
    LoopNest nest = nests_of(g.with_outputs({x * x}))[0];
    nest.machine.favours_non_temporal = true;
    nest.machine.shared_cache_bytes = cache_megabytes << 20;
    return !plan_streaming(nest).non_temporal.empty();
  };
  EXPECT_FALSE(is_non_temporal_with(25));
  EXPECT_TRUE(is_non_temporal_with(23));
}

TEST(Schedule, PrefetchesAStreamOnlyIfTheProcessorWouldNotFollowIt) {
  const auto prefetched_with = [](int64_t followed_megabytes) {
    TestGraph g;
    const Value x = g.in({3 << 20});  // 24 MiB with the result.
    LoopNest nest = nests_of(g.with_outputs({x * x}))[0];
    nest.machine.followed_bytes = followed_megabytes << 20;
    return plan_streaming(nest).prefetched.size();
  };
  EXPECT_EQ(prefetched_with(25), 0);
  EXPECT_EQ(prefetched_with(23), 2);
}

TEST(Schedule, OutputsAreNonTemporalAllOrNone) {
  const auto streaming_of = [](const Extent& length, DType second) {
    TestGraph g;
    const Value y = g.in({20'000, length}) * g.in({20'000, 1});
    LoopNest nest = nests_of(g.with_outputs({y, cast(y, second)}))[0];
    nest.machine = {.isa = Machine::Isa::kAvx512, .favours_non_temporal = true};
    return plan_streaming(nest);
  };
  EXPECT_EQ(streaming_of(256, kFloat16).non_temporal.size(), 2);
  EXPECT_EQ(streaming_of(Extent::symbol("length"), kFloat16).non_temporal.size(), 2);
  EXPECT_THAT(streaming_of(272, kBool).non_temporal, testing::IsEmpty());
}

TEST(Schedule, ItsBlocksAreWhatTheLoopsCount) {
  TestGraph g;
  const Graph graph = fused(g.with_outputs(g.op("MatMul", {g.in({48, 960}), g.in({960, 32})})));
  CpuPlan plan = plan_cpu_kernel(graph.nodes().back().kernel->body, kPlainMachine);
  LoopNest& nest = plan.nests[0];
  const auto counts_to = [](int end) {
    return testing::ContainsRegex(fmt::format("for \\([^,]*, 0, [^,]*\\b{}\\b", end));
  };
  EXPECT_THAT(to_string(plan), testing::AllOf(HasSubstr("x 240"), counts_to(240), testing::Not(counts_to(80))));
  std::get<MatmulSchedule>(nest.schedule.own).piece[std::countr_zero(nest.schedule.swept)] = 80;
  EXPECT_THAT(to_string(plan), testing::AllOf(HasSubstr("x 80"), counts_to(80), testing::Not(counts_to(240))));
}

MatmulSchedule product_schedule(const std::string& op, const Shape& a, const Shape& b, const Attributes& attrs = {}) {
  TestGraph g;
  return *nests_of(g.with_outputs(g.op(op, {g.in(a), g.in(b)}, attrs)))[0].schedule.matmul();
}

TEST(Schedule, AFewRowsReadALargeWeightInPlaceFromEitherLayout) {
  using enum MatmulSchedule::Source;
  EXPECT_EQ(product_schedule("MatMul", {4, 1024}, {1024, 4096}).right, kInPlace);
  const MatmulSchedule swapped = product_schedule("MatMul", {8, 1024}, {4096, 1024}, {{"transpose_b", true}});
  EXPECT_EQ(swapped.left, kInPlace);
  EXPECT_EQ(swapped.tile_columns, kPlainMachine.lanes());
  TestGraph g;
  const Values dots = g.op("MatMul", {g.in({4, 1024}), g.in({4096, 1024})}, {{"transpose_b", true}});
  EXPECT_EQ(nests_of(g.with_outputs(dots))[0].schedule.matmul(), nullptr) << "dot products pack nothing";
  EXPECT_EQ(product_schedule("MatMul", {512, 1024}, {1024, 4096}).right, kPacked);
}

TEST(Schedule, AConvolutionCopiesItsImageOnceUnlessItsFiltersAreMuchLarger) {
  const Attributes same = {{"pad_mode", std::string("same")}};
  EXPECT_EQ(product_schedule("Conv2D", {4, 64, 56, 56}, {64, 64, 3, 3}, same).windows.size(), 2);
  EXPECT_THAT(product_schedule("Conv2D", {2, 512, 2, 2}, {512, 512, 3, 3}, same).windows, testing::IsEmpty());
  EXPECT_TRUE(product_schedule("Conv2D", {4, 32, 28, 28}, {32, 1, 3, 3}, {{"groups", int64_t{32}}}).is_depthwise);
}

TEST(Cost, TwoProductsOfOneRowAreNotMergedIntoAWalkDownColumns) {
  TestGraph g;
  const Value row = g.in({1, 2048});
  const Value by_rows = g.op("MatMul", {row, g.in({2048, 2048})}, {{"transpose_b", true}})[0];
  const Graph graph = g.with_outputs(g.op("MatMul", {by_rows, g.in({2048, 2048})}, {{"transpose_b", true}}));
  EXPECT_THAT(patterns(graph), ElementsAre("reduce", "reduce"));
}

TEST(Cost, AnEpilogueThatWouldSplitTheDynamicRowsOfAProductStaysApart) {
  TestGraph g;
  const Extent batch = Extent::symbol("b");
  const Value product = g.op("BatchMatMul", {g.in({batch, Extent::symbol("s"), 77}), g.in({77, 77})})[0];
  EXPECT_THAT(patterns(g.with_outputs({product + g.in({batch, 1, 77})})), ElementsAre("matmul", "elementwise"));
}

TEST(Cost, ATransposeStaysApartFromAStoreInTheOtherDirection) {
  TestGraph g;
  const Value x = g.in({440, 64, 128});
  EXPECT_THAT(patterns(g.with_outputs({x + g.in({440, 64, 1}), transpose(x, {0, 2, 1})})), testing::SizeIs(2));
}

}  // namespace
}  // namespace gkfuse
