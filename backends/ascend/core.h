// The simulator's arithmetic and memory.
#pragma once

#include <span>

#include "backends/ascend/scalar_unit.h"
#include "backends/ascend/trace.h"

namespace gkfuse::ascend {

/// One simulated core's memories, and what each instruction does to them. L1 and L0 are kept row by row, not in
/// fractals.
class Core {
 public:
  /// `buffers` is global memory.
  Core(const Nest& nest, const Sizing& sizing, std::span<std::byte* const> buffers);

  void execute(const Event& event);

 private:
  using Numbers = std::vector<double>;

  std::byte* row_of(const Patch& patch, int64_t row);
  void read(const Patch& patch, Numbers& numbers);
  void copy(const Event& event);
  void evaluate(const Event& event);

  const Nest& nest_;
  const Sizing& sizing_;
  ScalarUnit scalar_unit_;
  std::span<std::byte* const> buffers_;
  std::array<std::vector<std::byte>, kMemoryCount> memories_;
  std::array<Numbers, 3> operands_;
  Numbers result_;
};

}  // namespace gkfuse::ascend
