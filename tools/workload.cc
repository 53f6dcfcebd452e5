#include "tools/workload.h"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/npy.h"
#include "ir/errors.h"
#include "ir/printer.h"
#include "ir/reference/interpreter.h"
#include "ir/reference/random_inputs.h"
#include "plugin/execution.h"
#include "plugin/operators.h"
#include "plugin/pipeline.h"
#include "plugin/specialize.h"
#include "schedule/cpu/target.h"

namespace gkfuse {
namespace {

void load_inputs(Case& workload, const Path& folder, Bindings& bindings) {
  NamedTensors fitted;
  for (const Port& input : workload.graph.inputs()) {
    const TensorType& type = workload.graph.type(input.value);
    const Path file = npy_path(folder, input.name);
    in_context(fmt::format("input '{}'{}", input.name, folder.empty() ? "" : " in " + file.string()), [&] {
      if (folder.empty() && !workload.inputs.contains(input.name))
        throw BadInput("it has no data; give a folder with --inputs");
      const Tensor tensor = folder.empty() ? workload.inputs[input.name] : parse_npy(read_file(file), type.dtype);
      fitted[input.name] = fit_tensor(tensor, type, bindings);
    });
  }
  workload.inputs = std::move(fitted);
}

void check_expected(Case& workload) {
  const std::vector<Port> results = workload.graph.results();
  Bindings none;
  for (auto& entry : workload.expected) {
    in_context("the recorded result '" + entry.first + "'", [&] {
      const auto result = std::ranges::find(results, entry.first, &Port::name);
      if (result == results.end()) throw BadInput("the graph has no such result");
      entry.second = fit_tensor(entry.second, workload.graph.type(result->value), none);
    });
  }
}

void dump_kernels(const Graph& fused, const Path& folder) {
  for (const Node& node : fused.nodes()) {
    if (!node.kernel) continue;
    const std::string stem = (folder / ("kernel-" + encode_file_name(node.kernel->name))).string();
    try {
      write_file(stem + ".txt", describe_cpu_kernel(node.kernel->body));
      write_file(stem + ".o", generate_cpu_object(node.kernel->body).bytes);
    } catch (const Unsupported& error) {
      write_file(stem + ".txt", error.what());
    }
  }
}

}  // namespace

Case load_workload(const Path& graph, const Path& inputs, std::optional<uint64_t> seed) {
  Case workload = load_case(graph, builtin_operators());
  reference_form(workload.graph);  // An operator that cannot run matters more than a missing input.
  const bool generates = seed && inputs.empty() && workload.inputs.empty();
  if (!inputs.empty()) workload.expected.clear();
  Bindings bindings;
  if (!generates) load_inputs(workload, inputs, bindings);
  workload.graph = specialize(std::move(workload.graph), bindings);
  if (generates) workload.inputs = random_inputs(reference_form(workload.graph), *seed);
  check_expected(workload);
  return workload;
}

Graph fuse(Graph graph, const CommonOptions& common) {
  if (common.uses_interpreter()) return reference_form(graph, common.fast_math);
  if (common.dump_passes.empty()) return optimize(std::move(graph), CpuTarget(), {.fast_math = common.fast_math});
  int number = 0;
  const auto dump = [&](std::string_view pass, const Graph& after) {
    const std::string stem = (common.dump_passes / fmt::format("{}-{}", number++, pass)).string();
    FileBatch files;
    files.add(stem + ".txt", {to_string(after)});
    add_case(files, stem + ".gkf", {after});
    files.commit();
  };
  dump("import", graph);
  Graph fused = optimize(std::move(graph), CpuTarget(), {.fast_math = common.fast_math, .observer = dump});
  dump_kernels(fused, common.dump_passes);
  return fused;
}

Program compile(Graph fused, const CommonOptions& common) {
  KernelCache cache;
  cache.prepare(std::array{&std::as_const(fused)}, common.threads);
  return {std::move(fused), cache, !common.no_fallback};
}

NamedTensors evaluate(const Case& workload, const CommonOptions& common, ThreadPool& pool) {
  Graph graph = fuse(workload.graph, common);
  if (common.uses_interpreter()) {
    NamedTensors values;
    for (const auto& [name, bounded] : interpret(graph, workload.inputs)) values[name] = bounded.value;
    return values;
  }
  NamedTensors inputs = workload.inputs;
  for (const Port& result : graph.results()) {
    if (inputs.contains(result.name)) inputs[result.name] = inputs[result.name].clone();
  }
  const Program program = compile(std::move(graph), common);
  Execution execution(program, inputs, pool, workload.flushes_subnormals);
  execution.run();
  return execution.results();
}

Path npy_path(const Path& folder, const std::string& tensor) { return folder / (encode_file_name(tensor) + ".npy"); }

}  // namespace gkfuse
