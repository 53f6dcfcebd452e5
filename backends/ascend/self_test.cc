#include "backends/ascend/self_test.h"

#include <fmt/format.h>

#include <cmath>

#include "runtime/ports.h"
#include "runtime/specialize.h"

namespace gkfuse::ascend {
namespace {

constexpr std::string_view kChecks = R"(
static std::vector<char> read_file(const char* path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) std::exit((std::printf("cannot read %s\n", path), 2));
  return {std::istreambuf_iterator<char>(file), {}};
}

#define REQUIRE(call) \
  if (const int status = call) std::exit((std::printf("%s gave %d\n", #call, status), 2))

// An integer in the order of the elements' values. That of a NaN lies beyond infinity's.
static int64_t rank_of(const Tensor& tensor, const std::vector<char>& data, size_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, &data[index * tensor.element_bytes], tensor.element_bytes);
  if (tensor.element_bytes == 8) return tensor.is_signed ? bits : bits ^ uint64_t{1} << 63;
  const int64_t sign = int64_t{1} << (8 * tensor.element_bytes - 1);
  if (!tensor.is_signed || int64_t(bits) < sign) return bits;
  return tensor.infinity != 0 ? sign - bits - 1 : bits - 2 * sign;
}

static size_t count_wrong(const Tensor& tensor, const std::vector<char>& found) {
  const std::vector<char> lows = read_file(tensor.low), highs = read_file(tensor.high);
  const auto is_nan = [&](int64_t rank) { return tensor.infinity != 0 && (rank > tensor.infinity || rank < -tensor.infinity - 1); };
  size_t wrong = 0;
  for (size_t i = 0; i < tensor.bytes / tensor.element_bytes; ++i) {
    const int64_t x = rank_of(tensor, found, i), low = rank_of(tensor, lows, i), high = rank_of(tensor, highs, i);
    const bool is_unbounded = high == tensor.infinity && low == -tensor.infinity - 1;
    // Within a range, either zero will do.
    const auto unsigned_zero = [&](int64_t rank) { return tensor.infinity != 0 && low != high && rank == -1 ? 0 : rank; };
    const bool is_inside = unsigned_zero(low) <= unsigned_zero(x) && unsigned_zero(x) <= unsigned_zero(high);
    if (is_nan(x) ? is_nan(low) || is_unbounded : is_inside) continue;
    if (wrong++ == 0) std::printf("element %zu is not between those of %s and %s\n", i, tensor.low, tensor.high);
  }
  return wrong;
}

int main() {
  aclrtStream stream = nullptr;
  REQUIRE(aclInit(nullptr));
  REQUIRE(aclrtSetDevice(0));
  REQUIRE(aclrtCreateStream(&stream));
  std::vector<void*> pointers;
  for (const Tensor& tensor : tensors) {
    const std::vector<char> data = tensor.given != nullptr ? read_file(tensor.given) : std::vector<char>(tensor.bytes, -1);
    REQUIRE(aclrtMalloc(&pointers.emplace_back(), tensor.bytes + 1, ACL_MEM_MALLOC_HUGE_FIRST));
    if (tensor.bytes > 0) REQUIRE(aclrtMemcpy(pointers.back(), tensor.bytes, data.data(), data.size(), ACL_MEMCPY_HOST_TO_DEVICE));
  }
  void* workspace = nullptr;
  REQUIRE(aclrtMalloc(&workspace, workspace_bytes() + 1, ACL_MEM_MALLOC_HUGE_FIRST));
  REQUIRE(run(pointers.data(), workspace, /*cube_cores=*/20, stream));
  REQUIRE(aclrtSynchronizeStream(stream));
  int32_t bad_index = 0;
  if (has_status) REQUIRE(aclrtMemcpy(&bad_index, sizeof bad_index, workspace, sizeof bad_index, ACL_MEMCPY_DEVICE_TO_HOST));
  REQUIRE(bad_index);

  size_t wrong = 0, elements = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].low == nullptr || tensors[i].bytes == 0) continue;
    std::vector<char> found(tensors[i].bytes);
    REQUIRE(aclrtMemcpy(found.data(), found.size(), pointers[i], found.size(), ACL_MEMCPY_DEVICE_TO_HOST));
    wrong += count_wrong(tensors[i], found);
    elements += found.size() / tensors[i].element_bytes;
  }
  std::printf("%s: %zu of %zu elements differ\n", wrong == 0 ? "passed" : "FAILED", wrong, elements);
  return wrong == 0 ? 0 : 1;
}
)";

