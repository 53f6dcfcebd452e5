#include "tools/cli/shrink.h"

#include "ir/printer.h"
#include "ir/reference/comparison.h"
#include "plugin/pipeline.h"
#include "tests/support/random_graph.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

/// Gives the wrong value for some nodes, as a faulty pass would.
using Fault = std::function<std::optional<Value>(const Graph&, const Node&, const Values&)>;

bool shows(const Fault& fault, const Case& given) {
  const Graph graph = reference_form(given.graph);
  const Graph wrong = rewrite(graph, [&](Builder& builder, const Node& node, const Values& operands) {
    const std::optional<Value> value = fault(graph, node, operands);
    return value ? Values{*value} : builder.copy(graph, node, operands);
  });
  NamedTensors found;
  for (const auto& [name, result] : interpret(wrong, given.inputs)) found[name] = result.value;
  return !compare(interpret(graph, given.inputs), found).ok();
}

/// The first static random graph of some size that shows the fault, shrunk.
Case found_and_shrunk(const Fault& fault) {
  for (int seed = 0; seed < 5000; seed += 2) {
    const Case given = random_case(seed, Repertoire::kNpu);
    const bool is_fit = given.graph.nodes().size() >= 10 && given.graph.symbols().empty();
    if (is_fit && shows(fault, given)) return shrink(given, std::bind_front(shows, fault));
  }
  throw std::runtime_error("no graph shows the fault");
}

TEST(Shrink, LeavesOneOperatorOnSingleElements) {
  const Case small = found_and_shrunk([](const Graph&, const Node& node, const Values& x) {
    return node.is(Op::kSub) ? std::optional(x[1] - x[0]) : std::nullopt;
  });
  EXPECT_THAT(to_string(small.graph), HasSubstr("Sub"));
  EXPECT_EQ(std::ranges::count_if(small.graph.nodes(), [](const Node& node) { return !node.is(Op::kConstant); }), 1);
  for (const auto& [name, tensor] : small.inputs) EXPECT_EQ(tensor.size(), 1);
}

TEST(Shrink, KeepsAsManyElementsAsTheFaultNeeds) {
  const Case small = found_and_shrunk([](const Graph&, const Node& node, const Values& x) {
    const bool has_tail = node.is(Op::kTanh) && x[0].rank() > 0 && x[0].shape().back().value() > 16;
    return has_tail ? std::optional(x[0]) : std::nullopt;
  });
  ASSERT_EQ(small.graph.nodes().size(), 1);
  EXPECT_EQ(small.inputs.at("x0").size(), 17);
}

TEST(Shrink, KeepsBothOperatorsOfAWrongRewrite) {
  const Case small = found_and_shrunk([](const Graph& graph, const Node& node, const Values& x) {
    const bool matches = node.is(Op::kReduceMax) && graph.defined_by(node.operands[0], Op::kTranspose) != nullptr;
    return matches ? std::optional(x[0].builder().emit(Op::kReduceMin, x, node.attrs)) : std::nullopt;
  });
  ASSERT_EQ(small.graph.nodes().size(), 2);
  EXPECT_EQ(small.inputs.at("x0").size(), 2);
}

}  // namespace
}  // namespace gkfuse
