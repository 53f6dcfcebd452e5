#include "tests/support/random_graph.h"

#include <cstdlib>

#include <random>

#include "formats/saved_graph.h"
#include "ir/printer.h"
#include "ir/reference/comparison.h"
#include "plugin/execution.h"
#include "plugin/operators.h"
#include "plugin/pipeline.h"
#include "plugin/thread_pool.h"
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

/// Every eighth element of an input, on average, becomes an awkward number.
NamedTensors awkward_inputs(const Graph& graph) {
  constexpr std::array kAwkward = {kNaN, kInf, -kInf, 0.0, -0.0, 1e-7, 1e-40, -1e-310, 3e38, -1.0};
  std::mt19937 random(graph.value_count());
  NamedTensors inputs = inputs_for(graph);
  for (auto& [name, tensor] : inputs) {
    for (auto i = static_cast<int64_t>(random() % 8); i < tensor.size(); i += 1 + static_cast<int64_t>(random() % 15)) {
      tensor.set(i, Scalar::of(tensor.dtype(), kAwkward[random() % kAwkward.size()]));
    }
  }
  return inputs;
}

TEST_P(RandomGraph, MatchesOnAwkwardNumbersWithTheSameBitsOnAnyThreads) {
  for_each_graph([](const Graph& graph) {
    const NamedTensors inputs = awkward_inputs(graph);
    const Machine machine = machines().back();
    const std::shared_ptr<const Program> program = compiled(fused(graph, machine), false, machine);
    const auto run_on = [&](int threads) {
      ThreadPool pool(threads);
      Execution execution(program, clone(inputs), pool);
      execution.run();
      return execution.results();
    };
    const NamedTensors found = run_on(1);
    EXPECT_EQ(compare(interpret(reference_form(graph), inputs), found).problem, "");
    EXPECT_TRUE(run_on(3) == found);
  });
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
