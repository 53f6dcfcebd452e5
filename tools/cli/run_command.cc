#include <spdlog/spdlog.h>

#include "formats/npy.h"
#include "tools/cli/input_files.h"
#include "tools/cli/workload.h"

namespace gkfuse {

Status run_command(const RunOptions& options, CommonOptions common) {
  Workload workload = load_workload(options.graph, common, options.inputs, std::nullopt);
  share_fast_math(workload, common);
  ThreadPool pool(common.threads);
  workload.expected = evaluate(workload, common, {pool});
  if (common.backend()->is_simulated()) spdlog::info(kSimulatedNotice);

  FileBatch files(common.files.get());
  for (const auto& [name, tensor] : workload.expected) add_npy(files, npy_path(options.outputs, name), tensor);
  if (!options.record.empty()) add_case(files, options.record, workload);
  files.commit();
  for (const auto& [name, tensor] : workload.expected) {
    fmt::print("{}: {}\n", npy_path(options.outputs, name).string(), to_string(tensor.type()));
  }
  return Status::kOk;
}

}  // namespace gkfuse
