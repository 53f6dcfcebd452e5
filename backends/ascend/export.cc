#include "backends/ascend/export.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "backends/ascend/prelude.h"
#include "backends/ascend/pto.h"
#include "backends/ascend/source_text.h"
#include "backends/ascend/wrappers.h"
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

{legend}// The size of the workspace. Its content does not matter, and it may be null if this is 0.
uint64_t {name}_workspace_bytes({only_sizes});

// Queues the kernels on `stream`. `cube_cores` is 24 or 20, by the chip; there are twice as many vector cores.
// Returns 0, or -1 without running if the kernels cannot take the sizes or the number of cores, or -2 if CANN fails.{status}
// `tensors` is a host array of device pointers to dense tensors that do not overlap:
{tensors}int {name}_run(void* const* tensors, {sizes}void* workspace, uint32_t cube_cores, void* stream);

#ifdef __cplusplus
}}
#endif
)";

constexpr std::string_view kStatusNote = R"(
// Once the stream has run, the first int32_t of the workspace is 1 if an index was out of range, and else 0. After a 1
// the outputs and the updated inputs hold nothing of use, but no other memory has been touched.)";

constexpr std::string_view kClearing = R"(
#ifdef __CPU_SIM
#define GKFUSE_CLEAR(word, stream) (*(int32_t*)(word) = 0)
#else
#include <acl/acl.h>
#define GKFUSE_CLEAR(word, stream) aclrtMemsetAsync(word, sizeof(int32_t), 0, sizeof(int32_t), stream)
#endif
)";

constexpr std::string_view kRun = R"(// Written by gkfuse.
#include "{name}.h"
{clearing}
{declarations}
uint64_t {name}_workspace_bytes({only_sizes}) {{
{named_sizes}  return {workspace};
}}

int {name}_run(void* const* tensors, {sizes}void* workspace, uint32_t cube_cores, void* stream) {{
{named_sizes}  if (cube_cores < 1 || cube_cores > {most_cores}{refusals}) return -1;
{calls}  return 0;
}}
)";

constexpr std::string_view kMakefile = R"make(# Written by gkfuse. With CANN's set_env.sh sourced:
#   make            builds lib{library}.so
#   make test       runs the self-test on device 0
#   make camodel    runs it on CANN's simulator of the device, for which SOC_VERSION names the chip
#   make simulate   runs it on the CPU simulator in the PTO headers, with no device or CANN
PTO_INCLUDE ?= $(ASCEND_HOME_PATH)/include
SOC_VERSION ?= Ascend910B1
SIMULATOR := $(ASCEND_HOME_PATH)/tools/simulator/$(SOC_VERSION)/lib
KERNELS := {kernels}
DEVICE := bisheng -xcce -O2 -std=c++17 -fPIC -DMEMORY_BASE -I"$(PTO_INCLUDE)"
CANN := -I"$(ASCEND_HOME_PATH)/include" -L"$(ASCEND_HOME_PATH)/lib64" -lascendcl

.PHONY: test camodel simulate

lib{library}.so: {name}.cpp $(KERNELS:.cpp=.o)
	bisheng -fPIC -shared --cce-fatobj-link $^ -o $@ $(CANN) -lruntime

%_vector.o: %_vector.cpp
	$(DEVICE) --cce-aicore-arch=dav-c220-vec -c $< -o $@

%_cube.o: %_cube.cpp
	$(DEVICE) --cce-aicore-arch=dav-c220-cube -c $< -o $@

%_mixed.o: %_mixed.cpp
	$(DEVICE) --cce-aicore-arch=dav-c220 -c $< -o $@

test: lib{library}.so
	$(CXX) -std=c++17 self-test.cpp -o self-test -L. -l{library} -Wl,-rpath,'$$ORIGIN' $(CANN) -lruntime
	./self-test

camodel: {name}.cpp $(KERNELS:.cpp=.o)
	bisheng -fPIC -shared --cce-fatobj-link $^ -o lib{library}_camodel.so -L"$(SIMULATOR)" -lruntime_camodel $(CANN)
	$(CXX) -std=c++17 self-test.cpp -o self-test-camodel -L. -l{library}_camodel -Wl,-rpath,'$$ORIGIN' \
	  -L"$(SIMULATOR)" -Wl,--no-as-needed -lruntime_camodel $(CANN)
	LD_LIBRARY_PATH="$(SIMULATOR):$$LD_LIBRARY_PATH" ./self-test-camodel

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

/// The tensors' shapes call them `size0`, `size1` and so on. A name that starts with $ is not the user's.
std::string describe_sizes(const Graph& graph) {
  std::string text = "// `sizes` has the dynamic extents, none of which broadcasts if it is 1:\n";
  size_t number = 0;
  for (const std::string& symbol : graph.symbols())
    text +=
        fmt::format("//   size{}{}\n", number++, symbol.starts_with('$') ? "" : ", named " + encode_file_name(symbol));
  return number == 0 ? "" : text + "\n";
}

