#pragma once

#include <map>
#include <memory>
#include <vector>

#include "plugin/program.h"
#include "plugin/thread_pool.h"

namespace gkfuse {

/// A program bound to its inputs, with all its memory allocated. It may run many times.
class Execution {
 public:
  /// `inputs` has a tensor of the stored type for each input, each with memory of its own. Updates in place write
  /// there.
  Execution(const Program& program, const NamedTensors& inputs, ThreadPool& pool);

  void run();

  /// `graph.results()` by name. They share the memory that `run` writes.
  NamedTensors results() const;

 private:
  void run_stage(StageEntry entry, const CpuObject::Stage& stage, void* const* buffers);

  const Program& program_;
  ThreadPool& pool_;
  std::map<ValueId, Tensor> tensors_;
  std::shared_ptr<std::byte> arena_;
  /// By thread.
  std::vector<std::shared_ptr<std::byte>> scratch_;
  /// By launch.
  std::vector<std::vector<void*>> buffers_;
};

}  // namespace gkfuse
