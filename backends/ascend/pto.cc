#include "backends/ascend/pto.h"

#include <fmt/format.h>

#include "backends/ascend/routine_code.h"

namespace gkfuse::ascend {
namespace {

/// Each buffer after `pointer`, and each size after `number`, with a comma after each.
std::string listed(const std::set<BufferId>& buffers, size_t sizes, std::string_view pointer, std::string_view number) {
  std::string text;
  for (const BufferId buffer : buffers) text += fmt::format("{}buffer{}, ", pointer, buffer);
  for (size_t i = 0; i < sizes; ++i) text += fmt::format("{}size{}, ", number, i);
  return text;
}

class LaunchPrinter {
 public:
  LaunchPrinter(const Launch& launch, std::string_view name, const std::vector<std::string>& symbols)
      : launch_(launch), name_(name), source_(symbols) {}

  std::string print() {
    for (const bool is_cube : {true, false}) print_side(is_cube);
    print_kernel();
    source_.line("");
    source_.open(launcher_declaration(launch_, name_, source_.symbols()));
    const std::string arguments = listed(buffers_of(launch_), source_.symbols().size(), "(uint8_t*)", "");
    if (launch_.relay) {
      source_.line(fmt::format("GKFUSE_LAUNCH_RELAY({}, groups, stream, {}groups);", name_, arguments));
    } else {
      source_.line(fmt::format("uint32_t cores = {} * groups;", launch_.routines[0].nest.cores_in(1)));
      if (const int64_t most = most_tasks(); most < kMostGroups * kVectorCoresInGroup)
        source_.line(fmt::format("if (cores > {0}) cores = {0};", most));
      source_.line(fmt::format("GKFUSE_LAUNCH({}_kernel, cores, stream, {}cores);", name_, arguments));
    }
    source_.line("return 0;");
    source_.close();
    return source_.text();
  }

 private:
  std::string parameters(const std::set<BufferId>& buffers) const {
    return listed(buffers, source_.symbols().size(), "__gm__ uint8_t* ", "int64_t ");
  }
  std::string arguments(const std::set<BufferId>& buffers) const {
    return listed(buffers, source_.symbols().size(), "", "");
  }

  /// The symbols that a relay gives to its routines, each after `prefix` and before a comma.
  std::string block_symbols(std::string_view prefix) const {
    if (!launch_.relay) return "";
    std::vector<std::string> symbols = {kFirstRow, kSlotRow, kRowCount};
    for (const Relay::Coordinate& coordinate : launch_.relay->coordinates) symbols.push_back(coordinate.symbol);
    std::string text;
    for (const std::string& symbol : symbols) text += fmt::format("{}{}, ", prefix, source_.name_of(symbol));
    return text;
  }

  /// Cores beyond this would have nothing to do.
  int64_t most_tasks() const {
    int64_t most = source_.symbols().empty() ? 1 : INT32_MAX;
    for (const Routine& routine : launch_.routines)
      most = std::max(most, Sizing(routine.nest, {}, routine.nest.cores_in(kMostGroups)).tasks);
    return most;
  }

  void print_call(size_t routine, std::string_view core_and_cores) {
    source_.line(fmt::format("{}_routine{}({}{}{});", name_, routine,
                             arguments(buffers_used_by(launch_.routines[routine].nest)), block_symbols(""),
                             core_and_cores));
    if (launch_.routines.size() > 1) source_.line("pipe_barrier(PIPE_ALL);");
  }

  /// An earlier operator may have left the core's stores atomic, or its vector mask partial or counting elements.
  void print_resets(bool is_cube) {
    source_.line("#ifndef __CPU_SIM");
    source_.line("set_atomic_none();");
    source_.line("set_mask_norm();");
    if (!is_cube) source_.line("set_vector_mask(-1, -1);");
    source_.line("#endif");
  }

  /// All that one kind of core runs.
  void print_side(bool is_cube) {
    if (!launch_.relay && launch_.routines[0].nest.is_cube != is_cube) return;
    source_.line("");
    source_.line(fmt::format("#ifdef {}", guard_of(is_cube)));
    for (size_t i = 0; i < launch_.routines.size(); ++i) {
      const Nest& nest = launch_.routines[i].nest;
      if (nest.is_cube != is_cube) continue;
      source_.open(fmt::format("AICORE inline void {}_routine{}({}{}int64_t core, int64_t cores)", name_, i,
                               parameters(buffers_used_by(nest)), block_symbols("int64_t ")));
      print_routine(launch_.routines[i], source_);
      source_.close();
      source_.line("");
    }
    source_.open(fmt::format("AICORE inline void {}_{}({}uint32_t {})", name_, is_cube ? "cube" : "vector",
                             parameters(buffers_of(launch_)), count_name()));
    print_resets(is_cube);
    if (launch_.relay) print_roster(is_cube);
    for (size_t i = 0; !launch_.relay && i < launch_.routines.size(); ++i) print_call(i, "get_block_idx(), cores");
    source_.close();
    source_.line("#endif");
  }

