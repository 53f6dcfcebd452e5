#include "backends/ascend/pto.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

namespace gkfuse::ascend {
namespace {

using Strings = std::vector<std::string>;

std::string_view type_name(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return "float";
    case DType::kFloat16: return "half";
    case DType::kBFloat16: return "bfloat16_t";
    case DType::kInt32: return "int32_t";
    case DType::kInt8: return "int8_t";
    default: return "uint8_t";
  }
  // clang-format on
}

std::string literal(Scalar scalar) {
  if (!is_float(scalar.dtype)) return fmt::format("int32_t({})", scalar.integer());
  const auto number = static_cast<float>(scalar.real());
  std::string text = fmt::format("{:#}f", number);
  if (std::isinf(number)) text = number < 0 ? "-__builtin_inff()" : "__builtin_inff()";
  if (std::isnan(number)) text = "__builtin_nanf(\"\")";
  return scalar.dtype == DType::kFloat16 ? fmt::format("half({})", text) : text;
}

std::string_view mode_name(Op mode) {
  // clang-format off
  switch (mode) {
    case Op::kEqual: return "CmpMode::EQ";
    case Op::kLess: return "CmpMode::LT";
    case Op::kLessEqual: return "CmpMode::LE";
    case Op::kGreater: return "CmpMode::GT";
    case Op::kGreaterEqual: return "CmpMode::GE";
    case Op::kFloor: return "RoundMode::CAST_FLOOR";
    case Op::kCeil: return "RoundMode::CAST_CEIL";
    case Op::kTrunc: return "RoundMode::CAST_TRUNC";
    default: return "RoundMode::CAST_RINT";
  }
  // clang-format on
}

std::string counter_name(int64_t depth) { return depth == 0 ? "task" : fmt::format("step{}", depth); }

std::string text_of(const Formula& formula, bool is_nested = false) {
  using enum Formula::Kind;
  if (formula.operands.empty())
    return formula.kind == kCounter ? counter_name(formula.number) : std::to_string(formula.number);
  const bool is_call = formula.kind >= kMin;
  const std::string a = text_of(formula.operands[0], !is_call);
  const std::string b = text_of(formula.operands[1], !is_call);
  if (is_call) return fmt::format("{}({}, {})", formula.kind == kMin ? "least" : "most", a, b);
  const std::string text =
      fmt::format("{} {} {}", a, "+-*/%"[static_cast<int>(formula.kind) - static_cast<int>(kAdd)], b);
  return is_nested ? "(" + text + ")" : text;
}

std::string slot_name(Channel channel) { return fmt::format("{}_slot", facts_of(channel).name); }

class Printer {
 public:
  explicit Printer(const Nest& nest) : nest_(nest) {}

  std::string print(const Statements& body) {
    std::set<Channel> channels;
    for (const Statement& statement : body) {
      for_each_statement(statement, [&](const Statement& inner) {
        if (const auto* turn = inner.as<Turn>()) channels.insert(turn->channel);
      });
    }
    for (const Channel channel : channels) line(fmt::format("uint32_t {} = 0;", slot_name(channel)));
    print_all(body);
    return text_;
  }

 private:
  void line(std::string_view content) { text_ += fmt::format("{:{}}{}\n", "", 2 * indent_, content); }

  void print_all(const Statements& body) {
    for (const Statement& statement : body) {
      if (const auto* loop = statement.as<Loop>()) print_loop(*loop);
      if (const auto* window = statement.as<Window>()) print_window(*window, body.size() > 1);
      if (const auto* flag = statement.as<Flag>()) print_flag(*flag);
      if (const auto* barrier = statement.as<Barrier>())
        line(fmt::format("pipe_barrier(PIPE_{});", to_string(barrier->pipe)));
      if (const auto* turn = statement.as<Turn>()) line(slot_name(turn->channel) + " ^= 1;");
      if (const auto* instruction = statement.as<Instruction>()) print_instruction(*instruction);
    }
  }

  void print_loop(const Loop& loop) {
    line(depth_ == 0 ? fmt::format("for (int64_t task = get_block_idx(); task < {}; task += cores) {{", loop.count)
                     : fmt::format("for (int64_t {0} = 0; {0} < {1}; ++{0}) {{", counter_name(depth_), loop.count));
    ++depth_;
    ++indent_;
    print_all(loop.body);
    --depth_;
    --indent_;
    line("}");
  }

  void print_window(const Window& window, bool has_braces) {
    if (has_braces) line("{");
    indent_ += has_braces ? 1 : 0;
    for (size_t axis = 0; axis < window.starts.size(); ++axis) {
      line(fmt::format("const int64_t start{0} = {1}, count{0} = {2};", axis, text_of(window.starts[axis]),
                       text_of(window.counts[axis])));
    }
    declared_.clear();
    print_all(window.body);
    indent_ -= has_braces ? 1 : 0;
    if (has_braces) line("}");
  }

  void print_flag(const Flag& flag) {
    line(fmt::format("{}_flag(PIPE_{}, PIPE_{}, {});", flag.is_wait ? "wait" : "set", to_string(flag.from),
                     to_string(flag.to),
                     flag.channel ? "event_t(" + slot_name(*flag.channel) + ")" : fmt::format("EVENT_ID{}", flag.id)));
  }

