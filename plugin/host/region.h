// What a host runs in place of some of its nodes.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plugin/host/journal.h"
#include "plugin/host/subgraph.h"
#include "plugin/runner.h"

namespace gkfuse {

class HostRegion {
 public:
  /// `subgraph.graph` is fused. Throws as Program does.
  HostRegion(Subgraph subgraph, KernelCache& cache, HostOptions options, std::shared_ptr<Journal> journal);

  const std::string& name() const { return program_.graph().name; }
  /// Its `graph` is empty.
  const Subgraph& subgraph() const { return subgraph_; }
  const Program& program() const { return program_; }
  const HostOptions& options() const { return options_; }
  /// Which of the inputs it updates in place.
  const std::vector<size_t>& updated() const { return updated_; }

  /// `ports` holds the inputs, then the outputs. It takes subnormals as the calling thread does.
  void run(std::vector<void*> ports, void* workspace, Workers& workers) const;

 private:
  std::vector<Tensor> copy_overwritten_inputs(std::vector<void*>& ports) const;
  void watch(const Program::Launch& launch, std::span<void* const> ports, const std::function<void()>& run_launch,
             bool checks) const;
  void check(const Case& live, const CpuKernel& code) const;

  Program program_;
  Subgraph subgraph_;
  HostOptions options_;
  std::shared_ptr<Journal> journal_;
  std::vector<size_t> updated_;
  mutable std::atomic<int64_t> runs_ = 0;
};

}  // namespace gkfuse
