#include <gmock/gmock.h>
#include <xmmintrin.h>

#include <array>
#include <fstream>
#include <thread>

#include "gkfuse.h"

namespace gkfuse {
namespace {

using Floats = std::vector<float>;
using Ids = std::vector<int32_t>;
using Strings = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;

Ids listed(gkfuse_ids ids) { return {ids.ids, ids.ids + ids.count}; }

class Api : public testing::Test {
 protected:
  ~Api() override {
    gkfuse_compiler_destroy(compiler);
    gkfuse_graph_destroy(graph);
    for (gkfuse_region* region : regions) gkfuse_region_destroy(region);
  }

  gkfuse_type type() const { return {"float32", &length, 1}; }
  gkfuse_value input() { return gkfuse_add_input(graph, "x", type()); }

  gkfuse_value node(const char* op, const Ids& operands) {
    const gkfuse_type result_type = type();
    const gkfuse_node_description description{.op = op,
                                              .operands = operands.data(),
                                              .operand_count = operands.size(),
                                              .results = &result_type,
                                              .result_count = 1};
    gkfuse_value result = -1;
    last_node = gkfuse_add_node(graph, &description, &result);
    return result;
  }

  size_t fuse(gkfuse_value output) {
    gkfuse_add_output(graph, output);
    for (int i = 0, count = gkfuse_fuse(graph); i < count; ++i) regions.push_back(gkfuse_region_create(graph, i));
    return regions.size();
  }

  Floats run(const std::vector<void*>& inputs, const gkfuse_threads* threads = nullptr) {
    Floats result(length);
    std::vector<std::byte> workspace(gkfuse_region_workspace(regions.at(0), threads != nullptr ? threads->count : 1));
    const std::array<void*, 1> outputs = {result.data()};
    EXPECT_EQ(gkfuse_region_run(regions[0], inputs.data(), outputs.data(), workspace.data(), threads), GKFUSE_OK);
    return result;
  }

  Strings reasons() const {
    Strings found;
    const auto visit = [](void* list, const char* /*op*/, const char* reason, int64_t, int64_t) {
      if (reason != nullptr) static_cast<Strings*>(list)->emplace_back(reason);
    };
    gkfuse_compiler_report(compiler, visit, &found);
    return found;
  }

