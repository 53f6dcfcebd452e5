#include "backends/cpu/export.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "backends/cpu/symbolic_workspace.h"
#include "backends/extent_code.h"
#include "backends/identifier.h"
#include "formats/files.h"
#include "ir/errors.h"
#include "ir/memory.h"
#include "runtime/ports.h"
#include "runtime/symbolic_plan.h"

namespace gkfuse {
namespace {

using Strings = std::vector<std::string>;

constexpr std::string_view kHeader =
    R"(/* Made by gkfuse for {machine}. Link with {name}.o and -lm, and compile with -fopenmp for threads.
 *
 * Tensors are dense and row-major, and overlap neither each other nor the workspace.
{legend} */
#ifndef {name}_GKFUSE_H
#define {name}_GKFUSE_H

#include <fenv.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* The bytes of temporary memory that a run on this many threads needs. */
static inline size_t {name}_workspace_bytes({sizes}int threads);

/* Returns 0, or -1 without running if `threads` is below 1, a tensor would be empty, a slice would not fit or a
 * kernel would have 2^31 or more rows or blocks to share out. Returns -2 if an index is out of range; the outputs
 * then hold nothing of use. Results do not depend on `threads`. */
static inline int {name}_run({parameters}{sizes}void* workspace, int threads);

/* The rest is how it is done. */

typedef int {name}_function(void* const*, const int64_t*, void*, int32_t, int32_t);
{declarations}
static inline void {name}_share({name}_function* function, void* const* buffers, const int64_t* sizes, int64_t tasks,
    char* scratch, int64_t scratch_bytes, int threads) {{
  int thread;
  if (threads > tasks) threads = (int)tasks;
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) if (threads > 1)
#endif
  for (thread = 0; thread < threads; ++thread) {{
    const int64_t first = tasks * thread / threads;
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    function(buffers, sizes, scratch + thread * scratch_bytes, (int32_t)first,
          (int32_t)(tasks * (thread + 1) / threads - first));
    fesetenv(&saved);
  }}
}}

static inline size_t {name}_workspace_bytes({sizes}int threads) {{
{unused}  return (size_t)({line} + {arena} + ({scratch}) * threads);
}}

static inline int {name}_run({parameters}{sizes}void* workspace, int threads) {{
{constants}  char* const arena = (char*)workspace + (0 - (uintptr_t)workspace) % {line};
  (void)arena;
{unused_ports}{unused}  if (threads < 1{refusals}) return -1;
{calls}  return 0;
}}

#ifdef __cplusplus
}}
#endif

#endif
)";

class HeaderWriter {
 public:
  HeaderWriter(const CpuProgram& program, std::string name)
      : program_(program), graph_(program.graph()), name_(std::move(name)) {
    for (const std::string& symbol : graph_.symbols()) sizes_[symbol] = fresh_name("size", symbol);
    for (const Port& input : graph_.inputs()) add_port("in", input);
    for (const Port& output : graph_.outputs()) add_port("out", output);
    for (const CpuKernel* kernel : program.kernels()) {
      if (!names_.emplace(kernel, fmt::format("{}_kernel{}", name_, names_.size())).second) continue;
      plans[names_[kernel]] = &kernel->plan();
    }
  }

  std::string write(const Machine& machine) {
    std::string calls;
    for (const CpuProgram::Launch& launch : program_.launches()) {
      if (launch.library != nullptr) calls += write_library_call(launch);
      for (const CpuProgram::Call& call : launch.calls) calls += write_call(call);
    }
    std::string declarations;
    for (const auto& [kernel, plan] : plans) {
      for (size_t i = 0; i < plan->demands.size(); ++i)
        declarations += fmt::format("{}_function {};\n", name_, entry_symbol(kernel, i));
    }
    for (const auto& [function, tensor] : constants) declarations += fmt::format("int {}(void**);\n", function);
    std::string sizes;
    std::string unused;
    for (const std::string& symbol : graph_.symbols()) {
      sizes += fmt::format("int64_t {}, ", sizes_[symbol]);
      unused += fmt::format("  (void){};\n", sizes_[symbol]);
    }
    return fmt::format(kHeader, fmt::arg("machine", machine.name()), fmt::arg("name", name_),
                       fmt::arg("legend", legend_), fmt::arg("parameters", parameters_), fmt::arg("sizes", sizes),
                       fmt::arg("unused", unused), fmt::arg("unused_ports", unused_ports_),
                       fmt::arg("declarations", declarations), fmt::arg("line", kCacheLineBytes),
                       fmt::arg("arena", text_of(workspace_.arena_bytes)),
                       fmt::arg("scratch", text_of(workspace_.scratch_bytes)), fmt::arg("constants", write_constants()),
                       fmt::arg("refusals", write_refusals()), fmt::arg("calls", calls));
  }

  /// What the object file must hold, by name. `write` finds the constants.
  std::map<std::string, const CpuPlan*> plans;
  std::map<std::string, Tensor> constants;

 private:
  std::string fresh_name(std::string_view kind, std::string_view text) {
    std::string stem = identifier_of(fmt::format("{}_{}", kind, text));
    // The names of the functions and kernels start with the graph's.
    if ((stem + "_").starts_with(name_ + "_") || stem == "size_t") stem.insert(0, "a");
    std::string name = stem;
    for (int copy = 2; !taken_.insert(name).second; ++copy) name = fmt::format("{}_{}", stem, copy);
    return name;
  }

  std::string text_of(const Extent& extent) const {
    return c_expression(extent, [&](const std::string& symbol) { return sizes_.at(symbol); });
  }

