// What a host runs in place of some of its nodes.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "plugin/host/journal.h"
#include "plugin/host/stepwise.h"
#include "plugin/host/subgraph.h"
#include "plugin/host/variants.h"
#include "plugin/runner.h"

namespace gkfuse {

class HostRegion {
 public:
  /// `program` was compiled from `subgraph.graph`, and `compile` makes those that other shapes may need.
  HostRegion(Subgraph subgraph, const std::shared_ptr<const Program>& program, Variants::Compile compile,
             HostOptions options, std::shared_ptr<Journal> journal);

  const std::string& name() const { return subgraph_.graph.name; }
  const Subgraph& subgraph() const { return subgraph_; }
  /// For the shapes that the host declared.
  const Program& program() const { return *program_; }
  const Variants& variants() const { return variants_; }
  const HostOptions& options() const { return options_; }
  /// Which of the inputs it updates in place.
  const std::vector<size_t>& updated() const { return updated_; }

  /// `program` is one of the variants. `ports` holds the inputs, then the outputs. It takes subnormals as the calling
  /// thread does.
  void run(const SizedProgram& program, std::span<void* const> ports, void* workspace, Workers& workers) const;

 private:
  bool updates_shared_memory(const SizedProgram& program, std::span<void* const> ports) const;
  std::shared_ptr<const Stepwise> stepwise_for(const SizedProgram& program) const;
  void watch(const SizedProgram& program, const Program::Launch& launch, std::span<void* const> ports,
             const std::function<void()>& run_launch, bool checks) const;
  void check(const Case& live, const std::string& code) const;

  Subgraph subgraph_;
  std::shared_ptr<const Program> program_;
  Variants::Compile compile_;
  Variants variants_;
  HostOptions options_;
  std::shared_ptr<Journal> journal_;
  std::vector<size_t> updated_;
  mutable std::atomic<int64_t> runs_ = 0;
  mutable std::mutex mutex_;
  /// The latest that was needed.
  mutable std::pair<InputShapes, std::shared_ptr<const Stepwise>> stepwise_;
};

}  // namespace gkfuse
