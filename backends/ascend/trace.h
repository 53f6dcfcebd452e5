// A core's statements in the order in which it issues them, with every address and size worked out.
#pragma once

#include <functional>

#include "backends/ascend/tile_ir.h"

namespace gkfuse::ascend {

/// The part of a tile that an instruction works on.
struct Patch {
  TileId id;
  const Tile* tile;
  int64_t address;
  int64_t rows;
  int64_t columns;
  /// In L1 it need not start at the tile's corner.
  int64_t first_row = 0;
  int64_t first_column = 0;

  int64_t row_address(int64_t row) const {
    return address + ((first_row + row) * tile->pitch + first_column) * byte_size(tile->dtype);
  }
  bool is_at_corner() const { return first_row == 0 && first_column == 0; }
  int64_t row_bytes() const {
    return tile->dtype == DType::kBool ? ceil_div(columns, 8) : columns * byte_size(tile->dtype);
  }
};

/// An instruction, a flag or a barrier. A load with folds is one for each piece.
struct Event {
  const Statement* statement;
  Pipe pipe;
  int64_t task = 0;
  /// Of a flag: which of all the core's it is.
  size_t flag = 0;
  int flag_id = 0;

  // Of an instruction.
  std::vector<Patch> operands = {};
  std::optional<Patch> result = {};
  std::optional<Patch> scratch = {};
  Ints starts = {};
  Ints counts = {};
  /// Of a copy, in elements of global memory: where it starts, but for lookups, and its steps along the tile's sides.
  int64_t global_offset = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  /// Whether a product adds to its result.
  bool accumulates = false;

  const Instruction* instruction() const { return statement->as<Instruction>(); }
  /// The tile's side of a copy to or from global memory.
  const Patch& copied() const { return result ? *result : operands[0]; }
  /// How many elements lie from a copy's first to its last.
  int64_t global_span() const { return (copied().rows - 1) * row_stride + (copied().columns - 1) * column_stride + 1; }
};

constexpr size_t kHardwareFlagIds = 8;
constexpr size_t kAllFlags = kPipeCount * kPipeCount * kHardwareFlagIds;

/// How many turns a trace takes at each end of the loop over the tasks, and of those within it.
struct Ends {
  int64_t tasks = INT32_MAX;
  int64_t steps = INT32_MAX;
};

/// Follows `core`, when `cores` of them take turns at the tasks.
void trace(const Routine& routine, const Sizing& sizing, int64_t core, int64_t cores,
           const std::function<void(const Event&)>& visit, Ends ends = {});

}  // namespace gkfuse::ascend
