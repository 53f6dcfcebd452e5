#include "plugin/host/region.h"

#include <algorithm>

#include "ir/errors.h"
#include "ir/reference/comparison.h"
#include "plugin/float_mode.h"

namespace gkfuse {

HostRegion::HostRegion(Subgraph subgraph, KernelCache& cache, HostOptions options, std::shared_ptr<Journal> journal)
    : program_(std::exchange(subgraph.graph, {}), cache, /*allows_fallback=*/false),
      subgraph_(std::move(subgraph)),
      options_(std::move(options)),
      journal_(std::move(journal)) {
  const Graph& graph = program_.graph();
  const std::vector<Port> results = graph.results();
  for (size_t i = graph.outputs().size(); i < results.size(); ++i) updated_.push_back(port_of(graph, results[i].value));
}

void HostRegion::run(std::vector<void*> ports, void* workspace, Workers& workers) const {
  const std::vector<Tensor> copies = copy_overwritten_inputs(ports);
  Environment environment{workers, workspace, FloatMode::this_thread_flushes()};
  const int64_t number = runs_++;
  const bool checks = options_.check > 0 && number % options_.check == 0;
  if (checks || (number == 0 && !options_.capture_dir.empty())) {
    environment.watcher = [&](const auto& launch, auto addresses, const auto& run_launch) {
      watch(launch, addresses, run_launch, checks);
    };
  }
  run_program(program_, ports, environment);
  journal_->launches += std::ssize(program_.launches());
}

/// A host may pass a view of a weight beside the weight. Kernels take their buffers to be apart.
std::vector<Tensor> HostRegion::copy_overwritten_inputs(std::vector<void*>& ports) const {
  if (updated_.empty()) return {};
  const Graph& graph = program_.graph();
  const auto memory_of = [&](size_t input) {
    const auto* begin = static_cast<const std::byte*>(ports[input]);
    return std::pair(begin, begin + graph.type(graph.inputs()[input].value).bytes().value());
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
    const Tensor& copy = copies.emplace_back(graph.type(graph.inputs()[input].value));
    ports[input] = copy.bytes().data();
    std::copy(begin, end, copy.bytes().data());
  }
  return copies;
}

/// Whatever goes wrong with a capture or a check, the kernel runs.
void HostRegion::watch(const Program::Launch& launch, std::span<void* const> ports,
                       const std::function<void()>& run_launch, bool checks) const {
  const bool captures = !options_.capture_dir.empty() &&
                        journal_->is_news(fmt::format("{} {}", options_.capture_dir.string(), fmt::ptr(launch.code)));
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
  Case live{.graph = launch.node->kernel->body, .flushes_subnormals = FloatMode::this_thread_flushes()};
  live.graph.name = name() + "." + launch.node->kernel->name;
  const bool has_inputs = or_warn([&] { live.inputs = read_inputs(live.graph, ports); });
  run_launch();
  if (!has_inputs) return;
  or_warn([&] {
    const FloatMode strict;
    live.expected = read_results(live.graph, ports);
    if (checks) check(live, *launch.code);
    if (captures) save_case(options_.capture_dir / (encode_file_name(live.graph.name) + ".gkf"), live);
  });
}

void HostRegion::check(const Case& live, const CpuKernel& code) const {
  const Comparison comparison = compare(interpret(live.graph, live.inputs, live.flushes_subnormals), live.expected);
  ++journal_->checks;
  if (comparison.ok()) return;
  ++journal_->mismatches;
  if (!journal_->is_news(fmt::format("mismatch {}", fmt::ptr(&code)))) return;
  journal_->warn_with_reproducer(
      fmt::format("kernel {} differs from the interpreter in {} of {} elements: {}", live.graph.name,
                  comparison.mismatches, comparison.elements, comparison.problem),
      {live.graph, live.inputs, {}, live.flushes_subnormals}, options_.dump_dir);
}

}  // namespace gkfuse
