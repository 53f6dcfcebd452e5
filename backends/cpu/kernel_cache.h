// Plans each distinct kernel once.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "backends/cpu/kernel.h"

namespace gkfuse {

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

}  // namespace gkfuse
