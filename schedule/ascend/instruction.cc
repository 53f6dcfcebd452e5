#include "schedule/ascend/instruction.h"
#include <algorithm>

namespace gkfuse::ascend {
namespace {

bool floats(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kFloat32; }
bool numbers(DType dtype) { return floats(dtype) || dtype == DType::kInt32; }
bool words(DType dtype) { return numbers(dtype) || dtype == DType::kBFloat16; }
bool anything(DType dtype) { return words(dtype) || is_integer(dtype); }
bool factors(DType dtype) { return floats(dtype) || dtype == DType::kBFloat16; }

}  // namespace

Form Form::within(AxisSet axes) const {
  const auto kept = [&](Axis axis) { return axis != kNoAxis && has_axis(axes, axis) ? axis : kNoAxis; };
  return {kept(rows), kept(columns)};
}

Memory Tile::memory() const {
  if (role <= Role::kStored) return Memory::kUb;
  if (role <= Role::kBias) return Memory::kL1;
  return role == Role::kLeft ? Memory::kL0A : role == Role::kRight ? Memory::kL0B : Memory::kL0C;
}

// Huawei has published fits to measurements for TADDS, TMULS, TMINS, TSUB, TMUL, TROWEXPAND and the sums and maxima
// along both sides, and single measurements for TDIV, TEXP and TLOG. The others take the figures of the most similar
// one.
const OpcodeFacts& facts_of(Opcode opcode) {
  static const std::vector<OpcodeFacts> facts = {
      {"TLOAD", anything},
      {"TSTORE", anything},
      {"scalar code", anything},
      {"TMOV", anything, 26, 1},
      {"TMATMUL", factors},
      {"TEXPANDS", numbers, 26, 1},
      {"TCVT", anything, 42, 2},
      {"TADD", numbers, 42, 2},
      {"TSUB", numbers, 42, 2},
      {"TMUL", numbers, 43, 2},
      {"TDIV", floats, 31, 4.03},
      {"TMAX", numbers, 42, 2},
      {"TMIN", numbers, 42, 2},
      {"TADDS", numbers, 42, 1},
      {"TMULS", numbers, 43, 1},
      {"TMAXS", numbers, 40, 1},
      {"TMINS", numbers, 40, 1},
      {"TABS", floats, 42, 1},
      {"TSQRT", floats, 31, 2},
      {"TEXP", floats, 31, 2},
      {"TLOG", floats, 33, 2},
      {"TCMP", numbers, 42, 2},
      {"TSEL", words, 0, 2, 42},
      {"TROWEXPAND", words, 35, 1, 13},
      {"fill_blocks", floats, 35, 0, 0.25},
      {"TCOLEXPAND", words, 26, 1},
      {"TTRANS", words, 52, 4},
      {"TROWSUM", numbers, 100, 1.5, 5.5},
      {"TROWMAX", numbers, 100, 1.5, 5.5},
      {"TROWMIN", numbers, 100, 1.5, 5.5},
      {"TCOLSUM", numbers, 35, 2, 17},
      {"TCOLMAX", numbers, 17, 2.3, 15},
      {"TCOLMIN", numbers, 17, 2.3, 15},
  };
  return facts[static_cast<size_t>(opcode)];
}

bool converts(DType from, DType to) {
  const auto joins = [](DType a, DType b) {
    return (a == DType::kFloat32 && words(b) && b != a) || (a == DType::kFloat16 && is_integer(b) && byte_size(b) == 1);
  };
  return joins(from, to) || joins(to, from);
}

int64_t GlobalIndex::period(Axis axis) const {
  const auto fold = std::ranges::find(folds, axis, &Fold::axis);
  return fold != folds.end() ? fold->period : INT32_MAX;
}

std::vector<TileId> Instruction::tiles() const {
  std::vector<TileId> all = operands;
  if (result) all.push_back(*result);
  if (scratch) all.push_back(*scratch);
  return all;
}

TileId Instruction::subject() const {
  const bool grows = opcode >= Opcode::kRowExpand && opcode <= Opcode::kColumnExpand;
  return operands.empty() || grows || broadcast != Broadcast::kNone ? *result : operands.back();
}

Pipe pipe_of(const Instruction& instruction, const std::vector<Tile>& tiles) {
  if (instruction.opcode == Opcode::kLoad) return Pipe::kMte2;
  if (instruction.opcode == Opcode::kEvaluate) return Pipe::kScalar;
  if (instruction.opcode == Opcode::kMatmul) return Pipe::kCube;
  if (instruction.opcode == Opcode::kFill && tiles[instruction.subject()].memory() == Memory::kL1) return Pipe::kMte2;
  const bool is_in_ub = tiles[instruction.subject()].memory() == Memory::kUb;
  if (instruction.opcode == Opcode::kStore) return is_in_ub ? Pipe::kMte3 : Pipe::kFix;
  return is_in_ub ? Pipe::kVector : Pipe::kMte1;
}

}  // namespace gkfuse::ascend