  static std::string count_along(Axis axis) { return axis == kNoAxis ? "1" : fmt::format("count{}", axis); }

  /// Declares it at its first use. Huawei's simulator selects wrongly in rows that end within a byte of the mask, so a
  /// `whole_bytes` view runs on into the row's padding.
  std::string tile_name(TileId id, bool whole_bytes) {
    const Tile& tile = nest_.tiles[id];
    const bool is_mask = tile.dtype == DType::kBool;
    whole_bytes =
        whole_bytes && !is_mask && (tile.form.columns == kNoAxis || nest_.extents[tile.form.columns] % 8 != 0);
    std::string name = fmt::format("t{}{}", id, whole_bytes ? "_padded" : "");
    if (!declared_.insert(name).second) return name;
    std::string columns = count_along(tile.form.columns);
    if (is_mask || whole_bytes) columns = fmt::format("({} + 7) / 8{}", columns, is_mask ? "" : " * 8");
    const std::array kinds = {"UbTile", tile.is_column_major ? "L1Columns" : "L1Rows", "L0ATile", "L0BTile", "L0CTile"};
    const std::string slot =
        tile.slot_bytes == 0 ? "" : fmt::format(" + {} * {:#x}", slot_name(*channel_of(tile.role)), tile.slot_bytes);
    line(fmt::format("{}<{}, {}, {}> {}({}, {});", kinds[static_cast<size_t>(tile.memory())], type_name(tile.dtype),
                     tile.height, tile.pitch, name, count_along(tile.form.rows), columns));
    line(fmt::format("TASSIGN({}, {:#x}{});", name, tile.address, slot));
    // A move that transposes pads the depth to 16, and the product must know, since for float32 it would assume 8.
    if (tile.role == Role::kLeft && tile.dtype == DType::kFloat32) line(name + ".SetKAligned(true);");
    return name;
  }

  std::string global_name(const Instruction& copy) {
    const Tile& tile = nest_.tiles[copy.subject()];
    const GlobalIndex& index = copy.global;
    const std::string_view type = type_name(nest_.buffers[index.buffer].dtype);
    std::string start = fmt::format("(__gm__ {}*)buffer{}", type, index.buffer);
    if (index.offset != 0) start += fmt::format(" + {}", index.offset);
    for (size_t axis = 0; axis < index.strides.size(); ++axis) {
      if (index.strides[axis] != 0)
        start += fmt::format(" + start{}{}", axis,
                             index.strides[axis] == 1 ? "" : fmt::format(" * {}", index.strides[axis]));
    }
    const Axis across = tile.is_column_major ? tile.form.columns : tile.form.rows;
    std::string name = fmt::format("g{}", globals_++);
    line(fmt::format("{}<{}, {}> {}({}, Size({}, {}));", tile.is_column_major ? "GlobalColumns" : "GlobalRows", type,
                     across == kNoAxis ? tile.pitch : index.stride(across), name, start, count_along(tile.form.rows),
                     count_along(tile.form.columns)));
    return name;
  }

  void print_instruction(const Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    const bool uses_mask = opcode == Opcode::kCompare || opcode == Opcode::kSelect;
    Strings arguments = {instruction.result ? tile_name(*instruction.result, uses_mask) : global_name(instruction)};
    for (const TileId operand : instruction.operands) arguments.push_back(tile_name(operand, uses_mask));
    if (instruction.scratch) arguments.push_back(tile_name(*instruction.scratch, false));
    if (opcode == Opcode::kLoad) arguments.push_back(global_name(instruction));
    if (takes_scalar(opcode)) arguments.push_back(literal(instruction.scalar));
    if (opcode == Opcode::kCompare) arguments.emplace_back(mode_name(instruction.mode));
    if (opcode == Opcode::kConvert) arguments.push_back(conversion_of(instruction));
    const std::string call = fmt::format("{}({});", facts_of(opcode).name, fmt::join(arguments, ", "));
    if (opcode != Opcode::kMatmul) return line(call);
    line(fmt::format("if (start{} == 0) {}", nest_.tiles[instruction.operands[0]].form.columns, call));
    line(fmt::format("else TMATMUL_ACC({}, {});", arguments[0], fmt::join(arguments, ", ")));
  }

  /// A conversion that cannot round has no mode.
  std::string conversion_of(const Instruction& instruction) const {
    const DType from = nest_.tiles[instruction.operands[0]].dtype;
    const DType to = nest_.tiles[*instruction.result].dtype;
    return fmt::format("{}, SaturationMode::{}",
                       byte_size(from) < byte_size(to) ? "RoundMode::CAST_NONE" : mode_name(instruction.mode),
                       is_float(to) ? "OFF" : "ON");
  }

