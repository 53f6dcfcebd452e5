// The commands of the gkfuse program. Each prints its results, and returns the exit status or throws.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "expanders/operators.h"
#include "formats/file_ledger.h"
#include "schedule/cpu/machine.h"

namespace gkfuse {

enum class Status : uint8_t { kOk = 0, kMismatch = 1, kBadInput = 2, kUnsupported = 3, kOurFault = 4 };

/// An empty path stands for an option that was not given.
using Path = std::filesystem::path;

struct CommonOptions {
  std::string target = "cpu";
  std::string cpu = "native";
  int threads = 1;
  bool no_cache = false;
  bool no_fallback = false;
  bool fast_math = false;
  Path dump_passes;
  std::vector<std::string> disabled_passes;
  /// With those of the user's files.
  OpTable operators = builtin_operators();
  /// Each file that the command reads or writes is entered here. Copies of the options share it.
  std::shared_ptr<FileLedger> files = std::make_shared<FileLedger>();

  bool uses_interpreter() const { return target == "reference"; }
  BackendOptions backend_options() const { return {cpu, threads, !no_cache, !no_fallback}; }
  /// The interpreter takes what the CPU takes.
  std::unique_ptr<const Backend> backend() const {
    return make_backend(uses_interpreter() ? "cpu" : target, backend_options());
  }
  Machine machine() const { return Machine::named(cpu); }
};

struct OptOptions {
  Path graph;
  Path output;
  Path dot;
  Path svg;
  Path html;
  std::string scope;
  bool overview = false;
  bool explain = false;
  bool print = false;
  bool json = false;
};

struct RunOptions {
  Path graph;
  Path inputs;
  Path outputs;
  Path record;
};

struct ReplayOptions {
  std::vector<Path> paths;
  Path inputs;
  uint64_t seed = 0;
  Path record;
  Path junit;
};

struct BenchOptions {
  Path graph;
  Path inputs;
  Path trace;
  Path html;
  bool profile = false;
  bool json = false;
};

struct CompileOptions {
  Path graph;
  Path output;
  std::string name;
  bool no_self_test = false;
};

struct ShrinkOptions {
  Path graph;
  Path inputs;
  Path output;
  uint64_t seed = 0;
};

struct OpsOptions {
  bool json = false;
  bool markdown = false;
  bool stubs = false;
};

Status opt_command(const OptOptions& options, const CommonOptions& common);
Status run_command(const RunOptions& options, CommonOptions common);
Status replay_command(const ReplayOptions& options, const CommonOptions& common);
Status bench_command(const BenchOptions& options, const CommonOptions& common);
Status ascend_bench_command(const BenchOptions& options, const CommonOptions& common);
Status compile_command(const CompileOptions& options, const CommonOptions& common);
Status shrink_command(const ShrinkOptions& options, const CommonOptions& common);
Status draw_command(const Path& dot);
Status ops_command(const OpsOptions& options, const CommonOptions& common);

}  // namespace gkfuse
