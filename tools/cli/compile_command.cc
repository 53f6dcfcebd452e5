#include <fmt/format.h>

#include "backends/ascend/self_test.h"
#include "backends/cpu/export.h"
#include "backends/identifier.h"
#include "ir/errors.h"
#include "plugin/pipeline.h"
#include "tools/cli/generated_files.h"
#include "tools/cli/workload.h"

namespace gkfuse {
namespace {

using ascend::Files;

Files cpu_files(Graph fused, const std::string& name, const Machine& machine) {
  KernelCache cache(machine, {});
  const Exported exported =
      export_program(CpuProgram(std::move(fused), cache, /*allows_fallback=*/false), name, machine);
  return {{name + ".h", exported.header}, {name + ".o", exported.object}};
}

Files ascend_files(Graph fused, const std::string& name, const CompileOptions& options, const CommonOptions& common) {
  const ascend::NpuProgram program(std::move(fused));
  Files files = ascend::export_program(program, name);
  if (options.no_self_test) return files;
  const Workload workload = load_workload(options.graph, common, {}, /*seed=*/0);
  files.merge(export_self_test(program, name, workload.inputs,
                               interpret(reference_form(workload.sized, common.fast_math), workload.inputs)));
  return files;
}

}  // namespace

Status compile_command(const CompileOptions& options, const CommonOptions& common) {
  if (common.uses_interpreter()) throw Unsupported("the interpreter has no code to write; use --target cpu");
  Graph fused = fuse(load_for_target(options.graph, common).graph, common);
  const std::string graph = options.name.empty() ? options.graph.stem().string() : options.name;
  const std::string name = prefix_of(graph);
  Files files = common.uses_ascend() ? ascend_files(std::move(fused), name, options, common)
                                     : cpu_files(std::move(fused), name, common.machine());
  sign(files, graph);
  require_replaceable(files, graph, options.output);
  FileBatch batch(common.files.get());
  for (const auto& [path, content] : files) batch.add(options.output / path, {content});
  batch.commit();
  for (const auto& [path, content] : files) fmt::print("{}\n", (options.output / path).string());
  return Status::kOk;
}

}  // namespace gkfuse
