#include "schedule/ascend/instruction.h"

namespace gkfuse::ascend {
namespace {

bool floats(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kFloat32; }
bool numbers(DType dtype) { return floats(dtype) || dtype == DType::kInt32; }
bool words(DType dtype) { return numbers(dtype) || dtype == DType::kBFloat16; }
bool anything(DType dtype) { return words(dtype) || dtype == DType::kInt8 || dtype == DType::kUInt8; }
bool factors(DType dtype) { return floats(dtype) || dtype == DType::kBFloat16; }

}  // namespace

Form Form::within(AxisSet axes) const {
  const auto kept = [&](Axis axis) { return axis != kNoAxis && has_axis(axes, axis) ? axis : kNoAxis; };
  return {kept(rows), kept(columns)};
}

Memory Tile::memory() const {
  return role <= Role::kStored ? Memory::kUb
                               : static_cast<Memory>(static_cast<int>(role) - static_cast<int>(Role::kStored));
}

// The cycles of add, multiply, scalar multiply, exp, log and divide are Huawei's measurements. The others take those of
// the most similar one, and what PTO does row by row is assumed to cost an instruction's start for each.
const OpcodeFacts& facts_of(Opcode opcode) {
  static const std::vector<OpcodeFacts> facts = {
      {"TLOAD", anything},
      {"TSTORE", anything},
      {"TMOV", anything, 24, 1},
      {"TMATMUL", factors},
      {"TEXPANDS", numbers, 24, 1},
      {"TCVT", anything, 24, 2.11},
      {"TADD", numbers, 24, 2.11},
      {"TSUB", numbers, 24, 2.11},
      {"TMUL", numbers, 25, 2.3},
      {"TDIV", floats, 31, 4.03},
      {"TMAX", numbers, 24, 2.11},
      {"TMIN", numbers, 24, 2.11},
      {"TADDS", numbers, 26, 1},
      {"TMULS", numbers, 26, 1},
      {"TMAXS", numbers, 26, 1},
      {"TMINS", numbers, 26, 1},
      {"TABS", floats, 26, 1},
      {"TSQRT", floats, 31, 2},
      {"TEXP", floats, 31, 2},
      {"TLOG", floats, 33, 2},
      {"TCMP", numbers, 24, 2.11},
      {"TSEL", words, 0, 2.11, 24},
      {"TROWEXPAND", words, 0, 1, 24},
      {"TCOLEXPAND", words, 24, 1},
      {"TTRANS", words, 48, 4},
      {"TROWSUM", numbers, 48, 2.11, 7},
      {"TROWMAX", numbers, 48, 2.11, 7},
      {"TROWMIN", numbers, 48, 2.11, 7},
      {"TCOLSUM", numbers, 0, 2.11, 24},
      {"TCOLMAX", numbers, 0, 2.11, 24},
      {"TCOLMIN", numbers, 0, 2.11, 24},
  };
  return facts[static_cast<size_t>(opcode)];
}

bool converts(DType from, DType to) {
  const auto joins = [](DType a, DType b) {
    return (a == DType::kFloat32 && words(b) && b != a) || (a == DType::kFloat16 && anything(b) && !words(b));
  };
  return joins(from, to) || joins(to, from);
}

std::vector<TileId> Instruction::tiles() const {
  std::vector<TileId> all = operands;
  if (result) all.push_back(*result);
  if (scratch) all.push_back(*scratch);
  return all;
}

TileId Instruction::subject() const {
  const bool grows = opcode == Opcode::kRowExpand || opcode == Opcode::kColumnExpand;
  return operands.empty() || grows ? *result : operands.back();
}

Pipe pipe_of(const Instruction& instruction, const std::vector<Tile>& tiles) {
  if (instruction.opcode == Opcode::kLoad) return Pipe::kMte2;
  if (instruction.opcode == Opcode::kMatmul) return Pipe::kCube;
  const bool is_in_ub = tiles[instruction.subject()].memory() == Memory::kUb;
  if (instruction.opcode == Opcode::kStore) return is_in_ub ? Pipe::kMte3 : Pipe::kFix;
  return is_in_ub ? Pipe::kVector : Pipe::kMte1;
}

}  // namespace gkfuse::ascend
