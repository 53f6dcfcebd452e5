// On the disk, a kernel's entry is either its object or the name of an entry that holds it with others.
#include "backends/cpu/kernel.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <unordered_set>

#include "ir/errors.h"
#include "ir/printer.h"
#include "runtime/progress.h"

namespace gkfuse {
namespace {

/// Beyond this the fixed cost of a module is negligible, and threads would share the work less evenly.
constexpr int64_t kKernelsInModule = 16;
constexpr std::string_view kModulePrefix = "module ";

/// Calls `work` for each number below `count`.
void share_out(int64_t count, int threads, const std::function<void(int64_t)>& work) {
  std::atomic<int64_t> next = 0;
  const auto take = [&] {
    for (int64_t i = 0; (i = next++) < count;) work(i);
  };
  std::vector<std::jthread> helpers;
  try {
    while (std::ssize(helpers) + 1 < std::min<int64_t>(threads, count)) helpers.emplace_back(take);
  } catch (const std::system_error&) {  // The threads that did start take all the work.
  }
  take();
}

}  // namespace

CpuKernel::CpuKernel(CpuPlan plan, const Machine& machine, std::string key, DiskCache disk)
    : plan_(std::move(plan)),
      machine_(machine),
      key_(std::move(key)),
      name_("kernel" + digest(key_)),
      disk_(std::move(disk)) {}

const std::vector<KernelEntry>& CpuKernel::entries() const {
  if (!machine_.runs_here()) throw Unsupported("this processor cannot run {} code", machine_.name());
  if (Modules modules; !is_loaded() && !load_from_disk(modules)) compile(std::array{this});
  return code_->entries;
}

void CpuKernel::load_together(std::vector<const CpuKernel*> kernels, int threads) {
  Modules modules;
  std::unordered_set<const CpuKernel*> seen;
  std::erase_if(kernels, [&](const CpuKernel* kernel) {
    return !seen.insert(kernel).second || !kernel->machine_.runs_here() || kernel->is_loaded() ||
           kernel->load_from_disk(modules);
  });
  // Dealt out by size, so that the modules take about as long as each other.
  std::ranges::stable_sort(kernels, std::greater(), [](const CpuKernel* kernel) { return kernel->key_.size(); });
  const int64_t count =
      std::min(round_up(ceil_div(std::ssize(kernels), kKernelsInModule), threads), std::ssize(kernels));
  Progress progress("gkfuse is compiling " + count_of(kernels.size(), "kernel"), count);
  share_out(count, threads, [&](int64_t module) {
    std::vector<const CpuKernel*> together;
    for (int64_t i = module; i < std::ssize(kernels); i += count) together.push_back(kernels[i]);
    try {
      compile(together);
    } catch (const std::exception&) {  // Each is tried again by itself, which shows whose fault it was.
    }
    progress.advance(1);
  });
}

bool CpuKernel::is_loaded() const {
  const std::scoped_lock lock(mutex_);
  return code_.has_value();
}

bool CpuKernel::load_from_disk(Modules& modules) const {
  const std::optional<std::string> entry = disk_.read(key_);
  if (!entry) return false;
  if (!entry->starts_with(kModulePrefix)) {
    adopt(LoadedObject(*entry));
    return true;
  }
  if (!modules.contains(*entry)) {
    const std::optional<std::string> object = disk_.read(*entry);
    if (!object) return false;
    modules.emplace(*entry, LoadedObject(*object));
  }
  adopt(modules.at(*entry));
  return true;
}

void CpuKernel::adopt(const LoadedObject& module) const {
  Code code{module, std::vector<KernelEntry>(plan_.demands.size())};
  for (size_t i = 0; i < code.entries.size(); ++i)
    code.entries[i] = reinterpret_cast<KernelEntry>(module.function(entry_symbol(name_, i)));
  const std::scoped_lock lock(mutex_);
  if (!code_) code_ = std::move(code);
}

void CpuKernel::compile(std::span<const CpuKernel* const> kernels) {
  std::map<std::string, const CpuPlan*> plans;
  for (const CpuKernel* kernel : kernels) plans[kernel->name_] = &kernel->plan_;
  const std::string object = generate_cpu_object(plans, kernels[0]->machine_);
  const std::string name = std::string(kModulePrefix) + digest(object);
  if (kernels.size() > 1) kernels[0]->disk_.write(name, object);
  const LoadedObject module(object);
  for (const CpuKernel* kernel : kernels) {
    kernel->disk_.write(kernel->key_, kernels.size() > 1 ? name : object);
    kernel->adopt(module);
  }
}

}  // namespace gkfuse
