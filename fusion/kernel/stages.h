// A kernel of several stages, for operators that no one loop nest can hold.
//
// Each product is a stage, and so is the work between two products. The stages go through the same rows, so a task can
// take a few rows through all of them while the tensors between them stay in its own memory:
//
//     for each head, for each block of queries:
//       scores = block * keys;   weights = softmax(scores);   result = weights * values
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "fusion/kernel/loop_space.h"

namespace gkfuse {

struct Stage {
  LoopSpace space;
  /// The axes that count the shared rows, from the innermost out. Nothing is reduced along them.
  std::vector<size_t> row_axes = {};
};

/// One way in which stages can share their rows.
struct Stages {
  /// They have the same buffers. The local ones are last, and their indices are still those of whole tensors.
  std::vector<Stage> stages;
  /// The extent of each stage's first row axis, and how many such runs of rows there are.
  Extent rows_in_group;
  Extent groups;
};

/// Takes each tensor that passes between the loop spaces for so many rows. They must have the same buffers.
std::optional<Stages> sharing_rows(const std::vector<LoopSpace>& spaces, const Extent& rows);

/// From the shortest rows to the longest.
std::variant<std::vector<Stages>, Reason> build_stages(const Fusion& fusion);

}  // namespace gkfuse