  std::string_view count_name() const { return launch_.relay ? "groups" : "cores"; }
  std::string_view guard_of(bool is_cube) const {
    return !launch_.relay ? "GKFUSE_HAS_TILES" : is_cube ? "GKFUSE_HAS_CUBE" : "GKFUSE_HAS_VECTOR";
  }

  /// As `Relay::for_block` works them out.
  void print_block(int64_t lag, bool is_cube) {
    const Relay& relay = *launch_.relay;
    const auto line = [&](const std::string& text) { source_.line("const int64_t " + text + ";"); };
    line(fmt::format("own = turn - {}, block = group + own * groups", lag));
    line(is_cube ? "share = rows, skipped = 0" : "share = parts(rows, 2), skipped = GKFUSE_HALF * share");
    line("first_row = block % blocks_in_run * rows + skipped");
    line("row_count = least(least(share, rows - skipped), length - first_row)");
    line(fmt::format("slot_row = (group * {0} + own % {0}) * {1} + skipped", relay.slots, relay.room));
    for (const auto& [symbol, divisor, extent] : relay.coordinates) {
      line(fmt::format("{} = block / blocks_in_run / ({}) % ({})", source_.name_of(symbol), source_.of(divisor),
                       source_.of(extent)));
    }
  }

  void print_duty(const Duty& duty, bool is_cube) {
    if (duty.kind == Duty::Kind::kRun) return print_call(duty.number, "0, 1");
    source_.line(duty.kind == Duty::Kind::kAwait
                     ? fmt::format("GKFUSE_AWAIT({});", duty.number)
                     : fmt::format("GKFUSE_SIGNAL({}, {});", is_cube ? "PIPE_FIX" : "PIPE_MTE3", duty.number));
  }

  void print_roster(bool is_cube) {
    const Relay& relay = *launch_.relay;
    const Roster& roster = is_cube ? launch_.of_cube : launch_.of_vector;
    source_.line(fmt::format("const int64_t group = get_block_idx(), runs = {}, length = {};", source_.of(relay.runs),
                             source_.of(relay.rows_in_run)));
    source_.line(fmt::format("const int64_t rows = least(length, shared_tile(length, {}, {}, runs, groups));",
                             relay.room, kFractal));
    source_.line(
        "const int64_t blocks_in_run = parts(length, rows), blocks = parts(runs * blocks_in_run - group, groups);");
    for (const Duty& duty : roster.before) print_duty(duty, is_cube);
    source_.open(fmt::format("for (int64_t turn = 0; turn < blocks + {}; ++turn)", relay.legs.back()));
    for (auto duty = roster.each_turn.begin(); duty != roster.each_turn.end();) {
      const int64_t lag = duty->lag;
      source_.open(fmt::format("if (turn >= {0} && turn < blocks + {0})", lag));
      print_block(lag, is_cube);
      for (; duty != roster.each_turn.end() && duty->lag == lag; ++duty) print_duty(*duty, is_cube);
      source_.close();
    }
    source_.close();
    for (const Duty& duty : roster.after) print_duty(duty, is_cube);
  }

  void print_kernel() {
    source_.line("");
    source_.open(fmt::format("__global__ AICORE void {}_kernel({}{}uint32_t {})", name_,
                             launch_.relay ? "uint64_t flags, " : "", parameters(buffers_of(launch_)), count_name()));
    for (const bool is_cube : {true, false}) {
      if (!launch_.relay && launch_.routines[0].nest.is_cube != is_cube) continue;
      source_.line(fmt::format("#ifdef {}", guard_of(is_cube)));
      if (launch_.relay) source_.line("GKFUSE_JOIN_GROUP(flags);");
      source_.line(fmt::format("{}_{}({}{});", name_, is_cube ? "cube" : "vector", arguments(buffers_of(launch_)),
                               count_name()));
      source_.line("#endif");
    }
    source_.close();
  }

  const Launch& launch_;
  std::string_view name_;
  SourceText source_;
};

}  // namespace

std::string_view cores_of(const Launch& launch) {
  return launch.relay ? "mixed" : launch.routines[0].nest.is_cube ? "cube" : "vector";
}

std::set<BufferId> buffers_of(const Launch& launch) {
  std::set<BufferId> used;
  for (const Routine& routine : launch.routines) used.merge(buffers_used_by(routine.nest));
  return used;
}

std::string launcher_declaration(const Launch& launch, std::string_view name, const std::vector<std::string>& symbols) {
  return fmt::format("extern \"C\" int {}({}uint32_t groups, void* stream)", name,
                     listed(buffers_of(launch), symbols.size(), "void* ", "int64_t "));
}

std::string to_pto(const Launch& launch, std::string_view name, const std::vector<std::string>& symbols) {
  return LaunchPrinter(launch, name, symbols).print();
}

}  // namespace gkfuse::ascend
