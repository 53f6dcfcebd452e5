// Instructions on two-dimensional tiles, one for each of PTO's that kernels use.
#pragma once

#include <optional>
#include <vector>

#include "fusion/kernel/loop_space.h"
#include "schedule/ascend/chip.h"

namespace gkfuse::ascend {

using Axis = int;
constexpr Axis kNoAxis = -1;

/// The loop axes along a tile's two sides. A side without one has a single element.
struct Form {
  Axis rows = kNoAxis;
  Axis columns = kNoAxis;

  Form transposed() const { return {columns, rows}; }
  /// Without the sides that are not in `axes`.
  Form within(AxisSet axes) const;
  AxisSet axes() const { return (rows == kNoAxis ? 0 : axis_bit(rows)) | (columns == kNoAxis ? 0 : axis_bit(columns)); }
  /// With the sides of both.
  Form joined(Form other) const { return {std::max(rows, other.rows), std::max(columns, other.columns)}; }

  bool operator==(const Form&) const = default;
};

/// How many elements a side has, given those of each axis.
inline int64_t count_along(Axis axis, const Ints& counts) { return axis == kNoAxis ? 1 : counts[axis]; }

enum class Role : uint8_t {
  /// In UB: for one step; a reduction's result so far; from global memory; from the scalar unit; on its way out.
  kLocal,
  kRunning,
  kLoaded,
  kEvaluated,
  kStored,
  /// The cube unit's: an operand and a bias in L1, a factor in L0A and in L0B, and the sums in L0C.
  kStaged,
  kBias,
  kLeft,
  kRight,
  kProduct,
};

using TileId = uint32_t;

struct Tile {
  /// kBool is a mask, with one bit for each element.
  DType dtype;
  Form form;
  Role role = Role::kLocal;
  bool is_column_major = false;
  /// Both sides are rounded up to whole fractals.
  bool has_whole_fractals = false;
  /// It has no columns, and each row's one element is repeated to fill a block.
  bool fills_blocks = false;

  // The rest is set by the BufferPlanner.
  int64_t height = 0;
  /// In elements, which for a mask are bytes.
  int64_t pitch = 0;
  int64_t address = 0;
  /// How far its twin lies, if it is double-buffered.
  int64_t slot_bytes = 0;

  Memory memory() const;
  int64_t columns(const Ints& counts) const {
    return fills_blocks ? kBlockBytes / byte_size(dtype) : count_along(form.columns, counts);
  }
  int64_t bytes() const { return height * pitch * byte_size(dtype); }
};

// clang-format off
enum class Opcode : uint8_t {
  kLoad, kStore, kEvaluate, kMove, kMatmul, kFill, kConvert,
  kAdd, kSub, kMul, kDiv, kMax, kMin, kAddScalar, kMulScalar, kMaxScalar, kMinScalar,
  kAbs, kSqrt, kExp, kLog, kCompare, kSelect,
  kRowExpand, kFillBlocks, kColumnExpand, kTranspose,
  kRowSum, kRowMax, kRowMin, kColumnSum, kColumnMax, kColumnMin,
};
// clang-format on

/// To or from global memory.
constexpr bool is_copy(Opcode opcode) { return opcode <= Opcode::kStore; }
constexpr bool takes_scalar(Opcode opcode) {
  return opcode == Opcode::kFill || (opcode >= Opcode::kAddScalar && opcode <= Opcode::kMinScalar);
}
constexpr bool reduces_rows(Opcode opcode) { return opcode >= Opcode::kRowSum && opcode <= Opcode::kRowMin; }

struct OpcodeFacts {
  std::string_view name;
  /// Whether it exists for elements of this type.
  bool (*takes)(DType dtype);
  /// On the vector unit it takes `start` cycles, and then so many for each repeat and each row.
  double start = 0;
  double per_repeat = 0;
  double per_row = 0;
};

const OpcodeFacts& facts_of(Opcode opcode);

/// Whether kConvert has this pair of types.
bool converts(DType from, DType to);

/// After every `period` elements along the axis, a matrix goes on `jump` elements further than its stride says. So
/// the windows of an image, or a tensor in blocks, are loaded where they lie, in one piece for each period.
struct Fold {
  Axis axis;
  int64_t period;
  Extent jump;
};

/// Elements of a buffer in global memory. The scalar unit works out the lookups, which are the same for a whole tile.
struct GlobalIndex {
  BufferId buffer = 0;
  Index index = {};
  /// A tile that would leave the buffer is moved inside it, and holds nothing of use.
  bool may_stray = false;
  /// Only for a load into L1. An axis's shortest period comes first, and divides the others.
  std::vector<Fold> folds = {};

  Extent stride(Axis axis) const { return axis == kNoAxis ? 0 : index.strides[axis]; }
  /// The most elements along the axis that lie evenly.
  int64_t period(Axis axis) const;
};

/// Along which side the last operand of an arithmetic instruction is repeated.
enum class Broadcast : uint8_t { kNone, kAlongRows, kAlongColumns };

/// It works on the part of its tiles that lies inside the tensors.
struct Instruction {
  Opcode opcode = Opcode::kMove;
  /// A store has none. kMatmul adds to it, except at the start of a sweep.
  std::optional<TileId> result = {};
  std::vector<TileId> operands = {};
  std::optional<TileId> scratch = {};
  Scalar scalar = {};
  /// Which comparison, or which of Round, Floor, Ceil and Trunc a conversion applies.
  Op mode = Op::kRound;
  GlobalIndex global = {};
  Broadcast broadcast = Broadcast::kNone;
  /// A store that adds to global memory.
  bool is_atomic = false;
  /// A store from L0C that gives 0 for a negative number.
  bool rectifies = false;
  /// What kEvaluate computes for each element, from global memory alone.
  TermId term = 0;

  /// The operands, the result and the scratch.
  std::vector<TileId> tiles() const;
  /// The tile whose size and type decide the work.
  TileId subject() const;
};

Pipe pipe_of(const Instruction& instruction, const std::vector<Tile>& tiles);

}  // namespace gkfuse::ascend
