#include "plugin/host/region.h"

#include <algorithm>

#include "ir/errors.h"
#include "ir/reference/comparison.h"
#include "plugin/float_mode.h"

namespace gkfuse {

namespace {

/// Equal for launches of the same code.
std::string code_of(const Program::Launch& launch) {
  std::string text;
  for (const Program::Call& call : launch.calls) text += fmt::format(" {}", fmt::ptr(call.code));
  return text;
}

}  // namespace

HostRegion::HostRegion(Subgraph subgraph, const std::shared_ptr<const Program>& program, Variants::Compile compile,
                       HostOptions options, std::shared_ptr<Journal> journal)
    : subgraph_(std::move(subgraph)),
      kernel_count_(program->launches().size()),
      variants_(subgraph_.graph, program, subgraph_.input_shapes, std::move(compile)),
      options_(std::move(options)),
      journal_(std::move(journal)) {
  const Graph& graph = subgraph_.graph;
  const std::vector<Port> results = graph.results();
  for (size_t i = graph.outputs().size(); i < results.size(); ++i) updated_.push_back(port_of(graph, results[i].value));
}

void HostRegion::run(const SizedProgram& program, std::vector<void*> ports, void* workspace, Workers& workers) const {
  const std::vector<Tensor> copies = copy_overwritten_inputs(program, ports);
  Environment environment{workers, workspace, FloatMode::this_thread_flushes()};
  const int64_t number = runs_++;
  const bool checks = options_.check > 0 && number % options_.check == 0;
  if (checks || (number == 0 && !options_.capture_dir.empty())) {
    environment.watcher = [&](const auto& launch, auto addresses, const auto& run_launch) {
      watch(program, launch, addresses, run_launch, checks);
    };
  }
  run_program(program, ports, environment);
  journal_->launches += std::ssize(program.launches());
}

/// A host may pass a view of a weight beside the weight. Kernels take their buffers to be apart.
std::vector<Tensor> HostRegion::copy_overwritten_inputs(const SizedProgram& program, std::vector<void*>& ports) const {
  if (updated_.empty()) return {};
  const Graph& graph = program.program().graph();
  const auto memory_of = [&](size_t input) {
    const auto* begin = static_cast<const std::byte*>(ports[input]);
    return std::pair(begin, begin + program.type(graph.inputs()[input].value).bytes().value());
  };
  std::vector<std::pair<const std::byte*, const std::byte*>> written;
  std::ranges::transform(updated_, std::back_inserter(written), memory_of);
  std::ranges::sort(written);
  const bool writes_overlap = std::ranges::adjacent_find(written, [](const auto& a, const auto& b) {
                                return b.first < a.second;
                              }) != written.end();
  if (writes_overlap) throw BadInput("{} updates two of its inputs, and they share memory", name());

  std::vector<Tensor> copies;
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    const auto [begin, end] = memory_of(input);
    const auto next = std::ranges::upper_bound(written, begin, {}, [](const auto& range) { return range.second; });
    if (next == written.end() || next->first >= end || std::ranges::binary_search(updated_, input)) continue;
    const Tensor& copy = copies.emplace_back(program.type(graph.inputs()[input].value));
    ports[input] = copy.bytes().data();
    std::copy(begin, end, copy.bytes().data());
  }
  return copies;
}

/// Whatever goes wrong with a capture or a check, the kernel runs.
void HostRegion::watch(const SizedProgram& program, const Program::Launch& launch, std::span<void* const> ports,
                       const std::function<void()>& run_launch, bool checks) const {
  const bool captures =
      !options_.capture_dir.empty() && journal_->is_news(options_.capture_dir.string() + code_of(launch));
  if (!captures && !checks) return run_launch();
  const auto or_warn = [&](const std::function<void()>& action) {
    try {
      action();
      return true;
    } catch (const std::exception& error) {
      journal_->warn(fmt::format("a kernel of {} could not be captured or checked: {}", name(), error.what()));
      return false;
    }
  };
  Case live{.graph = specialize(launch.node->kernel->body, program.bindings()),
            .flushes_subnormals = FloatMode::this_thread_flushes()};
  live.graph.name = name() + "." + launch.node->kernel->name;
  const bool has_inputs = or_warn([&] { live.inputs = read_inputs(live.graph, ports); });
  run_launch();
  if (!has_inputs) return;
  or_warn([&] {
    const FloatMode strict;
    live.expected = read_results(live.graph, ports);
    if (checks) check(live, code_of(launch));
    if (captures) save_case(options_.capture_dir / (encode_file_name(live.graph.name) + ".gkf"), live);
  });
}

void HostRegion::check(const Case& live, const std::string& code) const {
  const Comparison comparison = compare(interpret(live.graph, live.inputs, live.flushes_subnormals), live.expected);
  ++journal_->checks;
  if (comparison.ok()) return;
  ++journal_->mismatches;
  if (!journal_->is_news("mismatch" + code)) return;
  journal_->warn_with_reproducer(
      fmt::format("kernel {} differs from the interpreter in {} of {} elements: {}", live.graph.name,
                  comparison.mismatches, comparison.elements, comparison.problem),
      {live.graph, live.inputs, {}, live.flushes_subnormals}, options_.dump_dir);
}

}  // namespace gkfuse
