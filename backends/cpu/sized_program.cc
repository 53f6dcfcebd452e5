#include "backends/cpu/sized_program.h"

#include <algorithm>

#include "ir/errors.h"
#include "ir/memory.h"

namespace gkfuse {

SizedProgram::SizedProgram(std::shared_ptr<const CpuProgram> program, Bindings bindings)
    : program_(std::move(program)), bindings_(std::move(bindings)) {
  for (const CpuProgram::Launch& planned : program_->launches()) {
    SizedLaunch& launch = launches_.emplace_back();
    in_context("kernel " + planned.node->kernel->name, [&] {
      for (const CpuProgram::Call& call : planned.calls) add_call(call, launch);
    });
  }
  std::vector<Lifetime> lifetimes;
  for (const auto& [first, last, bytes] : program_->temporaries())
    lifetimes.push_back({first, last, bytes.value_with(bindings_)});
  arena_ = plan_memory(lifetimes);
}

void SizedProgram::add_call(const CpuProgram::Call& call, SizedLaunch& launch) {
  Bindings own;
  Ints& sizes = launch.sizes.emplace_back();
  for (const std::string& symbol : call.code->plan().symbols) {
    own[symbol] = sizes.emplace_back(call.sizes.at(symbol).value_with(bindings_));
  }
  const std::vector<CpuPlan::Demand>& demands = call.code->plan().demands;
  launch.waves.resize(std::max(launch.waves.size(), demands.size()));
  for (size_t nest = 0; nest < demands.size(); ++nest) {
    const CpuPlan::Demand& demand = demands[nest];
    Wave& wave = launch.waves[nest];
    const int64_t end = wave.tasks() + demand.tasks.value_with(own);
    if (end > INT32_MAX) throw Unsupported("it has {} tasks, which is too many", end);
    wave.parts.push_back(
        {launch.sizes.size() - 1, call.code->entries()[nest], wave.tasks(), static_cast<int32_t>(end)});
    wave.nanoseconds += demand.nanoseconds_per_point * static_cast<double>(demand.points.value_with(own));
    scratch_bytes_ = std::max(scratch_bytes_, demand.scratch_bytes.value_with(own));
  }
}

int64_t SizedProgram::workspace_bytes(int threads) const {
  const int64_t bytes = arena_.bytes + scratch_bytes_ * threads;
  return bytes == 0 ? 0 : bytes + kCacheLineBytes;
}

TensorType SizedProgram::type(ValueId value) const {
  const TensorType& symbolic = program_->graph().type(value);
  return {symbolic.dtype, substitute(symbolic.shape, bindings_), symbolic.layout};
}

}  // namespace gkfuse
