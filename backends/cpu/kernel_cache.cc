#include "backends/cpu/kernel_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "ir/errors.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/scratch.h"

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

CpuKernel::CpuKernel(CpuPlan plan, std::string key, DiskCache disk)
    : plan_(std::move(plan)),
      code_(std::async(std::launch::deferred, &CpuKernel::load, this, std::move(key), std::move(disk))) {
  for (const LoopNest& nest : plan_.nests) {
    const Extent points = nest.space.count(nest.space.all_axes());
    demands_.push_back({nest.schedule.task_count(nest.space), scratch_offsets(nest).back(), points,
                        nanoseconds_of(nest) / static_cast<double>(points.estimate())});
  }
}

CpuKernel::Code CpuKernel::load(const std::string& key, const DiskCache& disk) const {
  const Machine& machine = plan_.nests[0].machine;
  if (!machine.runs_here()) throw Unsupported("this processor cannot run {} code", machine.name());
  std::optional<std::string> object = disk.read(key);
  if (!object) {
    object = generate_cpu_object({{"kernel", &plan_}}, machine);
    disk.write(key, *object);
  }
  Code code{LoadedObject(*object), std::vector<KernelEntry>(plan_.nests.size())};
  for (size_t i = 0; i < plan_.nests.size(); ++i) {
    code.entries[i] = reinterpret_cast<KernelEntry>(code.object.function(entry_symbol("kernel", i)));
  }
  return code;
}

std::shared_ptr<const CpuKernel> KernelCache::get(const Graph& body, bool is_cold) {
  Machine machine = machine_;
  if (is_cold) machine.shared_cache_bytes = 0;
  const std::string key = key_of(with_numbered_symbols(body), machine);
  const std::scoped_lock lock(mutex_);
  if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
  if (++made_ % kKernelsPerSweep == 0)
    std::erase_if(kernels_, [](const auto& entry) { return entry.second.use_count() == 1; });
  return kernels_[key] = std::make_shared<const CpuKernel>(plan_cpu_kernel(body, machine), key, disk_);
}

void load_together(std::vector<const CpuKernel*> kernels, int threads) {
  // The largest first, so that no thread is left alone with one at the end.
  std::ranges::sort(kernels, std::greater(), [](const CpuKernel* kernel) {
    return std::pair(kernel->plan().nests[0].space.terms.size(), kernel);
  });
  kernels.erase(std::unique(kernels.begin(), kernels.end()), kernels.end());
  std::atomic<size_t> next = 0;
  const auto load = [&] {
    for (size_t i = 0; (i = next++) < kernels.size();) kernels[i]->wait();
  };
  std::vector<std::jthread> helpers;
  try {
    while (std::ssize(helpers) + 1 < std::min<int64_t>(threads, std::ssize(kernels))) helpers.emplace_back(load);
  } catch (const std::system_error&) {  // The threads that did start take all the kernels.
  }
  load();
}

}  // namespace gkfuse
