// Finds the blocks of the loops that a range of tasks stands for.
#pragma once

#include "schedule/cpu/nests.h"
#include "schedule/halide/scope.h"

namespace gkfuse {

class TaskGrid {
 public:
  /// In 32 bits, in which division is several times as fast.
  struct Range {
    Expr first;
    Expr count;
  };

  TaskGrid(const LoopNest& nest, Scope& function);

  /// A task is one block, unless rows are regrouped. Ranges that hold each task once give each block once.
  Range blocks_of(Scope& function, const Range& tasks) const;
  Block block(Scope& scope, Expr number) const;
  /// A small dynamic block is over before a prefetch has arrived, so it looks further ahead than the next.
  Expr blocks_ahead() const;

 private:
  bool is_regrouped(size_t axis) const { return has_axis(schedule_.regrouped(), axis); }
  Expr count_along(size_t axis) const;

  const LoopSpace& space_;
  const Schedule& schedule_;
  /// Of the regrouped axis, if there is one.
  Expr rows_in_block_;
  Expr row_blocks_;
};

}  // namespace gkfuse
