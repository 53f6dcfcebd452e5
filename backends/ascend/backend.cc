#include "backends/ascend/backend.h"

#include <algorithm>
#include <set>

#include "backends/ascend/self_test.h"
#include "schedule/ascend/target.h"

namespace gkfuse::ascend {
namespace {

class NpuBackend : public Backend {
 public:
  const Target& target() const override { return target_; }
  Device device() const override { return Device::kAscend; }
  bool is_simulated() const override { return true; }

  bool takes(const OpDef& op) const override {
    // clang-format off
    static const std::set<std::string_view> lacking = {
        // The vector unit has no complex numbers.
        "CReal", "CImag", "Complex",
        // Only a library on the CPU factorises.
        "Cholesky", "CholeskyFactor", "CholeskyTrsm", "CusCholeskyTrsm"};
    // clang-format on
    if (op.text.empty()) return !lacking.contains(op.name);
    return std::ranges::all_of(op.callees, [&](const std::shared_ptr<const OpDef>& callee) { return takes(*callee); });
  }

  NamedTensors run(Graph fused, const NamedTensors& inputs, const RunSettings& settings) const override {
    return NpuProgram(std::move(fused)).simulate(inputs, settings.seed, settings.on_kernel);
  }

  Files export_files(Graph fused, const std::string& name, const std::function<SelfTest()>& make_test) const override {
    const NpuProgram program(std::move(fused));
    Files files = export_program(program, name);
    if (!make_test) return files;
    const SelfTest test = make_test();
    files.merge(export_self_test(program, name, test.inputs, test.expected));
    return files;
  }

  /// The exported source is their description.
  Files describe_kernels(const Graph& /*fused*/) const override { return {}; }
  std::string describe_schedule(const Kernel& /*kernel*/) const override { return {}; }

 private:
  AscendTarget target_;
};

}  // namespace

std::unique_ptr<const Backend> make_npu_backend() { return std::make_unique<NpuBackend>(); }

}  // namespace gkfuse::ascend
