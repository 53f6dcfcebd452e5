#include "tools/cli/workload.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>
#include <utility>

#include "ir/errors.h"
#include "ir/printer.h"
#include "ir/reference/interpreter.h"
#include "ir/reference/random_inputs.h"
#include "plugin/pipeline.h"
#include "runtime/progress.h"
#include "runtime/specialize.h"
#include "tools/cli/input_files.h"

namespace gkfuse {
namespace {

using Given = std::optional<InputFiles>;

/// The arrays in `given`, and the extents in `known`, settle what the graph leaves open.
Case load_with_hints(const Path& graph, const CommonOptions& common, const Given& given, InputShapes known) {
  InputHints hints{std::move(known)};
  hints.device = common.backend()->device();
  if (given) {
    hints.shape_of = [&](const std::string& name, DType dtype) {
      return in_context(given->file_of(name).string(), [&] { return given->read(name, dtype).shape(); });
    };
  }
  return with_progress("gkfuse is reading the graph", [&] { return load_case(graph, common.operators, hints); });
}

template <typename Action>
void for_each_input(const Graph& graph, const Given& given, Action action) {
  for (const Port& input : graph.inputs()) {
    const std::string file = given ? " in " + given->file_of(input.name).string() : "";
    in_context(fmt::format("input '{}'{}", input.name, file), [&] { action(input.name, graph.type(input.value)); });
  }
}

/// A weight need not be given, so a slip in its name would go unnoticed.
void warn_of_misspelt_weights(const Graph& graph, const InputFiles& given) {
  const std::vector<std::string> names = given.names();
  std::set<std::string> unused(names.begin(), names.end());
  std::vector<std::string> kept;
  for (const Port& input : graph.inputs()) {
    if (const std::optional<std::string> found = given.find(input.name)) {
      unused.erase(*found);
    } else {
      kept.push_back(input.name);
    }
  }
  for (const Port& output : graph.outputs()) unused.erase(given.find(output.name).value_or(""));
  if (kept.empty() || unused.empty()) return;
  spdlog::warn("no input is named {}, and the graph's own weights are used for {}",
               some_of({unused.begin(), unused.end()}), some_of(kept));
}

void load_inputs(Workload& workload, const Path& file, const CommonOptions& common, const Given& given) {
  NamedTensors tensors;
  for_each_input(workload.graph, given, [&](const std::string& name, const TensorType& type) {
    const bool is_there = given ? given->find(name).has_value() : workload.inputs.contains(name);
    if (workload.weights.contains(name) && !is_there) {
      tensors[name] = workload.weights[name];
    } else if (!given && !is_there) {
      throw BadInput("it has no data; give a folder or an npz file with --inputs");
    } else {
      tensors[name] = given ? given->read(name, type.dtype) : workload.inputs[name];
    }
  });
  if (given) warn_of_misspelt_weights(workload.graph, *given);
  const InputShapes shapes = shapes_of(workload.graph, tensors);
  if (const InputShapes known = broadcast_axes(workload.graph, shapes); !known.empty()) {
    workload.graph = load_with_hints(file, common, given, known).graph;
  }
  const Bindings bindings = bind_symbols(workload.graph, shapes);
  for_each_input(workload.graph, given, [&](const std::string& name, const TensorType& type) {
    tensors[name] = fit_tensor(tensors[name], {type.dtype, substitute(type.stored_shape(), bindings)});
  });
  workload.inputs = std::move(tensors);
  workload.sized = specialize(reference_form(workload.graph), bindings);
}

void check_expected(Workload& workload) {
  const std::vector<Port> results = workload.sized.results();
  for (auto& entry : workload.expected) {
    in_context("the recorded result '" + entry.first + "'", [&] {
      const auto result = std::ranges::find(results, entry.first, &Port::name);
      if (result == results.end()) throw BadInput("the graph has no such result");
      entry.second = fit_tensor(entry.second, workload.sized.type(result->value));
    });
  }
}

}  // namespace

void protect_graph(const Path& graph, const CommonOptions& common) {
  common.files->add_input(graph);
  common.files->add_input(data_file_of(graph));
  // MindSpore exports a large model as <name>_graph.mindir and a folder <name>_variables.
  constexpr std::string_view kEnding = "_graph.mindir";
  if (!graph.native().ends_with(kEnding)) return;
  const Path weights = graph.native().substr(0, graph.native().size() - kEnding.size()) + "_variables";
  std::error_code absent;
  for (const Path& file : std::filesystem::directory_iterator(weights, absent)) common.files->add_input(file);
}

Case load_for_target(const Path& graph, const CommonOptions& common) {
  return load_with_hints(graph, common, std::nullopt, {});
}

Workload load_workload(const Path& graph, const CommonOptions& common, const Path& inputs,
                       std::optional<uint64_t> seed) {
  const Given given = inputs.empty() ? std::nullopt : Given(std::in_place, inputs);
  Workload workload{load_with_hints(graph, common, given, {})};
  reference_form(workload.graph);  // An operator that cannot run matters more than a missing input.
  if (given) {
    workload.expected.clear();
    for (const Port& input : workload.graph.inputs()) common.files->add_input(given->file_of(input.name));
  }
  if (seed && !given && workload.inputs.empty()) {
    workload.sized = specialize(reference_form(workload.graph), {});
    workload.inputs = random_inputs(workload.sized, *seed);
    for (const Port& input : workload.sized.inputs()) {
      if (!workload.weights.contains(input.name)) continue;
      workload.inputs[input.name] = fit_tensor(workload.weights[input.name], workload.sized.type(input.value));
    }
  } else {
    load_inputs(workload, graph, common, given);
  }
  // Dynamic kernels take no empty tensor. Simplification removes those that it can see.
  if (!workload.graph.symbols().empty() && workload.sized.has_empty_tensor()) workload.graph = workload.sized;
  if (!workload.graph.symbols().empty()) {
    Graph basic = reference_form(workload.graph);
    const Bindings tiny = tiny_inner_extents(basic, bind_symbols(basic, shapes_of(basic, workload.inputs)));
    if (!tiny.empty()) (workload.graph = inline_kernels(workload.graph)).substitute(tiny);
  }
  check_expected(workload);
  return workload;
}

void share_fast_math(Case& given, CommonOptions& common) {
  given.fast_math = common.fast_math = given.fast_math || common.fast_math;
}

Graph reference_for(const Workload& workload, const CommonOptions& common) {
  return reference_form(workload.sized, common.fast_math, common.backend()->target().multiplies_halves());
}

Graph fuse(Graph graph, const CommonOptions& common) {
  if (common.uses_interpreter()) return reference_form(graph, common.fast_math);
  const std::unique_ptr<const Backend> backend = common.backend();
  PipelineOptions options{{common.disabled_passes.begin(), common.disabled_passes.end()}, common.fast_math};
  if (graph.has_empty_tensor()) options.disabled_passes.erase("simplify");
  if (common.dump_passes.empty()) return optimize(std::move(graph), backend->target(), options);

  int number = 0;
  options.observer = [&](std::string_view pass, const Graph& after) {
    const std::string stem = (common.dump_passes / fmt::format("{}-{}", number++, pass)).string();
    FileBatch files(common.files.get());
    files.add(stem + ".txt", {to_string(after)});
    add_case(files, stem + ".gkf", {after});
    files.commit();
  };
  options.observer("import", graph);
  Graph fused = optimize(std::move(graph), backend->target(), options);
  for (const auto& [name, content] : backend->describe_kernels(fused))
    write_file(common.dump_passes / name, content, common.files.get());
  return fused;
}

NamedTensors evaluate(const Workload& workload, const CommonOptions& common, RunSettings settings) {
  const Progress progress("gkfuse is running the graph");
  if (common.uses_interpreter()) {
    NamedTensors values;
    for (const auto& [name, bounded] : interpret(fuse(workload.sized, common), workload.inputs))
      values[name] = bounded.value;
    return values;
  }
  const std::unique_ptr<const Backend> backend = common.backend();
  settings.flushes_subnormals = workload.flushes_subnormals;
  try {
    return backend->run(fuse(workload.graph, common), workload.inputs, settings);
  } catch (const Unsupported&) {
    if (!backend->is_simulated() || workload.graph.symbols().empty()) throw;
    // A simulator can afford kernels for just these shapes.
    return backend->run(fuse(workload.sized, common), workload.inputs, settings);
  }
}

}  // namespace gkfuse