  int64_t length = 2;
  gkfuse_compiler* compiler = gkfuse_compiler_create(nullptr, nullptr);
  gkfuse_graph* graph = gkfuse_graph_create(compiler, "test");
  gkfuse_node last_node = -1;
  std::vector<gkfuse_region*> regions;
};

TEST_F(Api, NoRegionSpansANodeOfTheHost) {
  const gkfuse_value square = node("Square", {input()});
  EXPECT_EQ(fuse(node("Add", {square, node(nullptr, {square})})), 2);
}

TEST_F(Api, AnOrderThroughTheHostKeepsOperatorsApart) {
  const gkfuse_value square = node("Square", {input()});
  const gkfuse_node first = last_node;
  node(nullptr, {});
  const gkfuse_node effect = last_node;
  gkfuse_add_order(graph, first, effect);
  const gkfuse_value result = node("Neg", {square});
  gkfuse_add_order(graph, effect, last_node);
  ASSERT_EQ(fuse(result), 2);
  EXPECT_THAT(listed(gkfuse_region_describe(regions[1])->predecessors), ElementsAre(effect));
}

TEST_F(Api, ANodeReadsAnOverlappingInputAsItIsByThen) {
  const gkfuse_value weight = input();
  const gkfuse_value view = input();
  node("AssignAdd", {weight, view});
  ASSERT_EQ(fuse(node("Mul", {weight, view})), 1);
  EXPECT_THAT(listed(gkfuse_region_describe(regions[0])->updated), ElementsAre(weight));
  Floats memory = {1, 2, 3};
  EXPECT_THAT(run({&memory[1], memory.data()}), ElementsAre(3, 15));
  EXPECT_THAT(memory, ElementsAre(1, 3, 5));
}

TEST_F(Api, RunsOnTheHostsThreadsAndFlushesAsTheCallerDoes) {
  length = 1 << 20;
  ASSERT_EQ(fuse(node("Square", {input()})), 1);
  int started = 0;
  const auto start = [](void* total, int count, void (*work)(void*, int), void* job) {
    std::vector<std::jthread> threads(count);
    for (int i = 0; i < count; ++i) threads[i] = std::jthread(work, job, i);
    *static_cast<int*>(total) += count;
  };
  const gkfuse_threads threads{3, start, &started};
  Floats x(length, 0x1p-70F);
  EXPECT_EQ(run({x.data()}, &threads), Floats(length, 0x1p-140F));
  EXPECT_EQ(started, 3);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  const Floats flushed = run({x.data()}, &threads);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
  EXPECT_EQ(flushed, Floats(length, 0));
}

TEST_F(Api, WhatItCannotTakeStaysWithTheHostAndSaysWhy) {
  const gkfuse_value x = input();
  EXPECT_EQ(fuse(node("MatrixInverse", {node("LogicalNot", {node("Less", {x, x})})})), 0);
  EXPECT_THAT(reasons(),
              testing::UnorderedElementsAre(HasSubstr("MatrixInverse"), HasSubstr("float32"), HasSubstr("bool")));
}

TEST_F(Api, AGraphRemembersItsFirstError) {
  node("Neg", {7});
  input();
  EXPECT_EQ(gkfuse_fuse(graph), GKFUSE_BAD_INPUT);
  EXPECT_THAT(gkfuse_last_error(), HasSubstr("no value 7"));
  EXPECT_EQ(gkfuse_region_create(graph, 0), nullptr);
  EXPECT_EQ(gkfuse_fuse(nullptr), GKFUSE_BAD_INPUT);
  EXPECT_EQ(gkfuse_compiler_set(compiler, "colour", "red"), GKFUSE_BAD_INPUT);
}

TEST_F(Api, SeveralCallersMayShareGkfusesOwnThreads) {
  length = 1 << 18;
  ASSERT_EQ(fuse(node("Square", {input()})), 1);
  const gkfuse_threads threads{.count = 3};
  const auto call = [&](float number) {
    Floats x(length, number);
    for (int i = 0; i < 20; ++i) EXPECT_TRUE(run({x.data()}, &threads) == Floats(length, number * number));
  };
  const std::jthread other(call, 2.0F);
  call(3);
}

TEST_F(Api, ADynamicRegionRunsOnceItIsBound) {
  length = -1;
  ASSERT_EQ(fuse(node("Neg", {node("Add", {input(), input()})})), 1);
  EXPECT_EQ(gkfuse_region_describe(regions[0])->output_types, nullptr);
  EXPECT_EQ(gkfuse_region_workspace(regions[0], 1), GKFUSE_BAD_INPUT);
  const auto sums = [&](Floats a, Floats b) {
    const std::array<int64_t, 2> lengths = {std::ssize(a), std::ssize(b)};
    const std::array<gkfuse_type, 2> types = {{{"float32", &lengths[0], 1}, {"float32", &lengths[1], 1}}};
    regions.insert(regions.begin(), gkfuse_region_bind(regions.back(), types.data()));
    if (regions[0] == nullptr) return Floats{};
    length = gkfuse_region_describe(regions[0])->output_types[0].shape[0];
    return run({a.data(), b.data()});
  };
  EXPECT_THAT(sums({1, 2}, {3, 4}), ElementsAre(-4, -6));
  EXPECT_THAT(sums({1}, {3}), ElementsAre(-4));
  EXPECT_EQ(gkfuse_compiler_statistic(compiler, "kernels"), 1);
  EXPECT_THAT(sums({1}, {3, 4}), ElementsAre(-4, -5));
  EXPECT_THAT(sums({1}, {3, 4, 5}), ElementsAre(-4, -5, -6));
  EXPECT_THAT(sums({}, {}), ElementsAre());
  EXPECT_NE(regions[0], nullptr);
  EXPECT_EQ(gkfuse_compiler_statistic(compiler, "kernels"), 2);
  sums({1, 2}, {3, 4, 5});
  EXPECT_EQ(regions[0], nullptr);
  EXPECT_THAT(gkfuse_last_error(), HasSubstr("Fused_Add_Neg_0: Add"));
}

TEST_F(Api, AProgramThatIsNoHostDefinesBuildsDrawsSavesAndRuns) {
  ASSERT_EQ(gkfuse_compiler_define(compiler, "def Lerp(a, b):\n    return a + (b - a) / 4"), GKFUSE_OK);
  const Floats ends = {5, 10};
  const Ids operands = {input(), gkfuse_add_constant(graph, type(), ends.data())};
  const gkfuse_node_description description{.op = "Lerp", .operands = operands.data(), .operand_count = 2};
  gkfuse_value result = -1;
  ASSERT_EQ(gkfuse_apply(graph, &description, &result), 1);
  gkfuse_type found{};
  ASSERT_EQ(gkfuse_value_type(graph, result, &found), GKFUSE_OK);
  EXPECT_STREQ(found.dtype, "float32");
  EXPECT_THAT(std::vector(found.shape, found.shape + found.rank), ElementsAre(2));
  EXPECT_EQ(gkfuse_value_storage(graph, result), result);
  gkfuse_add_named_output(graph, "between", result);
  EXPECT_THAT(gkfuse_graph_dot(graph), HasSubstr("between"));

  const std::string file = testing::TempDir() + "gkfuse-api-test.txtpb";
  ASSERT_EQ(gkfuse_graph_save(graph, file.c_str()), GKFUSE_OK);
  std::ifstream saved(file);
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>(saved), {}), HasSubstr("def Lerp"));
  std::remove(file.c_str());

