#include "backends/ascend/routine_code.h"

#include <fmt/format.h>

#include <set>

#include "backends/ascend/scalar_code.h"

namespace gkfuse::ascend {
namespace {

using Strings = std::vector<std::string>;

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
  if (formula.kind == kCounter) return counter_name(formula.number);
  if (formula.operands.empty())
    return fmt::format("{}{}",
                       formula.kind == kExtent ? "extent"
                       : formula.kind == kTile ? "tile"
                                               : "",
                       formula.number);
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
  Printer(const Nest& nest, SourceText& source) : nest_(nest), source_(source) {}

  void print(const Statements& body) {
    print_sizes();
    std::set<Channel> channels;
    for (const Statement& statement : body) {
      for_each_statement(statement, [&](const Statement& inner) {
        if (const auto* turn = inner.as<Turn>()) channels.insert(turn->channel);
      });
    }
    for (const Channel channel : channels) line(fmt::format("uint32_t {} = 0;", slot_name(channel)));
    print_all(body);
  }

 private:
  /// How a tile is declared for one instruction.
  enum class View : uint8_t {
    kPlain,
    /// Huawei's simulator selects wrongly in rows that end within a byte of the mask, so this runs on into the padding.
    kWholeBytes,
    /// In the scalar unit's type.
    kScalar,
  };

  void line(std::string_view content) { source_.line(content); }

  /// As `Sizing` works them out.
  void print_sizes() {
    for (const Axis axis : nest_.order) {
      line(fmt::format("int64_t extent{0} = {1}, tile{0} = {2};", axis, source_.of(nest_.extents[axis]),
                       nest_.tile[axis]));
      if (!nest_.extents[axis].is_static()) line(fmt::format("if (extent{} < 1) return;", axis));
    }
    for (const auto [axis, grain] : nest_.shared) {
      Strings others = {"1"};
      for (const Axis other : nest_.order) {
        if (other != axis && !has_axis(nest_.swept, other))
          others.push_back(fmt::format("parts(extent{0}, tile{0})", other));
      }
      line(fmt::format("tile{0} = shared_tile(extent{0}, tile{0}, {1}, {2}, cores);", axis, grain,
                       fmt::join(others, " * ")));
    }
  }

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
    const std::string count = text_of(loop.count, /*is_nested=*/true);
    source_.open(depth_ == 0 ? fmt::format("for (int64_t task = core; task < {}; task += cores)", count)
                             : fmt::format("for (int64_t {0} = 0; {0} < {1}; ++{0})", counter_name(depth_), count));
    ++depth_;
    print_all(loop.body);
    --depth_;
    source_.close();
  }

  void print_window(const Window& window, bool has_braces) {
    if (has_braces) source_.open("");
    for (size_t axis = 0; axis < window.starts.size(); ++axis) {
      line(fmt::format("const int64_t start{0} = {1}, count{0} = {2};", axis, text_of(window.starts[axis]),
                       text_of(window.counts[axis])));
    }
    declared_.clear();
    print_all(window.body);
    if (has_braces) source_.close();
  }

  void print_flag(const Flag& flag) {
    line(fmt::format("{}_flag(PIPE_{}, PIPE_{}, {});", flag.is_wait ? "wait" : "set", to_string(flag.from),
                     to_string(flag.to),
                     flag.channel ? fmt::format("event_t({} + {})", flag.id, slot_name(*flag.channel))
                                  : fmt::format("EVENT_ID{}", flag.id)));
  }

  static std::string count_along(Axis axis) { return axis == kNoAxis ? "1" : fmt::format("count{}", axis); }

  static std::string address_of(const Tile& tile) {
    if (tile.slot_bytes == 0) return fmt::format("{:#x}", tile.address);
    return fmt::format("{:#x} + {} * {:#x}", tile.address, slot_name(*channel_of(tile.role)), tile.slot_bytes);
  }

