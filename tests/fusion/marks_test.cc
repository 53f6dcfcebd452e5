#include "tests/support/testing.h"

namespace gkfuse {
namespace {

Value marked(Op op, Value x, std::string_view mark, const std::string& text) {
  Source source{definition(op).name, std::to_string(x.id())};
  source.marks.set(mark, text);
  x.builder().set_source(source);
  const Value result = unary(op, x);
  x.builder().set_source({});
  return result;
}

TEST(Marks, NoKernelSpansTwoPlacesAndEachCutSaysWhy) {
  for (const auto& [mark, word] : {std::pair(Marks::kDevice, "devices"), std::pair(Marks::kStage, "stages"),
                                   std::pair(Marks::kRole, "workers"), std::pair(Marks::kRank, "workers"),
                                   std::pair(Marks::kInputShards, "shard"), std::pair(Marks::kOutputShards, "shard")}) {
    TestGraph g;
    const Value first = marked(Op::kNeg, marked(Op::kExp, g.in({64}), mark, "0"), mark, "0");
    const Graph graph = g.with_outputs({marked(Op::kAbs, first, mark, "1")});
    EXPECT_THAT(patterns(graph), ElementsAre("elementwise", "elementwise"));
    EXPECT_THAT(cut_reasons(graph), ElementsAre(HasSubstr(word)));
  }
}

TEST(Marks, AStrategyIsTheSameInAnySpellingAndForAnyNumberOfOperands) {
  TestGraph g;
  const Value first = marked(Op::kExp, g.in({64}), Marks::kInputShards, "((2, 1),)");
  const Value second = marked(Op::kNeg, first, Marks::kInputShards, "[[2,1],[2,1]]");
  EXPECT_EQ(patterns(g.with_outputs({second})).size(), 1);
  EXPECT_EQ(patterns(g.with_outputs({marked(Op::kAbs, second, Marks::kInputShards, "((1, 2),)")})).size(), 2);
}

TEST(Marks, SmallKernelsOfDifferentStagesShareNoLaunch) {
  TestGraph g;
  const Values results = {marked(Op::kNeg, g.in({5}), Marks::kStage, "0"),
                          marked(Op::kNeg, g.in({7}), Marks::kStage, "1")};
  EXPECT_EQ(patterns(g.with_outputs(results)).size(), 2);
}

/// An activation that is read before two products, and again after them.
Graph with_late_reader(const std::string& recompute) {
  TestGraph g;
  const Value weight = g.in({64, 64});
  const Value active = marked(Op::kSin, g.in({64, 64}), Marks::kRecompute, recompute);
  const Value later = g.op("MatMul", {g.op("MatMul", {active, weight})[0], weight})[0];
  return g.with_outputs({later * active});
}

int64_t sines_in(const Graph& graph) {
  const Graph flat = inline_kernels(fused(graph));
  return std::ranges::count_if(flat.nodes(), [](const Node& node) { return node.is(Op::kSin); });
}

TEST(Marks, ALateReaderComputesAMarkedResultAgain) {
  EXPECT_EQ(sines_in(with_late_reader("1")), 2);
  EXPECT_EQ(sines_in(with_late_reader("0")), 1);
  const NamedTensors inputs = inputs_for(with_late_reader("0"));
  EXPECT_TRUE(run_fused(with_late_reader("1"), inputs) == run_fused(with_late_reader("0"), inputs));
}

}  // namespace
}  // namespace gkfuse
