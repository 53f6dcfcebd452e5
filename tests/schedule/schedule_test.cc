#include "schedule/cpu/nests.h"
#include "schedule/cpu/streaming.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

std::vector<LoopNest> stages_of(const Graph& graph, const Machine& machine = kPlainMachine) {
  const Graph result = fused(graph);
  return std::get<0>(
      plan_nests(std::get<LoopSpace>(build_loop_space(Fusion::of_body(result.nodes().back().kernel->body))), machine));
}

TEST(Schedule, FillsVectorsWithSeveralShortRows) {
  TestGraph g;
  EXPECT_THAT(stages_of(g.with_outputs({g.in({1000, 3}) * g.in({3})}))[0].schedule.tiling.tile, ElementsAre(8, 3));
}

TEST(Schedule, NormalisesSeveralRowsAtATimeIfTheyAreShortAndInCache) {
  const auto tile_of = [](const Shape& shape) {
    TestGraph g;
    return stages_of(g.with_outputs(g.op("Softmax", {g.in(shape)})))[0].schedule.tiling.tile;
  };
  EXPECT_THAT(tile_of({1000, 77}), ElementsAre(4, 8));
  EXPECT_THAT(tile_of({1000, 1000}), ElementsAre(1, 32));
  EXPECT_THAT(tile_of({1'000'000, 77}), ElementsAre(1, 32));
}

TEST(Schedule, StacksRaggedRowsOnlyForWorkThatIsDoneOncePerRow) {
  const auto tile_of = [](bool takes_root, Machine::Isa isa) {
    TestGraph g;
    const Value total = sum(g.in({1000, 21}), {1});
    const Values results = takes_root ? g.op("Sqrt", {total}) : Values{total};
    return stages_of(g.with_outputs(results), Machine{isa})[0].schedule.tiling.tile;
  };
  EXPECT_THAT(tile_of(true, Machine::Isa::kAvx512), ElementsAre(8, 21));
  EXPECT_THAT(tile_of(false, Machine::Isa::kAvx512), ElementsAre(3, 21));
  EXPECT_THAT(tile_of(true, Machine::Isa::kAvx2), ElementsAre(1, 21));
}

TEST(Schedule, StacksNoRowsForACastOrAfterMuchWorkOnEachElement) {
  const auto tile_of = [](DType dtype, int exponentials) {
    TestGraph g;
    Value x = g.in({1000, 23}, dtype);
    for (int i = 0; i < exponentials; ++i) x = exp(x);
    const Value total = sum(x, {1});
    const Graph graph = g.with_outputs({exponentials == 0 ? total : -total});
    return stages_of(graph, Machine{Machine::Isa::kAvx512})[0].schedule.tiling.tile;
  };
  EXPECT_THAT(tile_of(kFloat16, 0), ElementsAre(2, 23));
  EXPECT_THAT(tile_of(kFloat32, 1), ElementsAre(8, 23));
  EXPECT_THAT(tile_of(kFloat32, 10), ElementsAre(2, 23));
}