  /// Declares it at its first use.
  std::string tile_name(TileId id, View view = View::kPlain) {
    const Tile& tile = nest_.tiles[id];
    const bool is_mask = tile.dtype == DType::kBool;
    const bool whole_bytes = view == View::kWholeBytes && !is_mask &&
                             (tile.form.columns == kNoAxis || !nest_.extents[tile.form.columns].divided_by(8));
    const DType dtype = view == View::kScalar ? scalar_type(tile.dtype) : tile.dtype;
    std::string name = fmt::format("t{}{}", id, whole_bytes ? "_padded" : dtype != tile.dtype ? "_bits" : "");
    if (!declared_.insert(name).second) return name;
    std::string columns = tile.fills_blocks ? std::to_string(tile.columns({})) : count_along(tile.form.columns);
    if (is_mask || whole_bytes) columns = fmt::format("({} + 7) / 8{}", columns, is_mask ? "" : " * 8");
    const std::array kinds = {"UbTile", tile.is_column_major ? "L1Columns" : "L1Rows", "L0ATile", "L0BTile", "L0CTile"};
    line(fmt::format("{}<{}, {}, {}> {}({}, {});", kinds[static_cast<size_t>(tile.memory())], type_name(dtype),
                     tile.height, tile.pitch, name, count_along(tile.form.rows), columns));
    line(fmt::format("TASSIGN({}, {});", name, address_of(tile)));
    // A move that transposes pads the depth to 16, and the product must know, since for float32 it would assume 8.
    if (tile.role == Role::kLeft && tile.dtype == DType::kFloat32) line(name + ".SetKAligned(true);");
    return name;
  }

  /// The scalar unit's places on each axis, with `row` and `column` for the sides of `form`.
  void print_point(Form form) {
    for (const Axis axis : nest_.order) {
      line(fmt::format("const int64_t at{0} = start{0}{1};", axis,
                       axis == form.rows      ? " + row"
                       : axis == form.columns ? " + column"
                                              : ""));
    }
  }

  void print_evaluation(const Instruction& instruction) {
    const Tile& tile = nest_.tiles[*instruction.result];
    const std::string name = tile_name(*instruction.result, View::kScalar);
    source_.open(fmt::format("for (int64_t row = 0; row < {}; ++row)", count_along(tile.form.rows)));
    source_.open(fmt::format("for (int64_t column = 0; column < {}; ++column)", count_along(tile.form.columns)));
    print_point(tile.form);
    print_scalar_code(nest_, {instruction.term}, source_);
    line(fmt::format("{}.SetValue(row * {} + column, v{});", name, tile.pitch, instruction.term));
    source_.close();
    source_.close();
  }

  /// The element at which a copy starts.
  std::string first_element(const GlobalIndex& global, Form form) {
    std::string place = position_text(global.index, global.folds.empty() ? "start" : "at", source_);
    for (const auto& [axis, period, jump] : global.folds) {
      if (jump != 0) place += fmt::format(" + at{} / {} * {}", axis, period, source_.of(jump));
    }
    if (global.index.lookups.empty() && !global.may_stray) return place;
    std::string name = fmt::format("first{}", globals_);
    line(fmt::format("int64_t {};", name));
    source_.open("");
    print_point({});
    std::vector<TermId> lookups;
    for (const Index::Lookup& lookup : global.index.lookups) lookups.push_back(lookup.term);
    print_scalar_code(nest_, lookups, source_);
    const std::string last =
        fmt::format("{} - ({} - 1) * {} - {}", source_.of(nest_.buffers[global.buffer].size), count_along(form.rows),
                    source_.of(global.stride(form.rows)), count_along(form.columns));
    line(global.may_stray ? fmt::format("{} = most(least({}, {}), 0);", name, place, last)
                          : fmt::format("{} = {};", name, place));
    source_.close();
    return name;
  }

  std::string global_name(const Instruction& copy) {
    const Tile& tile = nest_.tiles[copy.subject()];
    const GlobalIndex& global = copy.global;
    const Form in_memory = tile.is_column_major ? tile.form.transposed() : tile.form;
    const std::string first = first_element(global, in_memory);
    const std::string type = type_name(nest_.buffers[global.buffer].dtype);
    const Extent pitch = in_memory.rows == kNoAxis ? tile.pitch : global.stride(in_memory.rows);
    std::string name = fmt::format("g{}", globals_++);
    line(fmt::format("{}<{}, {}> {}((__gm__ {}*)buffer{} + ({}), Size({}, {}){});",
                     tile.is_column_major ? "GlobalColumns" : "GlobalRows", type,
                     pitch.is_static() ? source_.of(pitch) : "DYNAMIC", name, type, global.buffer, first,
                     global.folds.empty() ? count_along(tile.form.rows) : "rows",
                     global.folds.empty() ? count_along(tile.form.columns) : "columns",
                     pitch.is_static() ? "" : fmt::format(", {{{}}}", source_.of(pitch))));
    return name;
  }

  static std::string name_of(const Instruction& instruction, const Strings& arguments) {
    const std::string_view name = facts_of(instruction.opcode).name;
    if (instruction.is_atomic)
      return fmt::format("TSTORE<decltype({}), decltype({}), AtomicType::AtomicAdd>", arguments[1], arguments[0]);
    if (instruction.rectifies) return "store_rectified";
    if (instruction.broadcast == Broadcast::kNone) return std::string(name);
    return fmt::format("T{}EXPAND{}", instruction.broadcast == Broadcast::kAlongRows ? "ROW" : "COL", name.substr(1));
  }

