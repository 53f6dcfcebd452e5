#include "backends/cpu/kernel_cache.h"

#include <fmt/format.h>

#include "ir/errors.h"

namespace gkfuse {
namespace {

/// A process that meets ever new graphs forgets, this often, the kernels that no program holds.
constexpr size_t kKernelsPerSweep = 2048;

/// All that shapes a body's code, apart from gkfuse's own.
std::string key_of(const Graph& body, const Machine& machine) {
  std::string key = fmt::format("{} {} {} {} {}\n", machine.name(), machine.own_cache_bytes, machine.shared_cache_bytes,
                                machine.favours_non_temporal, machine.followed_bytes);
  const auto out = std::back_inserter(key);
  for (const Port& input : body.inputs()) fmt::format_to(out, "{}:{} ", input.value, to_string(body.type(input.value)));
  for (const Node& node : body.nodes()) {
    fmt::format_to(out, "\n{}({}) {}", node.op->name, fmt::join(node.operands, ","),
                   to_string(body.type(node.result())));
    for (const Attribute& attribute : node.attrs) key += ' ' + to_string(attribute.value);
    if (const std::optional<Scalar> scalar = body.scalar(node.result())) fmt::format_to(out, " {:x}", scalar->bits);
  }
  for (const Port& output : body.outputs()) fmt::format_to(out, "\n{}", output.value);
  return key;
}

}  // namespace

std::shared_ptr<const CpuKernel> KernelCache::get(const Graph& body, bool is_cold) {
  Machine machine = machine_;
  if (is_cold) machine.shared_cache_bytes = 0;
  const std::string key = key_of(with_numbered_symbols(body), machine);
  const std::scoped_lock lock(mutex_);
  if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
  if (++made_ % kKernelsPerSweep == 0)
    std::erase_if(kernels_, [](const auto& entry) { return entry.second.use_count() == 1; });
  return kernels_[key] = std::make_shared<const CpuKernel>(plan_cpu_kernel(body, machine), machine, key, disk_);
}

}  // namespace gkfuse
