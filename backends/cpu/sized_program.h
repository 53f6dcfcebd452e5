// A program with a number for each of its symbols: its code is loaded, its tasks are counted and its memory is laid
// out.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/program.h"
#include "runtime/memory_plan.h"

namespace gkfuse {

class SizedProgram {
 public:
  /// One nest of each call of a launch, with their tasks numbered in a row.
  struct Wave {
    struct Part {
      size_t call;
      KernelEntry entry;
      int32_t first_task;
      int32_t end_task;
    };

    std::vector<Part> parts;
    /// The predicted time on one thread.
    double nanoseconds = 0;

    int32_t tasks() const { return parts.empty() ? 0 : parts.back().end_task; }
  };

  struct SizedLaunch {
    /// By call.
    std::vector<Ints> sizes;
    std::vector<Wave> waves;
  };

  /// `bindings` must leave no tensor of a kernel empty. Throws Unsupported if this machine cannot run the program.
  SizedProgram(std::shared_ptr<const CpuProgram> program, Bindings bindings);

  const CpuProgram& program() const { return *program_; }
  const Bindings& bindings() const { return bindings_; }
  /// As the program's.
  const std::vector<SizedLaunch>& launches() const { return launches_; }
  /// By temporary.
  const MemoryPlan& arena() const { return arena_; }
  /// For each thread.
  int64_t scratch_bytes() const { return scratch_bytes_; }
  /// The arena and the scratch memory together, with room to align them.
  int64_t workspace_bytes(int threads) const;
  /// The type of a value of the program's graph.
  TensorType type(ValueId value) const;

 private:
  void add_call(const CpuProgram::Call& call, SizedLaunch& launch);

  std::shared_ptr<const CpuProgram> program_;
  Bindings bindings_;
  std::vector<SizedLaunch> launches_;
  MemoryPlan arena_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace gkfuse
