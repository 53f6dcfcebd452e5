// The simulator's scalar unit.
#pragma once

#include <span>

#include "schedule/ascend/sizing.h"

namespace gkfuse::ascend {

class ScalarUnit {
 public:
  /// `buffers` is global memory.
  ScalarUnit(const Nest& nest, const Sizing& sizing, std::span<std::byte* const> buffers)
      : nest_(nest), sizing_(sizing), buffers_(buffers), values_(nest.terms.size()) {}

  Scalar evaluate(TermId root, const Ints& point);
  /// What the index's lookups add to the place of a tile that starts at `point`.
  int64_t looked_up(const Index& index, const Ints& point);

 private:
  Scalar compute(const Term& term, const Ints& point);
  int64_t position(const Index& index, const Ints& point) const;
  void reduce(const Term& term, size_t axis, Ints& point, Scalar& total) const;

  const Nest& nest_;
  const Sizing& sizing_;
  std::span<std::byte* const> buffers_;
  /// By term.
  std::vector<Scalar> values_;
};

}  // namespace gkfuse::ascend