  /// As `trace` cuts them.
  void print_pieces(const Instruction& load) {
    const Tile& tile = nest_.tiles[*load.result];
    const std::string name = tile_name(*load.result);
    for (const auto& [side, axis] : {std::pair("row", tile.form.rows), std::pair("column", tile.form.columns)}) {
      source_.open(fmt::format("for (int64_t {0} = 0, {0}s; {0} < count{1}; {0} += {0}s)", side, axis));
      const bool is_folded = std::ranges::count(load.global.folds, axis, &Fold::axis) != 0;
      line(is_folded ? fmt::format("{0}s = least(count{1} - {0}, {2} - (start{1} + {0}) % {2});", side, axis,
                                   load.global.period(axis))
                     : fmt::format("{}s = count{};", side, axis));
    }
    print_point(tile.form);
    line(fmt::format("load_piece({}, {}, {}, row, column);", name, address_of(tile), global_name(load)));
    source_.close();
    source_.close();
  }

  void print_extraction(const Instruction& move) {
    const Form form = nest_.tiles[move.operands[0]].form;
    const auto first = [&](Axis axis) {
      return axis == nest_.depth() ? fmt::format("start{} % {}", axis, nest_.tile[axis]) : "0";
    };
    const std::string result = tile_name(*move.result);
    line(fmt::format("TEXTRACT({}, {}, {}, {});", result, tile_name(move.operands[0]), first(form.rows),
                     first(form.columns)));
  }

  void print_product(const Instruction& product) {
    const std::string sums = tile_name(*product.result);
    const std::string arguments =
        fmt::format("{}, {}, {}", sums, tile_name(product.operands[0]), tile_name(product.operands[1]));
    const Form form = nest_.tiles[*product.result].form;
    // A small product could overtake the one before it.
    line(fmt::format("if (parts(count{1}, {0}) * parts(count{2}, {0}) < {3}) pipe_barrier(PIPE_M);", kFractal,
                     form.rows, form.columns, kLeastOrderedFractals));
    const std::string adding = fmt::format("TMATMUL_ACC({}, {});", sums, arguments);
    if (nest_.tiles[product.operands[0]].form.columns == kNoAxis) return line(adding);
    Strings at_start;
    for (const Axis axis : nest_.order) {
      if (has_axis(nest_.swept, axis)) at_start.push_back(fmt::format("start{} == 0", axis));
    }
    line(fmt::format("if ({}) TMATMUL({});", fmt::join(at_start, " && "), arguments));
    line("else " + adding);
  }

  void print_instruction(const Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    if (!instruction.global.folds.empty()) return print_pieces(instruction);
    if (opcode == Opcode::kMove && nest_.is_cube) return print_extraction(instruction);
    if (opcode == Opcode::kMatmul) return print_product(instruction);
    if (opcode == Opcode::kFillBlocks) {
      const Tile& blocks = nest_.tiles[*instruction.result];
      return line(fmt::format("fill_blocks<{}, {}>({}, {});", type_name(blocks.dtype), blocks.height,
                              address_of(blocks), address_of(nest_.tiles[instruction.operands[0]])));
    }
    if (opcode == Opcode::kEvaluate) return print_evaluation(instruction);
    const View view = opcode == Opcode::kCompare || opcode == Opcode::kSelect ? View::kWholeBytes : View::kPlain;
    Strings arguments = {instruction.result ? tile_name(*instruction.result, view) : global_name(instruction)};
    for (const TileId operand : instruction.operands) arguments.push_back(tile_name(operand, view));
    if (instruction.scratch) arguments.push_back(tile_name(*instruction.scratch));
    if (opcode == Opcode::kLoad) arguments.push_back(global_name(instruction));
    if (takes_scalar(opcode)) arguments.push_back(literal(instruction.scalar));
    if (opcode == Opcode::kCompare) arguments.emplace_back(mode_name(instruction.mode));
    if (opcode == Opcode::kConvert) arguments.push_back(conversion_of(instruction));
    line(fmt::format("{}({});", name_of(instruction, arguments), fmt::join(arguments, ", ")));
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
  SourceText& source_;
  int64_t depth_ = 0;
  int globals_ = 0;
  std::set<std::string> declared_;
};

}  // namespace

void print_routine(const Routine& routine, SourceText& source) { Printer(routine.nest, source).print(routine.body); }

}  // namespace gkfuse::ascend
