#include "plugin/host/region.h"

#include <algorithm>

#include "ir/errors.h"
#include "ir/reference/comparison.h"
#include "plugin/float_mode.h"
#include "plugin/ports.h"

namespace gkfuse {

namespace {

/// Equal for launches of the same code. The address alone would not do, since the cache frees kernels.
std::string code_of(const Program::Launch& launch) {
  std::string text;
  for (const Program::Call& call : launch.calls)
    text += fmt::format(" {} {:x}", fmt::ptr(call.code), std::hash<std::string>()(to_string(call.code->plan())));
  return text;
}

}  // namespace

HostRegion::HostRegion(Subgraph subgraph, const std::shared_ptr<const Program>& program, Variants::Compile compile,
                       HostOptions options, std::shared_ptr<Journal> journal)
    : subgraph_(std::move(subgraph)),
      program_(program),
      compile_(std::move(compile)),
      variants_(subgraph_.graph, program, subgraph_.input_shapes, compile_),
      options_(std::move(options)),
      journal_(std::move(journal)) {
  const Graph& graph = subgraph_.graph;
  const std::vector<Port> results = graph.results();
  for (size_t i = graph.outputs().size(); i < results.size(); ++i) updated_.push_back(port_of(graph, results[i].value));
}

void HostRegion::run(const SizedProgram& program, std::span<void* const> ports, void* workspace,
                     Workers& workers) const {
  Environment environment{workers, workspace, FloatMode::this_thread_flushes()};
  if (updates_shared_memory(program, ports)) {
    journal_->warn(
        "a tensor that is updated shares memory with another, so the operators around it run one by one, slowly");
    return stepwise_for(program)->run(ports, workers, environment.flushes_subnormals);
  }
  const bool checks = options_.check > 0 && runs_++ % options_.check == 0;
  if (checks || !options_.capture_dir.empty()) {
    environment.watcher = [&](const auto& launch, auto addresses, const auto& run_launch) {
      watch(program, launch, addresses, run_launch, checks);
    };
  }
  run_program(program, ports, environment);
  journal_->launches += std::ssize(program.launches());
}

bool HostRegion::updates_shared_memory(const SizedProgram& program, std::span<void* const> ports) const {
  if (updated_.empty()) return false;
  const std::vector<Port>& inputs = program.program().graph().inputs();
  std::vector<std::tuple<uintptr_t, int64_t, bool>> ranges;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int64_t bytes = program.type(inputs[i].value).bytes().value();
    if (bytes > 0)
      ranges.emplace_back(reinterpret_cast<uintptr_t>(ports[i]), bytes, std::ranges::binary_search(updated_, i));
  }
  std::ranges::sort(ranges);
  uintptr_t end_of_any = 0;
  uintptr_t end_of_updated = 0;
  for (const auto& [begin, bytes, is_updated] : ranges) {
    if (begin < (is_updated ? end_of_any : end_of_updated)) return true;
    end_of_any = std::max(end_of_any, begin + bytes);
    if (is_updated) end_of_updated = begin + bytes;
  }
  return false;
}

std::shared_ptr<const Stepwise> HostRegion::stepwise_for(const SizedProgram& program) const {
  InputShapes shapes;
  for (const Port& input : program.program().graph().inputs())
    shapes.push_back(static_shape(program.type(input.value).shape));
  const std::scoped_lock lock(mutex_);
  if (shapes != stepwise_.first)
    stepwise_ = {shapes, std::make_shared<const Stepwise>(with_input_shapes(subgraph_.graph, shapes), compile_)};
  return stepwise_.second;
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
    if (!captures) return;
    const std::string stem = options_.capture_dir / encode_file_name(live.graph.name);
    std::string file = stem + ".gkf";
    for (int variant = 2; !journal_->is_news(file); ++variant) file = fmt::format("{}.{}.gkf", stem, variant);
    save_case(file, live);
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
