#include "tests/support/random_graph.h"

#include <cstdlib>

#include "formats/saved_graph.h"
#include "ir/printer.h"
#include "plugin/operators.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

/// GKFUSE_TEST_SEEDS asks for a longer run.
int seed_count() {
  const char* asked = std::getenv("GKFUSE_TEST_SEEDS");
  return asked != nullptr ? std::stoi(asked) : 200;
}

class RandomGraph : public testing::TestWithParam<int> {
 public:
  static constexpr int kShards = 4;

 protected:
  static void for_each_graph(const std::function<void(const Graph&)>& check) {
    for (int seed = GetParam(); seed < seed_count(); seed += kShards) {
      const Graph graph = random_graph(seed);
      SCOPED_TRACE(fmt::format("seed {}\n{}", seed, to_string(graph)));
      EXPECT_NO_THROW(check(graph));
    }
  }
};

TEST_P(RandomGraph, MatchesTheInterpreter) {
  // Division and casts to integers leave some graphs without bounds; the others are the test.
  for_each_graph([](const Graph& graph) { EXPECT_TRUE(matches_interpreter(graph, inputs_for(graph), 1)); });
}

TEST_P(RandomGraph, ReloadsUnchangedBeforeAndAfterFusion) {
  const TemporaryFolder folder;
  for_each_graph([&](const Graph& graph) {
    const Graph after = fused(graph);
    for (const char* name : {"graph.gkf", "graph.txtpb"}) {
      FileBatch files;
      add_case(files, folder / "plain.gkf", {graph});
      add_case(files, folder / name, {after});
      files.commit();
      EXPECT_TRUE(load_case(folder / name, builtin_operators()).graph == after);
      EXPECT_EQ(to_string(fused(load_case(folder / "plain.gkf", builtin_operators()).graph)), to_string(after));
    }
  });
}

TEST_P(RandomGraph, HasAReasonForEveryEdgeBetweenKernels) {
  for_each_graph([](const Graph& graph) {
    const Graph after = fused(graph);
    for (NodeId id = 0; id < after.nodes().size(); ++id) {
      for (const ValueId operand : after.nodes()[id].operands) {
        if (!after.producer(operand) || after.defined_by(operand, Op::kConstant) != nullptr) continue;
        EXPECT_THAT(after.cuts, testing::Contains(testing::FieldsAre(operand, id, testing::Not(testing::IsEmpty()))));
      }
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Shard, RandomGraph, testing::Range(0, RandomGraph::kShards));

}  // namespace
}  // namespace gkfuse
