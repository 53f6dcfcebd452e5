// What a host runs in place of some of its nodes.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "backends/cpu/run.h"
#include "plugin/host/journal.h"
#include "plugin/host/stepwise.h"
#include "plugin/host/subgraph.h"
#include "plugin/host/variants.h"

namespace gkfuse {

class HostRegion {
 public:
  /// `program` is for the declared shapes, and `compile` makes those that other shapes or contents may need.
  /// `operators` are what the journal has counted as fused for it.
  HostRegion(Subgraph subgraph, const std::shared_ptr<const CpuProgram>& program, Variants::Compile compile,
             HostOptions options, std::shared_ptr<Journal> journal, std::vector<Journal::Tally> operators = {});

  const std::string& name() const { return subgraph_.name(); }
  const Subgraph& subgraph() const { return subgraph_; }
  /// For the shapes that the host declared.
  const CpuProgram& program() const { return *program_; }
  const Variants& variants() const { return variants_; }
  const HostOptions& options() const { return options_; }
  /// By input.
  const std::vector<bool>& is_updated() const { return is_updated_; }

  /// `program` is one of the variants. `ports` holds the inputs, then the outputs, which are dense. It takes subnormals
  /// as the calling thread does. Throws BadIndex.
  void run(const SizedProgram& program, std::span<const HostTensor> ports, void* workspace, Workers& workers) const;

 private:
  /// The inputs that are only read, and are the very tensor that another input updates. Empty if there is other
  /// overlap.
  Twins find_twins(std::span<const HostTensor> inputs) const;
  /// Null if `program` serves.
  std::shared_ptr<const SizedProgram> substitute_for(const SizedProgram& program, std::span<const HostTensor> ports,
                                                     const Twins& twins) const;
  void run_fused(const SizedProgram& program, std::span<const HostTensor> ports, const Twins& twins,
                 Environment environment) const;
  void run_stepwise(const InputShapes& shapes, std::span<const HostTensor> ports, std::pair<size_t, size_t> overlap,
                    const Environment& environment) const;
  bool meets_expectations(std::span<const HostTensor> ports) const;

  Subgraph subgraph_;
  std::shared_ptr<const CpuProgram> program_;
  Variants::Compile compile_;
  Variants variants_;
  HostOptions options_;
  std::shared_ptr<Journal> journal_;
  std::vector<bool> is_updated_;
  /// By input.
  std::vector<std::pair<size_t, Tensor>> expectations_;
  mutable std::atomic<int64_t> runs_ = 0;
  mutable std::mutex mutex_;
  /// By the inputs that are given twice, and by whether the inputs hold what they were expected to.
  mutable std::map<std::pair<Twins, bool>, Variants> substitutes_;
  /// Until it first runs stepwise.
  mutable std::vector<Journal::Tally> fused_operators_;
  /// The latest that was needed.
  mutable std::pair<InputShapes, std::shared_ptr<const Stepwise>> stepwise_;
};

}  // namespace gkfuse