TEST(Schedule, ADynamicKernelChoosesItsTilesAtEachCall) {
  TestGraph g;
  const Value x = g.in({Extent::symbol("rows"), Extent::symbol("length")});
  const Schedule schedule = stages_of(g.with_outputs(g.op("Softmax", {x})))[0].schedule;
  EXPECT_THAT(schedule.tiling.tile, ElementsAre(1, 32));
  EXPECT_EQ(schedule.block[0], 4);
  const Schedule::ShortRows short_rows = schedule.short_rows.value_or(Schedule::ShortRows{});
  EXPECT_THAT(short_rows.tiling.tile, ElementsAre(4, 8));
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
  const LoopNest nest = stages_of(g.with_outputs(g.op("Softmax", {x})))[0];
  EXPECT_EQ(nest.schedule.task_count(nest.space).value_with({{"rows", 3}, {"length", 32'000}}), 3);
}

TEST(Schedule, AChainOfHalfPrecisionRoundingsGetsAWiderTile) {
  const auto tile_of = [](DType dtype) {
    TestGraph g;
    const Value x = g.in({4096}, dtype);
    return stages_of(g.with_outputs({x * x + x}))[0].schedule.tiling.tile;
  };
  EXPECT_THAT(tile_of(kFloat32), ElementsAre(32));
  EXPECT_THAT(tile_of(kFloat16), ElementsAre(64));
}

TEST(Schedule, TilesBothAxesOfATranspose) {
  TestGraph g;
  const Schedule schedule = stages_of(g.with_outputs({transpose(g.in({128, 256}), {1, 0})}))[0].schedule;
  EXPECT_EQ(schedule.pattern, Pattern::kRearrange);
  EXPECT_THAT(schedule.tiling.tile, ElementsAre(8, 8));
}

TEST(Schedule, ALargeTransposeWritesWholeLinesAndItsTasksFollowTheRowsThatTheyRead) {
  TestGraph g;
  LoopNest nest = stages_of(g.with_outputs({transpose(g.in({3072, 2048}), {1, 0})}))[0];
  const Shape& written = nest.space.stores[0].index.strides;
  EXPECT_EQ(nest.schedule.tiling.tile[written[0] == 1 ? 0 : 1], 16);
  EXPECT_EQ(written[nest.schedule.task_order(nest.space).back()], 3072);
  nest.machine.favours_non_temporal = true;
  EXPECT_EQ(plan_streaming(nest).non_temporal.size(), 1);
}

TEST(Schedule, FillsVectorsAcrossShortWindowsThatStepByTwo) {
  TestGraph g;
  const Value windows = g.op("Window", {g.in({133})}, {attr::kAxis(0), attr::kSize(7), attr::kStride(2)})[0];
  EXPECT_THAT(stages_of(g.with_outputs({transpose(windows, {1, 0})}))[0].schedule.tiling.tile, ElementsAre(1, 32));
}

TEST(Schedule, SplitsTheRowsOfAColumnSumAndMergesThemInASecondStage) {
  TestGraph g;
  const std::vector<LoopNest> nests = stages_of(g.with_outputs({sum(g.in({8192, 768}), {0})}));
  ASSERT_EQ(nests.size(), 2);
  EXPECT_THAT(nests[0].schedule.block, ElementsAre(kMaxSumSteps, 768));
  EXPECT_EQ(nests[1].space.axes, (Shape{768, 8192 / kMaxSumSteps}));
}

TEST(Schedule, ASumThatOutgrowsTheCachesReadsSeveralRowsAtOnce) {
  const auto tile_of = [](const Shape& shape, int64_t axis) {
    TestGraph g;
    return stages_of(g.with_outputs({sum(g.in(shape), {axis})}))[0].schedule.tiling.tile;
  };
  EXPECT_THAT(tile_of({512, 40'000}, 1), ElementsAre(4, 16));
  EXPECT_THAT(tile_of({512, 40'000}, 0), ElementsAre(4, 16));
  EXPECT_THAT(tile_of({512, 4000}, 1), ElementsAre(1, 32));
}

TEST(Schedule, KeepsTheExponentialsOfASoftmaxRow) {
  TestGraph g;
  const LoopNest nest = stages_of(g.with_outputs(g.op("Softmax", {g.in({64, 1000})})))[0];
  ASSERT_EQ(nest.sweeps.size(), 3);
  ASSERT_EQ(nest.sweeps[2].recalls.size(), 1);
  EXPECT_EQ(nest.space.terms[nest.sweeps[2].recalls[0]].op, Op::kExp);
}

TEST(Schedule, RecomputesARowThatIsTooLongToKeep) {
  TestGraph g;
  const std::vector<Sweep> sweeps = stages_of(g.with_outputs(g.op("Softmax", {g.in({8, 1000000})})))[0].sweeps;
  ASSERT_EQ(sweeps.size(), 3);
  EXPECT_THAT(sweeps[2].recalls, testing::IsEmpty());
}

TEST(Schedule, OutputsBypassTheCachesOnlyIfTheDataOverflowsThem) {
  const auto bypasses_with = [](int64_t cache_megabytes) {
    TestGraph g;
    const Value x = g.in({3 << 20});  // 24 MiB with the result.
    LoopNest nest = stages_of(g.with_outputs({x * x}))[0];
    nest.machine.favours_non_temporal = true;
    nest.machine.shared_cache_bytes = cache_megabytes << 20;
    return !plan_streaming(nest).non_temporal.empty();
  };
  EXPECT_FALSE(bypasses_with(25));
  EXPECT_TRUE(bypasses_with(23));
}

TEST(Schedule, PrefetchesAStreamOnlyIfTheProcessorWouldNotFollowIt) {
  const auto prefetched_with = [](int64_t followed_megabytes) {
    TestGraph g;
    const Value x = g.in({3 << 20});  // 24 MiB with the result.
    LoopNest nest = stages_of(g.with_outputs({x * x}))[0];
    nest.machine.followed_bytes = followed_megabytes << 20;
    return plan_streaming(nest).prefetched.size();
  };
  EXPECT_EQ(prefetched_with(25), 0);
  EXPECT_EQ(prefetched_with(23), 2);
}

TEST(Schedule, OutputsBypassTheCachesAllOrNone) {
  const auto streaming_of = [](const Extent& length, DType second) {
    TestGraph g;
    const Value y = g.in({20'000, length}) * g.in({20'000, 1});
    LoopNest nest = stages_of(g.with_outputs({y, cast(y, second)}))[0];
    nest.machine = {.isa = Machine::Isa::kAvx512, .favours_non_temporal = true};
    return plan_streaming(nest);
  };
  EXPECT_EQ(streaming_of(256, kFloat16).non_temporal.size(), 2);
  EXPECT_EQ(streaming_of(289, kFloat16).joined.size(), 2);
  const Streaming either_way = streaming_of(Extent::symbol("length"), kFloat16);
  EXPECT_EQ(either_way.non_temporal.size(), 2);
  EXPECT_EQ(either_way.joined.size(), 2);
  EXPECT_THAT(streaming_of(Extent::symbol("length"), kBool).joined, testing::IsEmpty());
  EXPECT_THAT(streaming_of(289, kBool).joined, testing::IsEmpty());
}

}  // namespace
}  // namespace gkfuse
