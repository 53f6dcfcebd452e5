#include "plugin/host/inspector.h"

#include <algorithm>

#include "dialects/imperative/functionalize.h"
#include "plugin/pipeline.h"
#include "runtime/float_mode.h"
#include "runtime/poison.h"
#include "runtime/ports.h"

namespace gkfuse {
namespace {

/// Equal for kernels of the same code, wherever they came from.
std::string signature_of(const Graph& body) {
  std::string text;
  for (const Port& input : body.inputs()) text += to_string(body.type(input.value));
  for (const Node& node : body.nodes()) {
    text +=
        fmt::format("\n{}({}) {}", node.op->name, fmt::join(node.operands, ","), to_string(body.type(node.result())));
    for (const Attribute& attribute : node.attrs) text += ' ' + to_string(attribute.value);
  }
  for (const Port& output : body.outputs()) text += fmt::format(" {}", output.value);
  return fmt::format("{:x}", std::hash<std::string>()(text));
}

bool is_unwritten(const HostTensor& output) {
  // A few bytes may be a result that looks like the poison.
  constexpr size_t kLeastBytes = 4;
  const std::span<std::byte> bytes = output.reach();
  return bytes.size() >= kLeastBytes &&
         std::ranges::all_of(bytes, [](std::byte byte) { return byte == kOutputPoison; });
}

}  // namespace

void Inspector::watch_kernel(const SizedProgram& program, const CpuProgram::Launch& launch,
                             std::span<void* const> ports, const std::function<void()>& run) {
  const Kernel& kernel = *launch.node->kernel;
  const std::string signature = signature_of(kernel.body);
  const bool captures = !options_.capture_dir.empty() && journal_.is_news(options_.capture_dir.string() + signature);
  if (!captures && !checks_) return run();

  Case live{.flushes_subnormals = FloatMode::this_thread_flushes(), .fast_math = options_.fast_math};
  const bool has_inputs = attempt([&] {
    live.graph = specialize(kernel.body, program.bindings());
    live.graph.name = source_.skeleton().name + "." + kernel.name;
    live.inputs = read_inputs(live.graph, ports);
  });
  run();
  if (!has_inputs) return;
  attempt([&] {
    live.expected = read_results(live.graph, ports);
    if (checks_ && judge(live, live.graph, signature, "kernel")) ++journal_.checks;
    if (!captures) return;
    const std::string stem = options_.capture_dir / encode_file_name(live.graph.name);
    std::string file = stem + ".gkf";
    for (int variant = 2; !journal_.is_news(file); ++variant) file = fmt::format("{}.{}.gkf", stem, variant);
    save_case(file, live);
  });
}

void Inspector::watch_region(const InputShapes& shapes, std::span<const HostTensor> ports, bool are_inputs_apart,
                             const std::function<void()>& run) {
  if (!checks_) return run();
  const std::span<const HostTensor> outputs = ports.subspan(shapes.size());
  for (const HostTensor& output : outputs) poison_output(output.reach());
  Case live{.flushes_subnormals = FloatMode::this_thread_flushes(), .fast_math = options_.fast_math};
  const bool has_inputs = attempt([&] {
    live.graph = functionalize(source_, {.shapes = shapes, .trusts_expectations = false}).graph;
    for (size_t i = 0; i < shapes.size(); ++i) live.inputs[live.graph.inputs()[i].name] = ports[i].read();
  });
  run();
  if (!has_inputs) return;
  const std::string& name = live.graph.name;
  attempt([&] {
    if (!are_inputs_apart) {
      if (std::ranges::any_of(outputs, is_unwritten)) report_mismatch(name, name + " leaves an output unwritten", live);
      return;
    }
    const std::vector<Port> results = live.graph.results();
    for (size_t i = 0; i < results.size(); ++i) {
      live.expected[results[i].name] =
          (i < outputs.size() ? outputs[i] : ports[port_of(live.graph, results[i].value)]).read();
    }
    judge(live, reference_form(live.graph, options_.fast_math), name, "region");
    if (total_.elements > 0 && total_.unchecked == total_.elements) {
      journal_.warn(fmt::format("nothing of {} could be checked: its inputs allow any result", name));
    }
  });
}

bool Inspector::attempt(const std::function<void()>& action) const {
  try {
    const FloatMode strict;
    action();
    return true;
  } catch (const std::exception& error) {
    journal_.warn(fmt::format("{} could not be captured or checked: {}", source_.skeleton().name, error.what()));
    return false;
  }
}

bool Inspector::judge(const Case& live, const Graph& basic, const std::string& subject, std::string_view kind) {
  const Comparison comparison = compare(interpret(basic, live.inputs, live.flushes_subnormals), live.expected);
  total_ += comparison;
  if (!comparison.ok()) {
    report_mismatch(subject,
                    fmt::format("{} {} differs from the interpreter in {} of {} elements: {}", kind, live.graph.name,
                                comparison.mismatches, comparison.elements, comparison.problem),
                    live);
  }
  return comparison.unchecked < comparison.elements;
}

void Inspector::report_mismatch(const std::string& subject, const std::string& complaint, const Case& live) const {
  ++journal_.mismatches;
  if (!journal_.is_news("mismatch " + subject)) return;
  Case reproducer = live;
  reproducer.expected.clear();
  journal_.warn_with_reproducer(complaint, reproducer, options_.dump_dir);
}

}  // namespace gkfuse
