#include "backends/cpu/library.h"

#include <fmt/format.h>

#include <algorithm>

#include "schedule/cpu/target.h"

namespace gkfuse {

const LibraryKernel* find_library_kernel(const Graph& body, const Machine& machine) {
  const Fusion work = Fusion::of_body(body);
  if (work.nodes.size() != 1 || work.outputs != body.nodes().back().results) return nullptr;
  const Node& node = body.nodes().back();
  if (!CpuTarget(machine).has_library_kernel(node) && !concatenates_runs_of_bytes(body, node)) return nullptr;
  const std::array kernels = {&kAssignRowsKernel, &kCholeskyKernel, &kCheckedIndexKernel, &kLastPlacesKernel,
                              &kConcatKernel};
  return *std::ranges::find(kernels, *node.op->basic, [](const LibraryKernel* kernel) { return kernel->op; });
}

std::string c_type_of(DType dtype) {
  if (dtype == DType::kFloat32 || dtype == DType::kComplex64) return "float";
  if (dtype == DType::kFloat64) return "double";
  return fmt::format("{}int{}_t", is_signed(dtype) ? "" : "u", 8 * byte_size(dtype));
}

}  // namespace gkfuse
