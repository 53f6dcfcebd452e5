// What one task of a stage does, for each kind of schedule.
#pragma once

#include <string>

#include "schedule/cpu/stages.h"
#include "schedule/halide/scope.h"

namespace gkfuse {

/// Hands out pieces of the memory that each thread has to itself.
class Scratch {
 public:
  /// `function` is the outermost scope, and `base` the memory's address.
  Scratch(Scope& function, Expr base) : function_(function), base_(std::move(base)) {}

  /// Returns the piece's name as a buffer.
  std::string take(DType dtype, int64_t count);
  int64_t bytes() const { return bytes_; }

 private:
  Scope& function_;
  Expr base_;
  int64_t bytes_ = 0;
};

void emit_loop_task(const Stage& stage, Scope& task, const Block& block, Scratch& scratch);
void emit_matmul_task(const Stage& stage, Scope& task, const Block& block, Scratch& scratch);

/// The axes of `order` that are in `axes`.
std::vector<size_t> only(AxisSet axes, std::vector<size_t> order);

}  // namespace gkfuse
