#include "backends/ascend/export.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "backends/ascend/pto.h"
#include "backends/identifier.h"
#include "formats/files.h"
#include "runtime/ports.h"

namespace gkfuse::ascend {
namespace {

constexpr std::string_view kHeader =
    R"(// Written by gkfuse, for Atlas A2 and A3. It has never run on one: `make test` checks it on yours.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

// The size of the workspace. Its content does not matter, and it may be null if this is 0.
uint64_t {name}_workspace_bytes(void);

// Queues the kernels on `stream`. `cube_cores` is 24 or 20, by the chip; there are twice as many vector cores.
// `tensors` is a host array of device pointers to dense tensors that do not overlap:
{tensors}void {name}_run(void* const* tensors, void* workspace, uint32_t cube_cores, void* stream);

#ifdef __cplusplus
}}
#endif
)";

constexpr std::string_view kRun = R"(// Written by gkfuse.
#include "{name}.h"

{declarations}
uint64_t {name}_workspace_bytes(void) {{ return {workspace}; }}

void {name}_run(void* const* tensors, void* workspace, uint32_t cube_cores, void* stream) {{
{calls}}}
)";

constexpr std::string_view kMakefile = R"make(# Written by gkfuse. With CANN's set_env.sh sourced:
#   make            builds lib{library}.so
#   make test       runs the self-test on device 0
#   make simulate   runs it on the CPU simulator in the PTO headers, with no device or CANN
PTO_INCLUDE ?= $(ASCEND_HOME_PATH)/include
KERNELS := {kernels}
DEVICE := bisheng -xcce -O2 -std=c++17 -fPIC -DMEMORY_BASE -I"$(PTO_INCLUDE)"
CANN := -I"$(ASCEND_HOME_PATH)/include" -L"$(ASCEND_HOME_PATH)/lib64" -lascendcl -lruntime

.PHONY: test simulate

lib{library}.so: {name}.cpp $(KERNELS:.cpp=.o)
	bisheng -fPIC -shared --cce-fatobj-link $^ -o $@ $(CANN)

%_vector.o: %_vector.cpp
	$(DEVICE) --cce-aicore-arch=dav-c220-vec -c $< -o $@

%_cube.o: %_cube.cpp
	$(DEVICE) --cce-aicore-arch=dav-c220-cube -c $< -o $@

test: lib{library}.so
	$(CXX) -std=c++17 self-test.cpp -o self-test -L. -l{library} -Wl,-rpath,'$$ORIGIN' $(CANN)
	./self-test

# g++ 12 rejects one header that no kernel needs. NDEBUG lets the simulator divide by zero.
simulate:
	$(CXX) $(CXXFLAGS) -std=c++20 -D__CPU_SIM -DTCOLREDUCEIDX_CPU_HPP -DNDEBUG -pthread -I"$(PTO_INCLUDE)" \
	  $(addprefix -include ,$(KERNELS) {name}.cpp) self-test.cpp -o self-test-simulated
	PTO_CPU_SIM_UB_BYTES=196608 ./self-test-simulated
)make";

/// The self-test looks in its own folder first, also for the libraries of the system and of CANN.
std::string library_name(const std::string& name) {
  const std::set<std::string> taken = {"ascendcl", "c", "dl", "gcc", "gcc_s", "m", "pthread", "rt", "runtime"};
  return taken.contains(name) ? "graph_" + name : name;
}

std::string describe_tensors(const Graph& graph, const std::vector<size_t>& constants) {
  std::vector<std::string> lines;
  const auto describe = [&](std::string_view kind, const Port& port) {
    const TensorType& type = graph.type(port.value);
    lines.push_back(fmt::format("{} {}, {}", kind, encode_file_name(port.name),
                                to_string(TensorType{type.dtype, type.stored_shape()})));
  };
  for (const Port& input : graph.inputs()) describe("input", input);
  for (const Port& output : graph.outputs()) describe("output", output);
  for (const Port& result : graph.results()) {
    if (const size_t port = port_of(graph, result.value);
        port < graph.inputs().size() && !lines[port].ends_with("location"))
      lines[port] += ", updated in place";
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const size_t port = port_of(graph, graph.outputs()[i].value);
    if (port < graph.inputs().size())
      lines[graph.inputs().size() + i] += fmt::format(": not used, since the result is in {}", port);
  }
  for (size_t i = 0; i < constants.size(); ++i)
    lines.push_back(fmt::format("a constant, the bytes of {}", data_file(lines.size())));
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) text += fmt::format("//   {}: {}\n", i, lines[i]);
  return text;
}

}  // namespace

std::string data_file(size_t tensor, std::string_view part) { return fmt::format("data/tensor{}{}.bin", tensor, part); }

std::vector<size_t> constants_of(const NpuProgram& program) {
  std::vector<size_t> nodes;
  for (const NpuProgram::Call& call : program.calls()) {
    for (const Location& location : call.buffers) {
      if (location.kind == Location::Kind::kConstant && std::ranges::count(nodes, location.index) == 0)
        nodes.push_back(location.index);
    }
  }
  return nodes;
}

Files export_program(const NpuProgram& program, const std::string& name) {
  const Graph& graph = program.graph();
  const std::vector<size_t> constants = constants_of(program);
  const size_t ports = graph.inputs().size() + graph.outputs().size();
  const auto pointer_to = [&](const Location& location) {
    if (location.kind == Location::Kind::kTemporary)
      return fmt::format("(char*)workspace + {}", program.workspace().offsets[location.index]);
    const size_t constant = std::ranges::find(constants, location.index) - constants.begin();
    return fmt::format("tensors[{}]", location.kind == Location::Kind::kPort ? location.index : ports + constant);
  };

  Files files;
  std::vector<std::string> kernel_files;
  std::string declarations;
  std::string calls;
  size_t number = 0;
  for (const NpuProgram::Call& call : program.calls()) {
    for (const Launch& launch : call.code.launches) {
      const std::string launcher = identifier_of(fmt::format("{}_{}_launch{}", name, call.kernel->name, number++));
      const std::string file = name + (launch.nest.is_cube ? "_cube.cpp" : "_vector.cpp");
      if (files.try_emplace(file, pto_prelude()).second) kernel_files.push_back(file);
      files[file] += to_pto(launch, launcher);
      declarations += launcher_declaration(launch, launcher) + ";\n";
      calls += fmt::format("  {}(", launcher);
      for (const BufferId buffer : buffers_of(launch)) calls += pointer_to(call.buffers[buffer]) + ", ";
      calls += launch.nest.is_cube ? "cube_cores, stream);\n" : "2 * cube_cores, stream);\n";
    }
  }
  for (size_t i = 0; i < constants.size(); ++i)
    files[data_file(ports + i)] = graph.nodes()[constants[i]].attrs[attr::kValue].chars();
  files[name + ".h"] =
      fmt::format(kHeader, fmt::arg("name", name), fmt::arg("tensors", describe_tensors(graph, constants)));
  files[name + ".cpp"] = fmt::format(kRun, fmt::arg("name", name), fmt::arg("declarations", declarations),
                                     fmt::arg("workspace", program.workspace().bytes), fmt::arg("calls", calls));
  files["Makefile"] = fmt::format(kMakefile, fmt::arg("name", name), fmt::arg("library", library_name(name)),
                                  fmt::arg("kernels", fmt::join(kernel_files, " ")));
  return files;
}

}  // namespace gkfuse::ascend