  void add_port(std::string_view kind, const Port& port) {
    const bool is_input = !graph_.producer(port.value);
    if (!is_input && graph_.storage(port.value) != port.value) {
      legend_ += fmt::format(" *   the output {} is left in {}\n", encode_file_name(port.name),
                             ports_[port_of(graph_, port.value)]);
      ports_.emplace_back();
      return;
    }
    const bool is_updated = is_input && std::ranges::any_of(results_, [&](const Port& result) {
                              return graph_.storage(result.value) == port.value;
                            });
    const TensorType& type = graph_.type(port.value);
    const std::string& name = ports_.emplace_back(fresh_name(kind, port.name));
    Strings extents;
    for (const Extent& extent : type.stored_shape()) extents.push_back(text_of(extent));
    legend_ += fmt::format(" *   {}: {}[{}]{}{}\n", name, to_string(type.dtype), fmt::join(extents, ", "),
                           name.ends_with(port.name) ? "" : ", the tensor " + encode_file_name(port.name),
                           is_updated ? ", updated in place" : "");
    parameters_ += fmt::format("{}{}* {}, ", is_input && !is_updated ? "const " : "", c_type_of(type.dtype), name);
    unused_ports_ += fmt::format("  (void){};\n", name);
  }

  std::string address_of(const Location& location) {
    if (location.kind == Location::Kind::kPort) return "(void*)" + ports_[location.index];
    if (location.kind == Location::Kind::kTemporary) return "arena + " + text_of(workspace_.offsets[location.index]);
    std::string variable = fmt::format("constant{}", location.index);
    constants[fmt::format("{}_{}", name_, variable)] = graph_.nodes()[location.index].attrs[attr::kValue];
    return variable;
  }

  /// Their data is in the object file.
  std::string write_constants() const {
    std::string text;
    for (const auto& [function, tensor] : constants)
      text += fmt::format("  void* {1};\n  {0}(&{1});\n", function, function.substr(name_.size() + 1));
    return text;
  }

  /// What the verifier would refuse if it knew the extents, empty tensors, and more tasks than a kernel can count.
  std::string write_refusals() const {
    std::set<std::string> conditions;
    for (const Extent& extent : positive_extents(graph_)) conditions.insert(fmt::format(" || {} < 1", text_of(extent)));
    for (const CpuProgram::Launch& launch : program_.launches()) {
      for (const CpuProgram::Call& call : launch.calls) {
        for (const auto& demand : call.code->plan().demands) {
          const Extent tasks = demand.tasks.substitute(call.sizes);
          if (at_most(tasks) > INT32_MAX) conditions.insert(fmt::format(" || {} > INT32_MAX", text_of(tasks)));
        }
      }
    }
    return fmt::to_string(fmt::join(conditions, ""));
  }

  std::string write_library_call(const CpuProgram::Launch& launch) {
    const Graph& body = launch.node->kernel->body;
    const Node& node = body.nodes().back();
    if (launch.library->write == nullptr)
      throw Unsupported("{} runs in a library, which the object would lack", to_string(node.source));
    LibrarySource call{node.attrs,
                       body.types(node.operands),
                       body.type(node.result()),
                       {},
                       std::bind_front(&HeaderWriter::text_of, this)};
    std::string text = "  {\n";
    for (const ValueId operand : node.operands) {
      const std::optional<Scalar> scalar = body.scalar(operand);
      if (scalar) text += fmt::format("    const uint64_t scalar{} = {:#x}u;\n", call.addresses.size(), scalar->bits);
      call.addresses.push_back(scalar ? fmt::format("&scalar{}", call.addresses.size())
                                      : address_of(launch.ports[port_of(body, operand)]));
    }
    call.addresses.push_back(address_of(launch.ports.back()));
    return text + launch.library->write(call) + "  }\n";
  }

  std::string write_call(const CpuProgram::Call& call) {
    Strings buffers;
    for (const Location& location : call.buffers) buffers.push_back(address_of(location));
    Strings sizes;
    for (const std::string& symbol : call.code->plan().symbols) sizes.push_back(text_of(call.sizes.at(symbol)));
    std::string text = fmt::format("  {{\n    void* const buffers[] = {{{}}};\n", fmt::join(buffers, ", "));
    if (!sizes.empty()) text += fmt::format("    const int64_t sizes[] = {{{}}};\n", fmt::join(sizes, ", "));
    for (size_t function = 0; function < call.code->plan().demands.size(); ++function) {
      text += fmt::format("    {}_share({}, buffers, {}, {}, arena + {}, {}, threads);\n", name_,
                          entry_symbol(names_.at(call.code.get()), function), sizes.empty() ? "NULL" : "sizes",
                          text_of(call.code->plan().demands[function].tasks.substitute(call.sizes)),
                          text_of(workspace_.arena_bytes), text_of(workspace_.scratch_bytes));
    }
    return text + "  }\n";
  }

  const CpuProgram& program_;
  const Graph& graph_;
  const std::vector<Port> results_ = graph_.results();
  const std::string name_;
  std::set<std::string> taken_;
  /// The identifier of each symbol, port and kernel.
  std::map<std::string, std::string> sizes_;
  Strings ports_;
  std::map<const CpuKernel*, std::string> names_;
  std::string legend_;
  std::string parameters_;
  std::string unused_ports_;
  const SymbolicWorkspace workspace_ = lay_out_workspace(program_);
};

}  // namespace

Exported export_program(const CpuProgram& program, const std::string& name, const Machine& machine) {
  HeaderWriter writer(program, name);
  return {writer.write(machine), generate_cpu_object(writer.plans, machine, writer.constants)};
}

}  // namespace gkfuse
