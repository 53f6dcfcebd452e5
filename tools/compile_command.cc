#include <fmt/format.h>

#include "ir/errors.h"
#include "plugin/export.h"
#include "plugin/operators.h"
#include "tools/workload.h"

namespace gkfuse {

Status compile_command(const CompileOptions& options, const CommonOptions& common) {
  if (common.uses_interpreter()) throw Unsupported("the interpreter has no code to write; use --target cpu");
  KernelCache cache(common.machine(), {});
  const Program program(fuse(load_case(options.graph, builtin_operators()).graph, common), cache,
                        /*allows_fallback=*/false);
  const Exported exported =
      export_program(program, options.name.empty() ? options.graph.stem().string() : options.name, common.machine());

  const std::string stem = (options.output / exported.name).string();
  FileBatch files;
  files.add(stem + ".h", {exported.header});
  files.add(stem + ".o", {exported.object});
  files.commit();
  fmt::print("{0}.h\n{0}.o\n", stem);
  return Status::kOk;
}

}  // namespace gkfuse