  regions = {gkfuse_compile(graph)};
  EXPECT_THAT(gkfuse_region_dot(regions[0]), HasSubstr("Lerp"));
  Floats starts = {1, 2};
  EXPECT_THAT(run({starts.data()}), ElementsAre(2, 4));
}

TEST_F(Api, SavesNoFileThatCouldNotBeRead) {
  gkfuse_add_output(graph, gkfuse_add_input(graph, "\xca\xe4\xc8\xeb", type()));
  EXPECT_EQ(gkfuse_graph_save(graph, (testing::TempDir() + "gkfuse-unwritten.gkf").c_str()), GKFUSE_BAD_INPUT);
  EXPECT_EQ(gkfuse_last_status(), GKFUSE_BAD_INPUT);
  EXPECT_THAT(gkfuse_last_error(), HasSubstr("not UTF-8"));
}

TEST(Dialect, LeavesAnUpdateOfAPlainNumberToTheHost) {
  gkfuse_compiler* compiler = gkfuse_compiler_create(nullptr, nullptr);
  gkfuse_graph* graph = gkfuse_graph_create(compiler, "g");
  const gkfuse_type scalar{"float32", nullptr, 0};
  const std::vector<gkfuse_item> items = {{.kind = GKFUSE_ITEM_REAL, .real = 0.5},
                                          {.kind = GKFUSE_ITEM_VALUE, .integer = gkfuse_add_input(graph, "x", scalar)}};
  const gkfuse_call call{"AssignAdd", items.data(), items.size(), &scalar, 1};
  gkfuse_value result = 0;
  const gkfuse_node node = gkfuse_add_call(graph, "mindspore", &call, &result);
  EXPECT_GE(node, 0) << gkfuse_last_error();
  EXPECT_EQ(gkfuse_node_is_understood(graph, node), 0);
  gkfuse_graph_destroy(graph);
  gkfuse_compiler_destroy(compiler);
}

TEST(Compiler, HasAVersionAndPassesOnEachWarningOnce) {
  EXPECT_THAT(gkfuse_version(), testing::MatchesRegex("[0-9]+[.][0-9]+[.][0-9]+"));
  Strings warnings;
  gkfuse_compiler* compiler = gkfuse_compiler_create(
      [](void* list, const char* message) { static_cast<Strings*>(list)->emplace_back(message); }, &warnings);
  for (const char* message : {"one", "two", "one"}) gkfuse_compiler_warn(compiler, message);
  gkfuse_compiler_destroy(compiler);
  EXPECT_THAT(warnings, ElementsAre("one", "two"));
}

}  // namespace
}  // namespace gkfuse
