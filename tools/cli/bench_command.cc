#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <algorithm>

#include "backends/cpu/backend.h"
#include "backends/cpu/execution.h"
#include "formats/json_writer.h"
#include "ir/errors.h"
#include "ir/printer.h"
#include "ir/reference/interpreter.h"
#include "plugin/pipeline.h"
#include "runtime/progress.h"
#include "schedule/cpu/target.h"
#include "tools/cli/page.h"
#include "tools/cli/workload.h"

namespace gkfuse {
namespace {

constexpr int kWarmUpCalls = 2;
/// The two ways to run a graph take turns, so that they share the noise.
constexpr int kTurns = 3;
constexpr int kLeastCallsPerTurn = 3;
constexpr double kLeastSecondsPerTurn = 0.1;
/// Updates in place drift away from the inputs that were given. Moving averages decay into slow subnormals.
constexpr int kCallsPerRestore = 32;

/// One way to run the graph.
struct Timing {
  std::function<void()> call;
  /// Puts back the integers that the graph updates, and on request the rest too.
  std::function<void(bool all)> restore_inputs = [](bool /*all*/) {};
  double compile_seconds = 0;
  double predicted_seconds = 0;
  int64_t kernels = 0;
  int64_t temporary_bytes = 0;
  /// Null for the interpreter.
  std::shared_ptr<Execution> execution = {};
  /// Sees the calls that are timed.
  Watcher watcher = {};
  std::vector<double> times = {};

  void take_turn() {
    double spent = 0;
    for (int calls = 0; calls < kLeastCallsPerTurn || spent < kLeastSecondsPerTurn; ++calls) {
      if (calls % kCallsPerRestore == 0) {
        restore_inputs(true);
        if (watcher) execution->watch({});
        for (int i = 0; i < kWarmUpCalls; ++i) {
          call();
          restore_inputs(false);
        }
        if (watcher) execution->watch(watcher);
      }
      const spdlog::stopwatch watch;
      call();
      spent += times.emplace_back(watch.elapsed().count());
      restore_inputs(false);  // A count of steps would run past its table of learning rates.
    }
    std::ranges::sort(times);
  }

  double seconds() const { return times[times.size() / 2]; }
};

void take_turns(const std::vector<Timing*>& timings) {
  Progress progress("gkfuse is timing the graph", kTurns);
  for (int turn = 0; turn < kTurns; ++turn) {
    for (Timing* timing : timings) timing->take_turn();
    progress.advance(1);
  }
}

Timing prepare(const std::function<Graph()>& make_graph, const NamedTensors& inputs, const CommonOptions& common,
               ThreadPool& pool) {
  const spdlog::stopwatch watch;
  Graph graph = make_graph();
  if (common.uses_interpreter()) return {[graph, inputs] { interpret(graph, inputs); }};
  const std::shared_ptr<const CpuProgram> program = CpuBackend(common.backend_options()).compile(std::move(graph));
  const double compile_seconds = watch.elapsed().count();
  const NamedTensors copies = clone(inputs);
  const auto execution = std::make_shared<Execution>(program, copies, pool);
  const auto restore_inputs = [inputs, copies, results = execution->results()](bool all) {
    for (const auto& [name, copy] : copies) {
      if (results.contains(name) && (all || is_integer(copy.dtype())))
        std::ranges::copy(inputs.at(name).bytes(), copy.bytes().begin());
    }
  };
  const SizedProgram& sized = execution->sized();
  return {[execution] { execution->run(); },
          restore_inputs,
          compile_seconds,
          predicted_nanoseconds(sized, common.threads) / 1e9,
          std::ssize(program->launches()),
          sized.arena().bytes + sized.scratch_bytes() * common.threads,
          execution};
}

Status profile_kernels(const BenchOptions& options, const CommonOptions& common) {
  if (common.uses_interpreter()) throw BadInput("the interpreter has no kernels to profile; use --target cpu");
  const Workload workload = load_workload(options.graph, common, options.inputs, /*seed=*/0);
  ThreadPool pool(common.threads);
  Timing timing = prepare([&] { return fuse(workload.graph, common); }, workload.inputs, common, pool);
  Profile profile;
  timing.watcher = profile.watcher(common.threads);
  take_turns({&timing});
  const std::vector<KernelTime> times = profile.kernels();

  const Graph& fused = timing.execution->sized().program().graph();
  const std::string page = options.html.empty() ? "" : render_page(fused, *common.backend(), times);
  FileBatch files(common.files.get());
  if (!options.trace.empty()) files.add(options.trace, {profile.trace()});
  if (!options.html.empty()) files.add(options.html, {page});
  files.commit();
  fmt::print("{}", options.json ? to_json(times) + '\n' : to_table(times));
  return Status::kOk;
}

}  // namespace

Status bench_command(const BenchOptions& options, const CommonOptions& common) {
  if (options.profile || !options.trace.empty() || !options.html.empty()) return profile_kernels(options, common);
  const Workload workload = load_workload(options.graph, common, options.inputs, /*seed=*/0);
  const Graph& graph = common.uses_interpreter() ? workload.sized : workload.graph;
  ThreadPool pool(common.threads);
  Timing fused = prepare([&] { return fuse(graph, common); }, workload.inputs, common, pool);
  const auto one_by_one = [&] {
    return optimize(graph, CpuTarget(common.machine()), {.disabled_passes = {"cluster"}});
  };
  Timing unfused = common.uses_interpreter() ? fused : prepare(one_by_one, workload.inputs, common, pool);
  take_turns({&fused, &unfused});

  if (options.json) {
    JsonWriter json;
    json.object([&] {
      json.field("seconds", fused.seconds());
      json.field("unfused_seconds", unfused.seconds());
      json.field("compile_seconds", fused.compile_seconds);
      json.field("predicted_seconds", fused.predicted_seconds);
      json.field("kernels", fused.kernels);
      json.field("unfused_kernels", unfused.kernels);
      json.field("temporary_bytes", fused.temporary_bytes);
      json.field("threads", int64_t{common.threads});
      json.field("cpu", common.machine().name());
    });
    json.print();
    return Status::kOk;
  }
  for (const auto& [label, timing] : {std::pair("fused", fused), std::pair("unfused", unfused)}) {
    fmt::print("{:<8}{:10.3f} ms  {}, {} of temporaries, compiled in {:.2f} s\n", label, timing.seconds() * 1e3,
               count_of(timing.kernels, "kernel"), format_bytes(timing.temporary_bytes), timing.compile_seconds);
  }
  fmt::print("fused runs {:.2f} times as fast, on {}\n", unfused.seconds() / fused.seconds(),
             count_of(common.threads, "thread"));
  return Status::kOk;
}

}  // namespace gkfuse
