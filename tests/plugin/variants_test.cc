#include "plugin/host/variants.h"

#include "ir/extent_ties.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

TEST(Variants, ThreeServeEveryBatchSizeAndLengthInAnyOrder) {
  TestGraph g;
  const Graph sample = g.with_outputs({g.in({2, 2, 8}) + g.in({2, 2, 8}) + g.in({2, 2, 8})});
  const InputShapes declared(3, {-1, -1, 8});
  const Graph source = with_input_shapes(sample, declared);
  std::vector<std::pair<int64_t, int64_t>> sizes = {{1, 1}, {1, 5}, {4, 1}, {7, 9}};
  do {
    int variants = 0;
    const auto compile = [&](const Graph& graph) {
      ++variants;
      return compiled(fused(graph));
    };
    const Variants cache(source, compile(source), declared, compile);
    for (const auto& [batch, length] : sizes) cache.sized_for({{batch, length, 8}, {1, length, 8}, {batch, 1, 8}});
    EXPECT_LE(variants, 3);
  } while (std::next_permutation(sizes.begin() + 1, sizes.end()));
}

}  // namespace
}  // namespace gkfuse
