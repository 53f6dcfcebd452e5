#include "backends/backend.h"

#include "backends/ascend/backend.h"
#include "backends/cpu/backend.h"

namespace gkfuse {

std::vector<std::string> backend_names() { return {"cpu", "ascend"}; }

std::unique_ptr<const Backend> make_backend(std::string_view name, const BackendOptions& options) {
  if (name == "ascend") return ascend::make_npu_backend();
  return std::make_unique<CpuBackend>(options);
}

}  // namespace gkfuse