constexpr std::string_view kTable =
    R"(// Written by gkfuse. Runs the kernels, and compares each result with the range that gkfuse's interpreter allows.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <vector>

#ifdef __CPU_SIM
#include <pto/pto-inst.hpp>
#else
#include <acl/acl.h>
#endif

#include "{name}.h"

static const std::vector<int64_t> sizes = {{{numbers}}};
static const bool has_status = {has_status};

static uint64_t workspace_bytes() {{ return {name}_workspace_bytes({sizes}); }}
static int run(void* const* tensors, void* workspace, uint32_t cube_cores, void* stream) {{
  return {name}_run(tensors, {sizes}{comma}workspace, cube_cores, stream);
}}

struct Tensor {{
  size_t bytes;
  int element_bytes;
  bool is_signed;
  int64_t infinity;  // Its bits, or 0 for an integer.
  const char *given, *low, *high;
}};

static const std::vector<Tensor> tensors = {{
{rows}}};
)";

}  // namespace

Files export_self_test(const NpuProgram& program, const std::string& name, const NamedTensors& inputs,
                       const BoundedResults& expected) {
  const Graph& graph = program.graph();
  Files files;
  std::vector<TensorType> types;
  for (const Port& input : graph.inputs()) {
    files[data_file(types.size())] = inputs.at(input.name).chars();
    types.push_back(graph.type(input.value));
  }
  for (const Port& output : graph.outputs()) types.push_back(graph.type(output.value));
  const size_t ports = types.size();
  for (const size_t node : constants_of(program)) types.push_back(graph.type(graph.nodes()[node].result()));
  for (const Port& result : graph.results()) {
    files[data_file(port_of(graph, result.value), "-low")] = expected.at(result.name).low.chars();
    files[data_file(port_of(graph, result.value), "-high")] = expected.at(result.name).high.chars();
  }

  const Bindings symbols = bind_symbols(graph, shapes_of(graph, inputs));
  Ints numbers;
  for (const std::string& symbol : graph.symbols()) numbers.push_back(symbols.at(symbol).value());
  std::string rows;
  for (size_t i = 0; i < types.size(); ++i) {
    const DType dtype = types[i].dtype;
    const auto path = [&](std::string_view part) {
      const bool exists = files.contains(data_file(i, part)) || (i >= ports && part.empty());
      return exists ? '"' + data_file(i, part) + '"' : "nullptr";
    };
    rows += fmt::format("    {{{}, {}, {}, {:#x}, {}, {}, {}}},\n", types[i].bytes().value_with(symbols),
                        byte_size(dtype), is_float(dtype) || is_signed(dtype),
                        is_float(dtype) ? Scalar::of(dtype, INFINITY).bits : 0, path(""), path("-low"), path("-high"));
  }
  files["self-test.cpp"] =
      fmt::format(kTable, fmt::arg("name", name), fmt::arg("rows", rows), fmt::arg("numbers", fmt::join(numbers, ", ")),
                  fmt::arg("has_status", program.has_status()),
                  fmt::arg("sizes", numbers.empty() ? "" : "sizes.data()"),
                  fmt::arg("comma", numbers.empty() ? "" : ", "))
          .append(kChecks);
  return files;
}

}  // namespace gkfuse::ascend
