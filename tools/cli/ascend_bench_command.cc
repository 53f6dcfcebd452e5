#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include "backends/ascend/forecast.h"
#include "formats/json_writer.h"
#include "plugin/pipeline.h"
#include "schedule/ascend/target.h"
#include "tools/cli/workload.h"

namespace gkfuse {
namespace {

using ascend::KernelForecast;

double seconds_of(double cycles) { return cycles / ascend::kCyclesPerSecond; }
double roofline_share(const KernelForecast& kernel) {
  return kernel.cycles > 0 ? kernel.roofline_cycles / kernel.cycles : 0;
}

/// Chrome's trace format: a track for the kernels, and one for each pipe.
std::string to_trace(const std::vector<KernelForecast>& kernels) {
  struct Slice {
    std::string_view name;
    int64_t track;
    double start;
    double cycles;
  };
  std::vector<Slice> slices;
  std::map<int64_t, std::string> tracks = {{0, "kernels (modelled)"}};
  const auto track_of = [](bool is_on_cube, ascend::Pipe pipe) {
    return static_cast<int64_t>((is_on_cube ? 1 : 1 + ascend::kPipeCount) + static_cast<size_t>(pipe));
  };
  double now = 0;
  for (const KernelForecast& kernel : kernels) {
    slices.push_back({kernel.name, 0, now, kernel.cycles});
    for (const ascend::Timeline& launch : kernel.launches) {
      for (const ascend::Timeline::Span& span : launch.spans) {
        const int64_t track = track_of(span.is_on_cube, span.pipe);
        tracks[track] = fmt::format("{} core: {}", span.is_on_cube ? "cube" : "vector", to_string(span.pipe));
        slices.push_back({facts_of(span.opcode).name, track, now + span.start, span.cycles});
      }
      now += launch.cycles;
    }
  }
  // A slice without a length names its track.
  for (const auto& [track, name] : tracks) slices.push_back({name, track, 0, 0});
  JsonWriter json;
  json.object([&] {
    json.list_field("traceEvents", slices, [&](const Slice& slice) {
      json.object([&] {
        json.field("name", slice.cycles > 0 ? slice.name : "thread_name");
        json.field("ph", slice.cycles > 0 ? "X" : "M");
        json.field("pid", int64_t{1});
        json.field("tid", slice.track);
        if (slice.cycles == 0) return json.object_field("args", [&] { json.field("name", slice.name); });
        json.field("ts", seconds_of(slice.start) * 1e6);
        json.field("dur", seconds_of(slice.cycles) * 1e6);
      });
    });
  });
  return json.text();
}

void add_fields(JsonWriter& json, const KernelForecast& kernel) {
  json.field("seconds", seconds_of(kernel.cycles));
  json.field("cycles", kernel.cycles);
  json.field("roofline_share", roofline_share(kernel));
  json.field("busiest_pipe", to_string(busiest_pipe(kernel)));
}

void print_line(const KernelForecast& kernel) {
  fmt::print("{:12.0f} {:10.1f} {:8.0f}%  {:<7}  {}\n", kernel.cycles, seconds_of(kernel.cycles) * 1e6,
             100 * roofline_share(kernel), to_string(busiest_pipe(kernel)), kernel.name);
}

}  // namespace

Status ascend_bench_command(const BenchOptions& options, const CommonOptions& common) {
  if (!options.html.empty()) throw BadInput("a page with times needs --target cpu; use opt --html");
  Graph graph = load_for_target(options.graph, common).graph;
  if (!graph.symbols().empty()) graph = load_workload(options.graph, common, options.inputs, /*seed=*/0).sized;
  const spdlog::stopwatch watch;
  const ascend::NpuProgram program(fuse(graph, common));
  const double compile_seconds = watch.elapsed().count();
  const std::vector<KernelForecast> kernels = forecast(program);
  const KernelForecast total = total_of(kernels);
  const double unfused =
      total_of(forecast(ascend::NpuProgram(optimize(graph, ascend::AscendTarget(), {.disabled_passes = {"cluster"}}))))
          .cycles;
  if (!options.trace.empty()) write_file(options.trace, to_trace(kernels), common.files.get());

  if (options.json) {
    JsonWriter json;
    json.object([&] {
      json.field("source", "modelled");
      add_fields(json, total);
      json.field("unfused_seconds", seconds_of(unfused));
      json.field("compile_seconds", compile_seconds);
      json.field("kernels", std::ssize(kernels));
      json.list_field("by_kernel", kernels, [&](const KernelForecast& kernel) {
        json.object([&] {
          json.field("name", kernel.name);
          json.field("launches", std::ssize(kernel.launches));
          add_fields(json, kernel);
        });
      });
    });
    json.print();
    return Status::kOk;
  }
  fmt::print("Modelled for an Ascend 910B1, not measured.\n{:>12} {:>10} {:>9}  busiest  kernel\n", "cycles", "us",
             "roofline");
  for (const KernelForecast& kernel : kernels) print_line(kernel);
  print_line(total);
  fmt::print("{:12.0f} {:10.1f} {:18}  unfused\n", unfused, seconds_of(unfused) * 1e6, "");
  return Status::kOk;
}

}  // namespace gkfuse
