#include "tests/support/random_graph.h"

#include <set>

#include "backends/cpu/execution.h"
#include "expanders/operators.h"
#include "ir/printer.h"
#include "ir/reference/comparison.h"
#include "plugin/pipeline.h"
#include "runtime/specialize.h"
#include "runtime/thread_pool.h"
#include "tests/support/ascend.h"
#include "tools/cli/shrink.h"

namespace gkfuse {
namespace {

using Check = std::function<Comparison(const Case&)>;

Comparison against_interpreter(const Case& given, const NamedTensors& found) {
  const Bindings bindings = bind_symbols(given.graph, shapes_of(given.graph, given.inputs));
  return compare(interpret(specialize(reference_form(given.graph), bindings), given.inputs), found);
}

Comparison on_cpu(const Machine& machine, const Case& given) {
  const std::shared_ptr<const CpuProgram> program = compiled(fused(given.graph, machine), false, machine);
  const auto run_on = [&](int threads) {
    ThreadPool pool(threads);
    Execution execution(program, clone(given.inputs), pool);
    execution.run();
    return execution.results();
  };
  const NamedTensors found = run_on(1);
  return run_on(3) == found ? against_interpreter(given, found)
                            : Comparison{.mismatches = 1, .problem = "the number of threads changes a result"};
}

Comparison on_npu(const Case& given) {
  const ascend::NpuProgram program(ascend::fused_for_npu(given.graph));
  const NamedTensors found = program.simulate(given.inputs, 1);
  return program.simulate(given.inputs, 2) == found
             ? against_interpreter(given, found)
             : Comparison{.mismatches = 1, .problem = "the order of the pipes changes a result"};
}

class RandomGraph : public testing::TestWithParam<int> {
 public:
  static constexpr int kShards = 4;

 protected:
  static std::vector<uint64_t> seeds(uint64_t usual) { return test_seeds(usual, GetParam(), kShards); }

  /// A case that fails is saved for `gkfuse replay`, and shown in its shrunk form.
  void expect_right(uint64_t seed, const Case& given, const Check& check) {
    const auto attempt = [&](const Case& candidate) {
      try {
        return check(candidate);
      } catch (const std::exception& error) {
        return Comparison{.mismatches = 1, .problem = error.what()};
      }
    };
    const Comparison found = attempt(given);
    has_compared_ = true;
    elements_ += found.elements;
    unchecked_ += found.unchecked;
    if (found.ok()) return;
    const std::string file = fmt::format("{}gkfuse-seed-{}.gkf", testing::TempDir(), seed);
    save_case(file, given);
    // An exception leaves no elements, and a wrong value must not shrink into one.
    const Case small = shrink(given, [&](const Case& candidate) {
      const Comparison smaller = attempt(candidate);
      return !smaller.ok() && (smaller.elements == 0) == (found.elements == 0);
    });
    ADD_FAILURE() << "seed " << seed << ", saved as " << file << ": " << found.problem << "\nIt shrinks to this, where "
                  << attempt(small).problem << '\n'
                  << to_string(small.graph);
  }

  void TearDown() override {
    if (!has_compared_) return;
    EXPECT_GT(elements_, 0);
    EXPECT_LE(unchecked_, elements_ / 10);
  }

 private:
  bool has_compared_ = false;
  int64_t elements_ = 0;
  int64_t unchecked_ = 0;
};

TEST_P(RandomGraph, IsRightOnTheCpuWithAnyThreads) {
  std::vector<Machine> all = machines();
  all.push_back(Machine::named("native"));
  for (const uint64_t seed : seeds(600))
    expect_right(seed, random_case(seed), std::bind_front(on_cpu, all[seed / 2 % all.size()]));
}

TEST_P(RandomGraph, IsRightOnTheAscendSimulator) {
  for (const uint64_t seed : seeds(120)) expect_right(seed, random_case(seed, Repertoire::kNpu), on_npu);
}

TEST_P(RandomGraph, PassesItsSelfTestOnHuaweisTemplates) {
  for (const uint64_t seed : seeds(8)) {
    const Case given = random_case(seed, Repertoire::kNpu);
    EXPECT_TRUE(ascend::passes_on_templates(given.graph, given.inputs)) << "seed " << seed;
  }
}

TEST_P(RandomGraph, ReloadsUnchangedBeforeAndAfterFusion) {
  const TemporaryFolder folder;
  for (const uint64_t seed : seeds(200)) {
    const Graph graph = random_case(seed).graph;
    const Graph after = fused(graph);
    const std::string name = seed % 2 == 0 ? "fused.gkf" : "fused.txtpb";
    save_case(folder / "plain.gkf", {graph});
    save_case(folder / name, {after});
    EXPECT_TRUE(load_case(folder / name, builtin_operators()).graph == after) << "seed " << seed;
    EXPECT_EQ(to_string(fused(load_case(folder / "plain.gkf", builtin_operators()).graph)), to_string(after));
  }
}

TEST_P(RandomGraph, HasAReasonForEveryEdgeBetweenKernels) {
  for (const uint64_t seed : seeds(200)) {
    SCOPED_TRACE(seed);
    const Graph after = fused(random_case(seed).graph);
    for (NodeId id = 0; id < after.nodes().size(); ++id) {
      for (const ValueId operand : after.nodes()[id].operands) {
        if (!after.producer(operand) || after.defined_by(operand, Op::kConstant) != nullptr) continue;
        EXPECT_THAT(after.cuts, testing::Contains(testing::FieldsAre(operand, id, testing::Not(testing::IsEmpty()))));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Shard, RandomGraph, testing::Range(0, RandomGraph::kShards));

TEST(RandomCases, ReachEveryPatternTypeAndLayout) {
  std::set<std::string> found_patterns;
  std::set<DType> dtypes;
  std::set<Layout> layouts;
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const Graph graph = random_case(seed).graph;
    for (const std::string& pattern : patterns(graph)) found_patterns.insert(pattern);
    for (ValueId value = 0; value < graph.value_count(); ++value) {
      dtypes.insert(graph.type(value).dtype);
      layouts.insert(graph.type(value).layout);
    }
  }
  EXPECT_THAT(found_patterns, ElementsAre("elementwise", "independent", "library", "matmul", "multi-stage", "rearrange",
                                          "reduce", "reduce-broadcast", "row-and-column-reduce", "scan", "scatter"));
  EXPECT_EQ(dtypes.size(), static_cast<size_t>(kComplex64) + 1);
  EXPECT_EQ(layouts.size(), static_cast<size_t>(Layout::kC1HWNCoC0) + 1);
}

}  // namespace
}  // namespace gkfuse
