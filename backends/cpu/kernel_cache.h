// Compiles each distinct kernel once.
#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/cpu/codegen.h"
#include "backends/cpu/disk_cache.h"
#include "backends/cpu/loader.h"

namespace gkfuse {

class CpuKernel {
 public:
  /// What it takes to run a nest, in the plan's symbols.
  struct Demand {
    Extent tasks;
    Extent scratch_bytes;
    Extent points;
    /// The predicted time on one thread.
    double nanoseconds_per_point;
  };

  CpuKernel(CpuPlan plan, std::string key, DiskCache disk);
  CpuKernel(const CpuKernel&) = delete;
  CpuKernel& operator=(const CpuKernel&) = delete;

  const CpuPlan& plan() const { return plan_; }
  /// By nest.
  const std::vector<Demand>& demands() const { return demands_; }
  /// By nest. The first call compiles the code, or takes it from the disk, and maps it into this process. Throws
  /// Unsupported if this processor cannot run it.
  const std::vector<KernelEntry>& entries() const { return code_.get().entries; }
  /// As `entries`, but it keeps a failure for that to throw.
  void wait() const { code_.wait(); }

 private:
  struct Code {
    LoadedObject object;
    std::vector<KernelEntry> entries;
  };

  Code load(const std::string& key, const DiskCache& disk) const;

  CpuPlan plan_;
  std::vector<Demand> demands_;
  std::shared_future<Code> code_;
};

/// Safe to share among threads.
class KernelCache {
 public:
  KernelCache(const Machine& machine, DiskCache disk) : machine_(machine), disk_(std::move(disk)) {}

  const Machine& machine() const { return machine_; }
  /// Bodies that differ only in names get one kernel. One that `is_cold` expects to find nothing in the shared cache,
  /// and to leave nothing there. Throws as `plan_cpu_kernel` does.
  std::shared_ptr<const CpuKernel> get(const Graph& body, bool is_cold = false);

 private:
  Machine machine_;
  DiskCache disk_;
  std::mutex mutex_;
  size_t made_ = 0;
  std::unordered_map<std::string, std::shared_ptr<const CpuKernel>> kernels_;
};

/// Waits for them side by side.
void load_together(std::vector<const CpuKernel*> kernels, int threads);

}  // namespace gkfuse
