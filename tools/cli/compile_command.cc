#include <fmt/format.h>

#include "backends/identifier.h"
#include "ir/errors.h"
#include "runtime/progress.h"
#include "tools/cli/generated_files.h"
#include "tools/cli/workload.h"

namespace gkfuse {

Status compile_command(const CompileOptions& options, const CommonOptions& common) {
  if (common.uses_interpreter()) throw Unsupported("the interpreter has no code to write; use --target cpu");
  Graph fused = fuse(load_for_target(options.graph, common).graph, common);
  const std::string graph = options.name.empty() ? options.graph.stem().string() : options.name;
  const std::string name = prefix_of(graph);
  std::function<SelfTest()> make_test = [&] {
    const Workload workload = load_workload(options.graph, common, {}, /*seed=*/0);
    return SelfTest{workload.inputs, interpret(reference_for(workload, common), workload.inputs)};
  };
  if (options.no_self_test) make_test = nullptr;
  Files files = with_progress("gkfuse is generating code",
                              [&] { return common.backend()->export_files(std::move(fused), name, make_test); });
  sign(files, graph);
  require_replaceable(files, graph, options.output);
  FileBatch batch(common.files.get());
  for (const auto& [path, content] : files) batch.add(options.output / path, {content});
  batch.commit();
  for (const auto& [path, content] : files) fmt::print("{}\n", (options.output / path).string());
  return Status::kOk;
}

}  // namespace gkfuse
