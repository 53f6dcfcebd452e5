#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <algorithm>

#include "ir/printer.h"
#include "ir/reference/interpreter.h"
#include "plugin/execution.h"
#include "plugin/pipeline.h"
#include "schedule/cpu/target.h"
#include "tools/json_writer.h"
#include "tools/workload.h"

namespace gkfuse {
namespace {

constexpr int kWarmUpCalls = 3;
constexpr size_t kLeastCalls = 9;
constexpr double kLeastSeconds = 0.25;

struct Timing {
  double seconds = 0;
  double compile_seconds = 0;
  int64_t kernels = 0;
  int64_t temporary_bytes = 0;
};

double median_seconds(const std::function<void()>& call) {
  for (int i = 0; i < kWarmUpCalls; ++i) call();
  std::vector<double> times;
  for (const spdlog::stopwatch total; times.size() < kLeastCalls || total.elapsed().count() < kLeastSeconds;) {
    const spdlog::stopwatch watch;
    call();
    times.push_back(watch.elapsed().count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

Timing measure(const std::function<Graph()>& prepare, const NamedTensors& inputs, const CommonOptions& common) {
  const spdlog::stopwatch watch;
  Graph graph = prepare();
  if (common.uses_interpreter()) return {.seconds = median_seconds([&] { interpret(graph, inputs); })};
  const Program program = compile(std::move(graph), common);
  const double compile_seconds = watch.elapsed().count();
  ThreadPool pool(common.threads);
  Execution execution(program, clone(inputs), pool);
  return {median_seconds([&] { execution.run(); }), compile_seconds, std::ssize(program.launches()),
          program.arena().bytes + program.scratch_bytes() * common.threads};
}

}  // namespace

Status bench_command(const BenchOptions& options, const CommonOptions& common) {
  const Case workload = load_workload(options.graph, options.inputs, /*seed=*/0);
  const Timing fused = measure([&] { return fuse(workload.graph, common); }, workload.inputs, common);
  const auto one_by_one = [&] { return optimize(workload.graph, CpuTarget(), {.fuse = false}); };
  const Timing unfused = common.uses_interpreter() ? fused : measure(one_by_one, workload.inputs, common);

  if (options.json) {
    JsonWriter json;
    json.object([&] {
      json.field("seconds", fused.seconds);
      json.field("unfused_seconds", unfused.seconds);
      json.field("compile_seconds", fused.compile_seconds);
      json.field("kernels", fused.kernels);
      json.field("unfused_kernels", unfused.kernels);
      json.field("temporary_bytes", fused.temporary_bytes);
      json.field("threads", int64_t{common.threads});
    });
    json.print();
    return Status::kOk;
  }
  for (const auto& [label, timing] : {std::pair("fused", fused), std::pair("unfused", unfused)}) {
    fmt::print("{:<8}{:10.3f} ms  {}, {} of temporaries, compiled in {:.2f} s\n", label, timing.seconds * 1e3,
               count_of(timing.kernels, "kernel"), format_bytes(timing.temporary_bytes), timing.compile_seconds);
  }
  fmt::print("fused runs {:.2f} times as fast, on {}\n", unfused.seconds / fused.seconds,
             count_of(common.threads, "thread"));
  return Status::kOk;
}

}  // namespace gkfuse