std::string describe_tensors(const Graph& graph, const std::vector<size_t>& constants) {
  std::vector<std::string> lines;
  Bindings numbered;
  for (const std::string& symbol : graph.symbols())
    numbered.emplace(symbol, Extent::symbol(fmt::format("size{}", numbered.size())));
  const auto describe = [&](std::string_view kind, const Port& port) {
    const TensorType& type = graph.type(port.value);
    lines.push_back(fmt::format("{} {}, {}", kind, encode_file_name(port.name),
                                to_string(TensorType{type.dtype, substitute(type.stored_shape(), numbered)})));
  };
  for (const Port& input : graph.inputs()) describe("input", input);
  for (const Port& output : graph.outputs()) describe("output", output);
  for (const Port& result : graph.results()) {
    if (const size_t port = port_of(graph, result.value);
        port < graph.inputs().size() && !lines[port].ends_with("in place"))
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
  const std::vector<std::string> symbols = graph.symbols();
  const SourceText source(symbols);
  const auto pointer_to = [&](const Location& location) {
    if (location.kind == Location::Kind::kTemporary)
      return fmt::format("(char*)workspace + {}", source.of(program.workspace().offsets[location.index]));
    const size_t constant = std::ranges::find(constants, location.index) - constants.begin();
    return fmt::format("tensors[{}]", location.kind == Location::Kind::kPort ? location.index : ports + constant);
  };

  Files files;
  std::vector<std::string> kernel_files;
  std::string declarations;
  std::string calls = program.has_status() ? "  if (GKFUSE_CLEAR(workspace, stream) != 0) return -2;\n" : "";
  std::string named_sizes;
  std::string size_list;
  for (size_t i = 0; i < symbols.size(); ++i) {
    named_sizes += fmt::format("  const int64_t size{0} = sizes[{0}];\n", i);
    size_list += fmt::format("size{}, ", i);
  }
  std::string refusals;
  for (const Extent& extent : program.requirements()) refusals += fmt::format(" || {} < 1", source.of(extent));
  size_t number = 0;
  for (const NpuProgram::Call& call : program.calls()) {
    for (const Launch& launch : call.code.launches) {
      const std::string launcher = identifier_of(fmt::format("{}_{}_launch{}", name, call.kernel->name, number++));
      const std::string file = fmt::format("{}_{}.cpp", name, cores_of(launch));
      if (files.try_emplace(file, pto_prelude()).second) kernel_files.push_back(file);
      files[file] += to_pto(launch, launcher, symbols);
      declarations += launcher_declaration(launch, launcher, symbols) + ";\n";
      calls += fmt::format("  if ({}(", launcher);
      for (const BufferId buffer : buffers_of(launch)) calls += pointer_to(call.buffers[buffer]) + ", ";
      calls += size_list + "cube_cores, stream) != 0) return -2;\n";
    }
  }
  for (size_t i = 0; i < constants.size(); ++i)
    files[data_file(ports + i)] = graph.nodes()[constants[i]].attrs[attr::kValue].chars();
  const std::string_view sizes = symbols.empty() ? "" : "const int64_t* sizes, ";
  const std::string_view only_sizes = symbols.empty() ? "void" : "const int64_t* sizes";
  files[name + ".h"] = fmt::format(kHeader, fmt::arg("name", name), fmt::arg("legend", describe_sizes(graph)),
                                   fmt::arg("status", program.has_status() ? kStatusNote : ""),
                                   fmt::arg("tensors", describe_tensors(graph, constants)), fmt::arg("sizes", sizes),
                                   fmt::arg("only_sizes", only_sizes));
  files[name + ".cpp"] =
      fmt::format(kRun, fmt::arg("name", name), fmt::arg("clearing", program.has_status() ? kClearing : ""),
                  fmt::arg("declarations", declarations), fmt::arg("workspace", source.of(program.workspace().bytes)),
                  fmt::arg("sizes", sizes), fmt::arg("only_sizes", only_sizes), fmt::arg("named_sizes", named_sizes),
                  fmt::arg("most_cores", kMostGroups), fmt::arg("refusals", refusals), fmt::arg("calls", calls));
  files["Makefile"] = fmt::format(kMakefile, fmt::arg("name", name), fmt::arg("library", library_name(name)),
                                  fmt::arg("kernels", fmt::join(kernel_files, " ")));
  files.merge(export_wrappers(program, name, library_name(name)));
  return files;
}

}  // namespace gkfuse::ascend
