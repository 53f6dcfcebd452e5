#include "plugin/host/variants.h"

#include "dialects/imperative/table_call.h"
#include "expanders/operators.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

class VariantsOf : public testing::Test {
 protected:
  ValueId input(const Ints& shape) { return source->add_input("x", source->type_for(kFloat32, shape)); }

  ValueId apply(const char* op, const std::vector<ValueId>& operands, const Attributes& attrs = {}) {
    const NodeId id = source->add(table_call(*source, {op}, builtin_operators().at(op).shared(), operands, attrs));
    return source->skeleton().nodes()[id].result();
  }

  ValueId slice(ValueId x, const Extent& begin, const Extent& end) {
    return apply("StridedSlice", {x}, {attr::kBegin({begin}), attr::kEnd({end}), attr::kStrides({1})});
  }

  /// How many programs these calls compile.
  int programs_for(const std::vector<InputShapes>& calls) const {
    int programs = 0;
    const Variants variants(source, /*trusts_expectations=*/true, [&](const Graph& graph) {
      ++programs;
      return compiled(fused(graph));
    });
    for (const InputShapes& shapes : calls) variants.sized_for(shapes);
    return programs;
  }

  std::shared_ptr<ImperativeGraph> source = std::make_shared<ImperativeGraph>("graph");
};

TEST_F(VariantsOf, ThreeServeEveryBatchSizeAndLengthInAnyOrder) {
  source->add_output(apply("AddN", {input({-1, -1, 8}), input({-1, -1, 8}), input({-1, -1, 8})}));
  std::vector<InputShapes> calls;
  for (const auto& [batch, length] : {std::pair(1, 1), {1, 5}, {4, 1}, {7, 9}}) {
    calls.push_back({{batch, length, 8}, {1, length, 8}, {batch, 1, 8}});
  }
  do {
    EXPECT_LE(programs_for(calls), 3);
  } while (std::next_permutation(calls.begin() + 1, calls.end()));
}

TEST_F(VariantsOf, OneServesEveryCallWithAnEmptyPart) {
  source->add_output(apply("Concat", {apply("Exp", {input({-1, -1})}), input({-1, -1})}));
  EXPECT_EQ(programs_for({{{0, 3}, {2, 3}}, {{0, 5}, {7, 5}}, {{0, 1}, {1, 1}}}), 1);
}

TEST_F(VariantsOf, OneServesASliceWhetherOrNotItIsClippedAndAnotherWhenItIsEmpty) {
  source->add_output(apply("Exp", {slice(input({-1}), 2, 40)}));
  EXPECT_EQ(programs_for({{{50}}, {{40}}, {{6}}, {{3}}}), 1);
  EXPECT_EQ(programs_for({{{2}}, {{1}}}), 1);
}

TEST_F(VariantsOf, ASliceOfOneElementBroadcasts) {
  const ValueId x = input({-1});
  source->add_output(apply("Sub", {x, slice(x, 0, 1)}));
  EXPECT_EQ(programs_for({{{5}}, {{1}}, {{9}}}), 1);
}

TEST_F(VariantsOf, OneServesEveryNumberOfRowsThatDivides) {
  source->add_output(apply("Exp", {apply("Reshape", {input({-1, 2})}, {attr::kShape({-1, 8})})}));
  EXPECT_EQ(programs_for({{{4, 2}}, {{12, 2}}, {{40, 2}}}), 1);
  EXPECT_THROW(programs_for({{{6, 2}}}), BadInput);
}

}  // namespace
}  // namespace gkfuse
