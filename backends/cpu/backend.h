// The CPU as a back end.
#pragma once

#include "backends/backend.h"
#include "backends/cpu/program.h"
#include "schedule/cpu/target.h"

namespace gkfuse {

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(const BackendOptions& options)
      : options_(options), machine_(Machine::named(options.cpu)), target_(machine_) {}

  const Target& target() const override { return target_; }
  Device device() const override { return Device::kCpu; }
  bool is_simulated() const override { return false; }
  bool takes(const OpDef& /*op*/) const override { return true; }
  NamedTensors run(Graph fused, const NamedTensors& inputs, const RunSettings& settings) const override;
  Files export_files(Graph fused, const std::string& name, const std::function<SelfTest()>& make_test) const override;
  Files describe_kernels(const Graph& fused) const override;
  std::string describe_schedule(const Kernel& kernel) const override;

  /// With its kernels loaded, for a caller that runs it many times.
  std::shared_ptr<const CpuProgram> compile(Graph fused) const;

 private:
  BackendOptions options_;
  Machine machine_;
  CpuTarget target_;
};

}  // namespace gkfuse
