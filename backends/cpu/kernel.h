// A kernel's code, which is compiled or read from the disk when it is first needed.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/codegen.h"
#include "backends/cpu/disk_cache.h"
#include "backends/cpu/loader.h"

namespace gkfuse {

class CpuKernel {
 public:
  /// `key` holds all that shapes the code.
  CpuKernel(CpuPlan plan, const Machine& machine, std::string key, DiskCache disk);

  const CpuPlan& plan() const { return plan_; }
  /// By function. Throws Unsupported if this processor cannot run them.
  const std::vector<KernelEntry>& entries() const;

  /// Loads many at once, which is faster: they share modules, each of which costs Halide a fixed time. They must come
  /// from one cache. A kernel that fails is left for `entries` to report.
  static void load_together(std::vector<const CpuKernel*> kernels, int threads);

 private:
  /// By name.
  using Modules = std::map<std::string, LoadedObject>;

  struct Code {
    LoadedObject module;
    std::vector<KernelEntry> entries;
  };

  bool is_loaded() const;
  bool load_from_disk(Modules& modules) const;
  void adopt(const LoadedObject& module) const;
  static void compile(std::span<const CpuKernel* const> kernels);

  const CpuPlan plan_;
  const Machine machine_;
  const std::string key_;
  const std::string name_;
  const DiskCache disk_;
  mutable std::mutex mutex_;
  mutable std::optional<Code> code_;
};

}  // namespace gkfuse
