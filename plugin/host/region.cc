#include "plugin/host/region.h"

#include <algorithm>
#include <unordered_map>

#include "fusion/passes/edge.h"
#include "plugin/host/inspector.h"
#include "runtime/float_mode.h"
#include "runtime/fork_guard.h"
#include "runtime/poison.h"

namespace gkfuse {
namespace {

InputShapes input_shapes_of(const SizedProgram& program) {
  InputShapes shapes;
  for (const Port& input : program.program().graph().inputs())
    shapes.push_back(static_shape(program.type(input.value).shape));
  return shapes;
}

}  // namespace

HostRegion::HostRegion(Subgraph subgraph, const std::shared_ptr<const CpuProgram>& program, Variants::Compile compile,
                       HostOptions options, std::shared_ptr<Journal> journal, std::vector<Journal::Tally> operators)
    : subgraph_(std::move(subgraph)),
      program_(program),
      compile_(std::move(compile)),
      variants_(subgraph_.source, /*trusts_expectations=*/true, compile_, program),
      options_(std::move(options)),
      journal_(std::move(journal)),
      is_updated_(Edge(program->graph()).is_updated),
      fused_operators_(std::move(operators)) {
  const std::vector<Port>& inputs = subgraph_.source->skeleton().inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Tensor>& expected = subgraph_.source->variable(inputs[i].value).expected;
    if (expected && !is_updated_[i]) expectations_.emplace_back(i, *expected);
  }
}

void HostRegion::run(const SizedProgram& program, std::span<const HostTensor> ports, void* workspace,
                     Workers& workers) const {
  Environment environment{workers, workspace, FloatMode::this_thread_flushes()};
  const bool updates = std::ranges::find(is_updated_, true) != is_updated_.end();
  const auto overlap = updates ? find_overlap(ports.first(is_updated_.size()), is_updated_) : std::nullopt;
  const Twins twins = overlap ? find_twins(ports.first(is_updated_.size())) : Twins{};
  const auto run_somehow = [&] {
    if (overlap && twins.empty()) return run_stepwise(input_shapes_of(program), ports, *overlap, environment);
    run_fused(program, ports, twins, environment);
  };
  const bool checks = options_.check > 0 && runs_++ % options_.check == 0;
  if (options_.profiles) environment.watcher = journal_->profile.watcher(workers.size());
  if (!checks && options_.capture_dir.empty()) return run_somehow();

  Inspector inspector(*subgraph_.source, options_, *journal_, checks);
  environment.watcher = [&, timer = environment.watcher](const SizedProgram& sized, const CpuProgram::Launch& launch,
                                                         std::span<void* const> own, const std::function<void()>& run) {
    inspector.watch_kernel(sized, launch, own, [&] { timer ? timer(sized, launch, own, run) : run(); });
  };
  if (checks)
    poison_workspace(
        {static_cast<std::byte*>(workspace), static_cast<size_t>(program.workspace_bytes(workers.size()))});
  inspector.watch_region(input_shapes_of(program), ports, !overlap, run_somehow);
}

Twins HostRegion::find_twins(std::span<const HostTensor> inputs) const {
  const ImperativeGraph& source = *subgraph_.source;
  const auto is_returned = [&](size_t input) {
    return std::ranges::any_of(source.skeleton().outputs(), [&](const Port& output) {
      return output.value == source.skeleton().inputs()[input].value;
    });
  };
  std::unordered_map<const void*, size_t> updated;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_updated_[i]) updated.emplace(inputs[i].address(), i);
  }
  Twins twins;
  std::vector<HostTensor> others;
  std::vector<bool> is_other_updated;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto twin = is_updated_[i] ? updated.end() : updated.find(inputs[i].address());
    if (twin != updated.end() && inputs[i].is_same_as(inputs[twin->second]) && !is_returned(i)) {
      twins[i] = twin->second;
    } else {
      others.push_back(inputs[i]);
      is_other_updated.push_back(is_updated_[i]);
    }
  }
  return find_overlap(others, is_other_updated) ? Twins{} : twins;
}

std::shared_ptr<const SizedProgram> HostRegion::substitute_for(const SizedProgram& program,
                                                               std::span<const HostTensor> ports,
                                                               const Twins& twins) const {
  const std::pair key(twins, meets_expectations(ports));
  if (twins.empty() && key.second) return nullptr;
  const Variants* variants = nullptr;
  {
    const ForkGuard guard;
    const std::scoped_lock lock(mutex_);
    if (!substitutes_.contains(key))
      substitutes_.try_emplace(key, with_twins_merged(*subgraph_.source, twins), key.second, compile_);
    variants = &substitutes_.at(key);
  }
  return variants->sized_for(input_shapes_of(program));
}

void HostRegion::run_fused(const SizedProgram& program, std::span<const HostTensor> ports, const Twins& twins,
                           Environment environment) const {
  const std::shared_ptr<const SizedProgram> other = substitute_for(program, ports, twins);
  const int threads = environment.workers.size();
  std::shared_ptr<std::byte> other_workspace;
  if (other && other->workspace_bytes(threads) > program.workspace_bytes(threads))
    environment.workspace = (other_workspace = allocate(other->workspace_bytes(threads))).get();
  std::vector<void*> addresses;
  addresses.reserve(ports.size());
  std::vector<std::pair<size_t, Tensor>> dense_copies;
  for (const HostTensor& port : ports) {
    if (!port.is_dense()) dense_copies.emplace_back(addresses.size(), port.read());
    addresses.push_back(port.is_dense() ? port.address() : dense_copies.back().second.bytes().data());
  }
  run_program(other ? *other : program, addresses, environment);
  for (const auto& [input, copy] : dense_copies) {
    if (is_updated_[input]) ports[input].write(copy);
  }
  journal_->launches += std::ssize((other ? *other : program).launches());
}

bool HostRegion::meets_expectations(std::span<const HostTensor> ports) const {
  return std::ranges::all_of(expectations_, [&](const std::pair<size_t, Tensor>& expectation) {
    const HostTensor& input = ports[expectation.first];
    return input.is_dense() && std::ranges::equal(input.reach(), expectation.second.bytes());
  });
}

void HostRegion::run_stepwise(const InputShapes& shapes, std::span<const HostTensor> ports,
                              std::pair<size_t, size_t> overlap, const Environment& environment) const {
  const std::string cause = fmt::format("{} is updated and shares memory with {}", subgraph_.labels[overlap.first],
                                        subgraph_.labels[overlap.second]);
  journal_->warn(fmt::format("{}, so the operators of {} run one by one, slowly", cause, name()));
  std::shared_ptr<const Stepwise> stepwise;
  {
    const ForkGuard guard;
    const std::scoped_lock lock(mutex_);
    journal_->recount(std::exchange(fused_operators_, {}), "it runs by itself, since " + cause);
    if (!stepwise_.second || shapes != stepwise_.first) {
      Graph source = functionalize(*subgraph_.source, {.shapes = shapes, .trusts_expectations = false}).graph;
      stepwise_ = {shapes, std::make_shared<const Stepwise>(std::move(source), compile_)};
    }
    stepwise = stepwise_.second;
  }
  stepwise->run(ports, environment);
}

}  // namespace gkfuse