  const Nest& nest_;
  std::string text_;
  int indent_ = 1;
  int64_t depth_ = 0;
  int globals_ = 0;
  std::set<std::string> declared_;
};

/// An earlier operator may have left the core's stores atomic, or its vector mask partial or counting elements.
std::string resets_of(const Nest& nest) {
  return fmt::format("#ifndef __CPU_SIM\n  set_atomic_none();\n  set_mask_norm();\n{}#endif\n",
                     nest.is_cube ? "" : "  set_vector_mask(-1, -1);\n");
}

/// Each of the launch's buffers, after `prefix` and before a comma.
std::string buffer_list(const Launch& launch, std::string_view prefix) {
  std::string text;
  for (const BufferId buffer : buffers_of(launch)) text += fmt::format("{}buffer{}, ", prefix, buffer);
  return text;
}

}  // namespace

std::string_view pto_prelude() {
  return R"(// Written by gkfuse. C++17 for the device; with -D__CPU_SIM, C++20 for the simulator in Huawei's PTO headers.
#ifndef GKFUSE_PTO_PRELUDE
#define GKFUSE_PTO_PRELUDE
#include <stddef.h>
#include <stdint.h>

#include <pto/pto-inst.hpp>

// The device compiler reads this file for the host too, and PTO then declares no tiles.
#if defined(__CCE_AICORE__) || defined(__CPU_SIM)
#define GKFUSE_HAS_TILES
using namespace pto;

// A tile has room for R by C elements, and is told how many of them are in use.
template <class T, int R, int C>
using UbTile = Tile<TileType::Vec, T, R, C, BLayout::RowMajor, DYNAMIC, DYNAMIC>;
template <class T, int R, int C>
using L1Rows = Tile<TileType::Mat, T, R, C, BLayout::ColMajor, DYNAMIC, DYNAMIC, SLayout::RowMajor, 512>;
template <class T, int R, int C>
using L1Columns = Tile<TileType::Mat, T, R, C, BLayout::RowMajor, DYNAMIC, DYNAMIC, SLayout::ColMajor, 512>;
// The cube unit has no strides, so in L0 the fractals in use must be packed.
template <class T, int R, int C>
using L0ATile = TileLeftCompact<T, R, C, DYNAMIC, DYNAMIC>;
template <class T, int R, int C>
using L0BTile = TileRightCompact<T, R, C, DYNAMIC, DYNAMIC>;
template <class T, int R, int C>
using L0CTile = TileAccCompact<T, R, C, DYNAMIC, DYNAMIC>;

// A matrix in global memory, whose rows or columns lie P elements apart.
using Size = pto::Shape<1, 1, 1, DYNAMIC, DYNAMIC>;
template <class T, int P>
using GlobalRows = GlobalTensor<T, Size, pto::Stride<1, 1, 1, P, 1>, Layout::ND>;
template <class T, int P>
using GlobalColumns = GlobalTensor<T, Size, pto::Stride<1, 1, 1, 1, P>, Layout::DN>;

AICORE inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
AICORE inline int64_t most(int64_t a, int64_t b) { return a < b ? b : a; }
#endif

#ifdef __CPU_SIM
#define GKFUSE_LAUNCH(kernel, cores, stream, ...)          \
  for (uint32_t core = 0; core < cores; ++core) {          \
    pto::cpu_sim::ScopedExecutionContext context(core, 0); \
    kernel(__VA_ARGS__);                                   \
  }
#elif !defined(GKFUSE_LAUNCH)
#define GKFUSE_LAUNCH(kernel, cores, stream, ...) kernel<<<cores, nullptr, stream>>>(__VA_ARGS__)
#endif
#endif
)";
}

std::vector<BufferId> buffers_of(const Launch& launch) {
  std::set<BufferId> used;
  for (const Step& step : launch.nest.steps) {
    for (const Instruction& instruction : step) {
      if (is_copy(instruction.opcode)) used.insert(instruction.global.buffer);
    }
  }
  return {used.begin(), used.end()};
}

std::string launcher_declaration(const Launch& launch, std::string_view name) {
  return fmt::format("extern \"C\" void {}({}uint32_t cores, void* stream)", name, buffer_list(launch, "void* "));
}

std::string to_pto(const Launch& launch, std::string_view name) {
  const Nest& nest = launch.nest;
  return fmt::format(R"(
// Loops of [{extents}] in tiles of [{tile}].
__global__ AICORE void {name}_kernel({parameters}uint32_t cores) {{
#ifdef GKFUSE_HAS_TILES
{resets}{body}#endif
}}

{launcher} {{
  if (cores > {tasks}) cores = {tasks};
  GKFUSE_LAUNCH({name}_kernel, cores, stream, {arguments}cores);
}}
)",
                     fmt::arg("extents", fmt::join(nest.extents, ", ")), fmt::arg("tile", fmt::join(nest.tile, ", ")),
                     fmt::arg("name", name), fmt::arg("parameters", buffer_list(launch, "__gm__ uint8_t* ")),
                     fmt::arg("resets", resets_of(nest)), fmt::arg("body", Printer(nest).print(launch.body)),
                     fmt::arg("launcher", launcher_declaration(launch, name)), fmt::arg("tasks", nest.task_count()),
                     fmt::arg("arguments", buffer_list(launch, "(uint8_t*)")));
}

}  // namespace gkfuse::ascend
