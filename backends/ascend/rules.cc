#include "backends/ascend/rules.h"

#include <algorithm>

namespace gkfuse::ascend {
namespace {

std::string_view of_patch(const Patch& patch) {
  const Tile& tile = *patch.tile;
  const MemoryFacts memory = facts_of(tile.memory());
  const int64_t pitch_bytes = tile.pitch * byte_size(tile.dtype);
  if (patch.address % memory.alignment != 0 || pitch_bytes % kBlockBytes != 0) return "a tile is not aligned";
  if (patch.address < 0 || patch.address + tile.bytes() > memory.bytes)
    return "a tile lies beyond its memory's capacity";
  if (patch.rows < 1 || patch.columns < 1) return "a tile is empty";
  const int64_t skipped_bytes = patch.first_column * byte_size(tile.dtype);
  if ((tile.is_column_major ? patch.first_row : patch.first_column) % kFractal != 0) return "a tile is not aligned";
  if (patch.first_row + patch.rows > tile.height || skipped_bytes + patch.row_bytes() > pitch_bytes)
    return "a tile holds more than it has room for";
  const bool is_too_long =
      tile.memory() == Memory::kUb ? patch.rows > kMaxRepeats : std::max(patch.rows, patch.columns) > kMaxCubeExtent;
  return is_too_long ? "a tile is too long for one instruction" : "";
}

bool overlap(const Patch& a, const Patch& b) {
  return a.tile->memory() == b.tile->memory() && a.address < b.address + b.tile->bytes() &&
         b.address < a.address + a.tile->bytes();
}

bool compares(Op mode, DType dtype) { return mode == Op::kEqual || (mode != Op::kNotEqual && is_float(dtype)); }

bool has_its_types(const Instruction& instruction, const Event& event) {
  const Opcode opcode = instruction.opcode;
  const DType dtype = (event.operands.empty() ? *event.result : event.operands.back()).tile->dtype;
  if (!facts_of(opcode).takes(dtype)) return false;
  if (opcode == Opcode::kConvert) return converts(dtype, event.result->tile->dtype);
  if (takes_scalar(opcode) && instruction.scalar.dtype != dtype) return false;
  if (opcode == Opcode::kCompare && !compares(instruction.mode, dtype)) return false;
  for (size_t i = 0; i < event.operands.size(); ++i) {
    if (event.operands[i].tile->dtype != (opcode == Opcode::kSelect && i == 0 ? DType::kBool : dtype)) return false;
  }
  const DType result = opcode == Opcode::kCompare ? DType::kBool : opcode == Opcode::kMatmul ? DType::kFloat32 : dtype;
  return !event.result || event.result->tile->dtype == result;
}

bool has_its_path(Opcode opcode, const Event& event) {
  std::vector<Memory> path;
  for (const Patch& operand : event.operands) path.push_back(operand.tile->memory());
  if (event.result) path.push_back(event.result->tile->memory());
  using enum Memory;
  using Path = std::vector<Memory>;
  if (opcode == Opcode::kMatmul) return path == Path{kL0A, kL0B, kL0C};
  return path == Path(path.size(), kUb) ||
         ((opcode == Opcode::kLoad || opcode == Opcode::kFill) && path == Path{kL1}) ||
         (opcode == Opcode::kStore && path == Path{kL0C}) ||
         (opcode == Opcode::kMove && (path == Path{kL1, kL0A} || path == Path{kL1, kL0B}));
}

bool has_its_shapes(const Instruction& instruction, const Event& event) {
  const Opcode opcode = instruction.opcode;
  if (event.operands.empty() || !event.result) return true;
  const Patch& result = *event.result;
  const Patch& last = event.operands.back();
  const auto is = [](const Patch& patch, int64_t rows, int64_t columns) {
    return patch.rows == rows && patch.columns == columns;
  };
  if (opcode == Opcode::kMatmul) return is(event.operands[0], result.rows, last.rows) && last.columns == result.columns;
  if (opcode == Opcode::kTranspose) return is(last, result.columns, result.rows);
  if (opcode == Opcode::kRowExpand) return is(last, result.rows, 1);
  if (opcode == Opcode::kFillBlocks) return is(last, 1, result.rows);
  if (opcode == Opcode::kColumnExpand) return is(last, 1, result.columns);
  if (reduces_rows(opcode)) return is(result, last.rows, 1);
  if (opcode >= Opcode::kColumnSum) return is(result, 1, last.columns);
  if (instruction.broadcast != Broadcast::kNone) {
    const bool along_rows = instruction.broadcast == Broadcast::kAlongRows;
    return is(event.operands[0], result.rows, result.columns) &&
           (along_rows ? last.rows == result.rows && last.row_bytes() == kBlockBytes : is(last, 1, result.columns));
  }
  return std::ranges::all_of(event.operands,
                             [&](const Patch& operand) { return is(operand, result.rows, result.columns); });
}

/// What PTO's templates write to their scratch tile.
int64_t scratch_bytes(Opcode opcode, const Event& event) {
  if (opcode == Opcode::kSelect) return kBlockBytes;
  if (opcode != Opcode::kTranspose && !reduces_rows(opcode)) return 0;
  const Patch& source = event.operands[0];
  if (opcode == Opcode::kTranspose) return round_up(source.rows, kFractal) * round_up(source.row_bytes(), kBlockBytes);
  return source.row_bytes() > kRepeatBytes ? source.rows * source.row_bytes() : 0;
}

std::string_view of_copy(const Nest& nest, const Sizing& sizing, const GlobalIndex& global, const Event& event) {
  const Patch& patch = event.copied();
  const Tile& tile = *patch.tile;
  const Buffer& buffer = nest.buffers[global.buffer];
  const bool rounds = tile.memory() == Memory::kL0C && is_half(buffer.dtype);
  if (byte_size(buffer.dtype) != byte_size(tile.dtype) && !rounds) return "a copy changes the type";
  const auto [runs, run] =
      tile.is_column_major ? std::pair(patch.columns, patch.rows) : std::pair(patch.rows, patch.columns);
  const auto [pitch, step] = tile.is_column_major ? std::pair(event.column_stride, event.row_stride)
                                                  : std::pair(event.row_stride, event.column_stride);
  if ((run > 1 && step != 1) || (runs > 1 && pitch < run)) return "a copy's runs do not lie in order";
  if (tile.memory() == Memory::kL1 && pitch > kMaxCubeStride) return "a copy's runs lie too far apart";
  const int64_t first = global.may_stray ? 0 : event.global_offset;
  return first < 0 || first + event.global_span() > sizing.number(buffer.size) ? "a copy leaves its buffer's bounds"
                                                                               : "";
}

}  // namespace

std::string_view broken_rule(const Nest& nest, const Sizing& sizing, const Event& event) {
  const Instruction& instruction = *event.instruction();
  const Opcode opcode = instruction.opcode;
  if (!has_its_types(instruction, event)) return "the instruction does not exist for these types";
  if (!has_its_path(opcode, event)) return "there is no such path between memories";
  if (!has_its_shapes(instruction, event)) return "the tiles' sizes do not match";
  if (scratch_bytes(opcode, event) > (event.scratch ? event.scratch->tile->bytes() : 0))
    return "the scratch tile is too small";

  std::vector<Patch> patches = event.operands;
  for (const std::optional<Patch>& written : {event.result, event.scratch}) {
    if (!written) continue;
    const auto clashes = [&](const Patch& other) { return other.id != written->id && overlap(*written, other); };
    if (std::ranges::any_of(patches, clashes)) return "an instruction's tiles overlap";
    patches.push_back(*written);
  }
  for (const Patch& patch : patches) {
    if (const std::string_view rule = of_patch(patch); !rule.empty()) return rule;
  }
  return is_copy(opcode) ? of_copy(nest, sizing, instruction.global, event) : "";
}

}  // namespace gkfuse::ascend
