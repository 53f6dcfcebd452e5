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
#include "backends/cpu/loader.h"

namespace gkfuse {

/// A kernel's code, mapped into this process.
struct CpuKernel {
  explicit CpuKernel(CpuObject object);

  LoadedObject code;
  std::vector<CpuObject::Stage> stages;
  /// By stage.
  std::vector<StageEntry> entries;
  std::vector<Buffer> buffers;
};

/// Safe to share among threads.
class KernelCache {
 public:
  /// Bodies that differ only in names get one kernel. Throws as `generate_cpu_object` does.
  std::shared_ptr<const CpuKernel> get(const Graph& body);

  /// Compiles the kernels of these fused graphs side by side. Failures are left for `get` to throw.
  void prepare(std::span<const Graph* const> graphs, int threads);

 private:
  using Entry = std::shared_future<std::shared_ptr<const CpuKernel>>;

  /// An entry compiles on the first thread that waits for it.
  Entry find(const Graph& body);

  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace gkfuse
