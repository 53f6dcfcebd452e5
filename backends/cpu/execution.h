// Runs a program on tensors, for callers that manage no memory themselves.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/run.h"

namespace gkfuse {

/// A program bound to its inputs, with all its memory allocated and poisoned. It may run many times.
class Execution {
 public:
  /// `inputs` has a tensor that fits each input, each with memory of its own. Updates in place write there.
  Execution(const std::shared_ptr<const CpuProgram>& program, const NamedTensors& inputs, Workers& workers,
            bool flushes_subnormals = false);

  void run() { run_program(program_, ports_, environment_); }

  void watch(Watcher watcher) { environment_.watcher = std::move(watcher); }

  const SizedProgram& sized() const { return program_; }
  /// `graph.results()` by name. They share the memory that `run` writes.
  NamedTensors results() const;

 private:
  SizedProgram program_;
  /// By port.
  std::vector<Tensor> tensors_;
  std::vector<void*> ports_;
  std::shared_ptr<std::byte> workspace_;
  Environment environment_;
};

}  // namespace gkfuse
