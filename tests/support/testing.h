// Makes graphs cheap to write, run and compare in tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "backends/cpu/sized_program.h"
#include "ir/errors.h"
#include "ir/notation.h"

namespace gkfuse {

using enum DType;
using Numbers = std::vector<double>;
using Strings = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr double kNaN = NAN;
constexpr double kInf = INFINITY;

/// Repeats `numbers` until the shape is full.
Tensor tensor(DType dtype, const Ints& shape, const Numbers& numbers);
Numbers numbers_of(const Tensor& tensor);

/// Names its inputs x0, x1, ... and its outputs y0, y1, ...
class TestGraph : public Builder {
 public:
  Value in(Shape shape, DType dtype = kFloat32, Layout layout = Layout::kRowMajor);
  /// An input with its data.
  Value given(const Tensor& data);
  Value given(const Ints& shape, const Numbers& numbers, DType dtype = kFloat32) {
    return given(tensor(dtype, shape, numbers));
  }
  /// An operator of the table.
  Values op(const std::string& name, const Values& operands, const Attributes& attrs = {});
  void assign(Value target, Value value) { emit(Op::kAssign, {target, value}); }

  Graph with_outputs(const Values& outputs);
  /// Runs the compiled graph on the given data, and returns its outputs.
  std::vector<Numbers> run(const Values& outputs);

 private:
  NamedTensors data_;
};

/// Tests of what is fused, and how, must not depend on the processor that runs them.
constexpr Machine kPlainMachine;
/// Each instruction set that runs here. Their caches are tiny, so that small tensors take the paths of large ones too.
std::vector<Machine> machines();

Graph fused(const Graph& graph, const Machine& machine = kPlainMachine);
Strings patterns(const Graph& graph);
Strings cut_reasons(const Graph& graph);

std::shared_ptr<const CpuProgram> compiled(Graph fused, bool allows_fallback = false,
                                           const Machine& machine = kPlainMachine);
/// Compiles with no fallback, and runs on a copy of the inputs.
NamedTensors run_fused(const Graph& graph, const NamedTensors& inputs, int threads = 2,
                       const Machine& machine = Machine::named("native"));
NamedTensors inputs_for(const Graph& graph, uint64_t seed = 0);

/// On each of `machines()`. Fails also if more than `unchecked_share` of the elements have no bound.
testing::AssertionResult matches_interpreter(const Graph& graph, const NamedTensors& inputs,
                                             double unchecked_share = 0);
inline testing::AssertionResult matches_interpreter(const Graph& graph) {
  return matches_interpreter(graph, inputs_for(graph));
}

/// Within a few float32 roundings of numbers near 1.
testing::Matcher<Numbers> is_near(const Numbers& expected, double tolerance = 1e-6);

template <typename Error>
auto throws(const std::string& message) {
  return testing::ThrowsMessage<Error>(HasSubstr(message));
}

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace gkfuse
