// The options `check` and `capture_dir`, which look at a region's runs.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "backends/cpu/run.h"
#include "dialects/imperative/graph.h"
#include "ir/reference/comparison.h"
#include "plugin/host/host_tensor.h"
#include "plugin/host/journal.h"
#include "plugin/host/options.h"
#include "runtime/specialize.h"

namespace gkfuse {

/// For one run. Whatever goes wrong with a capture or a check, the run goes on.
class Inspector {
 public:
  Inspector(const ImperativeGraph& source, const HostOptions& options, Journal& journal, bool checks)
      : source_(source), options_(options), journal_(journal), checks_(checks) {}

  /// Stands around a kernel, as a Watcher.
  void watch_kernel(const SizedProgram& program, const CpuProgram::Launch& launch, std::span<void* const> ports,
                    const std::function<void()>& run);

  /// Stands around the whole run, and compares what that leaves behind with the source's operators. The interpreter
  /// takes the inputs to be apart, so where they are not, it only looks that each output was written.
  void watch_region(const InputShapes& shapes, std::span<const HostTensor> ports, bool are_inputs_apart,
                    const std::function<void()>& run);

 private:
  bool attempt(const std::function<void()>& action) const;
  /// `basic` is the graph of `live` as the interpreter takes it. A mismatch is reported once for each `subject`.
  /// Whether any element could be checked.
  bool judge(const Case& live, const Graph& basic, const std::string& subject, std::string_view kind);
  void report_mismatch(const std::string& subject, const std::string& complaint, const Case& live) const;

  const ImperativeGraph& source_;
  const HostOptions& options_;
  Journal& journal_;
  const bool checks_;
  Comparison total_;
};

}  // namespace gkfuse
