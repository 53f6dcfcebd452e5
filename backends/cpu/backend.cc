#include "backends/cpu/backend.h"

#include "backends/cpu/execution.h"
#include "backends/cpu/export.h"
#include "formats/files.h"
#include "fusion/launches.h"
#include "runtime/ports.h"
#include "runtime/specialize.h"

namespace gkfuse {

std::shared_ptr<const CpuProgram> CpuBackend::compile(Graph fused) const {
  KernelCache cache(machine_, options_.uses_disk_cache ? DiskCache::of_user() : DiskCache());
  auto program = std::make_shared<const CpuProgram>(std::move(fused), cache, options_.allows_fallback);
  CpuKernel::load_together(program->kernels(), options_.compile_threads);
  return program;
}

NamedTensors CpuBackend::run(Graph fused, const NamedTensors& inputs, const RunSettings& settings) const {
  NamedTensors own_inputs = inputs;
  for (const Port& result : fused.results()) {
    if (inputs.contains(result.name)) own_inputs[result.name] = inputs.at(result.name).clone();
  }
  Execution execution(compile(std::move(fused)), own_inputs, settings.workers, settings.flushes_subnormals);
  const auto show = [&](const SizedProgram& program, const CpuProgram::Launch& launch, std::span<void* const> ports,
                        const std::function<void()>& run_launch) {
    Graph body = specialize(launch.node->kernel->body, program.bindings());
    body.name = launch.node->kernel->name;
    const NamedTensors given = read_inputs(body, ports);
    run_launch();
    settings.on_kernel(body, given, read_results(body, ports));
  };
  if (settings.on_kernel) execution.watch(show);
  execution.run();
  return execution.results();
}

Files CpuBackend::export_files(Graph fused, const std::string& name,
                               const std::function<SelfTest()>& /*make_test*/) const {
  KernelCache cache(machine_, {});
  const Exported exported =
      export_program(CpuProgram(std::move(fused), cache, /*allows_fallback=*/false), name, machine_);
  return {{name + ".h", exported.header}, {name + ".o", exported.object}};
}

std::string CpuBackend::describe_schedule(const Kernel& kernel) const try {
  std::string text;
  for (const Piece& piece : pieces_of(kernel)) {
    const bool is_library = find_library_kernel(piece.body, machine_) != nullptr;
    text += is_library ? "a library runs it\n" : describe_schedules(plan_cpu_kernel(piece.body, machine_));
  }
  return text;
} catch (const Unsupported& error) {
  return error.what();
}

Files CpuBackend::describe_kernels(const Graph& fused) const {
  Files files;
  for (const Node& node : fused.nodes()) {
    const std::vector<Piece> pieces = node.kernel ? pieces_of(*node.kernel) : std::vector<Piece>{};
    for (size_t i = 0; i < pieces.size(); ++i) {
      const std::string stem =
          "kernel-" + encode_file_name(node.kernel->name) + (pieces.size() > 1 ? fmt::format(".{}", i) : "");
      try {
        if (find_library_kernel(pieces[i].body, machine_) != nullptr) throw Unsupported("a library runs it");
        const CpuPlan plan = plan_cpu_kernel(pieces[i].body, machine_);
        files[stem + ".txt"] = to_string(plan);
        files[stem + ".o"] = generate_cpu_object({{"kernel", &plan}}, machine_);
      } catch (const Unsupported& error) {
        files[stem + ".txt"] = error.what();
      }
    }
  }
  return files;
}

}  // namespace gkfuse
