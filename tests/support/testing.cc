#include "tests/support/testing.h"

#include <cstdlib>

#include "backends/cpu/execution.h"
#include "expanders/operators.h"
#include "ir/printer.h"
#include "ir/reference/comparison.h"
#include "ir/reference/random_inputs.h"
#include "ir/verifier.h"
#include "plugin/pipeline.h"
#include "runtime/specialize.h"
#include "runtime/thread_pool.h"
#include "schedule/cpu/target.h"

namespace gkfuse {

Tensor tensor(DType dtype, const Ints& shape, const Numbers& numbers) {
  Tensor result(dtype, shape);
  for (int64_t i = 0; i < result.size(); ++i) result.set(i, Scalar::of(dtype, numbers[i % numbers.size()]));
  return result;
}

Numbers numbers_of(const Tensor& tensor) {
  Numbers numbers(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) numbers[i] = static_cast<double>(tensor.at(i).real());
  return numbers;
}

Value TestGraph::in(Shape shape, DType dtype, Layout layout) {
  return input("x" + std::to_string(graph().inputs().size()), {dtype, std::move(shape), layout});
}

Value TestGraph::given(const Tensor& data) {
  const Value value = in(data.type().shape, data.dtype());
  data_[graph().inputs().back().name] = data;
  return value;
}

Values TestGraph::op(const std::string& name, const Values& operands, const Attributes& attrs) {
  set_source({name, std::to_string(graph().nodes().size())});
  Values results = emit(builtin_operators().at(name), operands, attrs);
  set_source({});
  return results;
}

Graph TestGraph::with_outputs(const Values& outputs) {
  Graph result = graph();
  for (size_t i = 0; i < outputs.size(); ++i) result.add_output("y" + std::to_string(i), outputs[i].id());
  verify(result);
  return result;
}

std::vector<Numbers> TestGraph::run(const Values& outputs) {
  const NamedTensors results = run_fused(with_outputs(outputs), data_);
  std::vector<Numbers> numbers(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) numbers[i] = numbers_of(results.at("y" + std::to_string(i)));
  return numbers;
}

std::vector<Machine> machines() {
  std::vector<Machine> all = {{Machine::Isa::kAvx2, 16 << 10, 32 << 10, true},
                              {Machine::Isa::kAvx512, 16 << 10, 32 << 10, true}};
  std::erase_if(all, [](const Machine& machine) { return !machine.runs_here(); });
  return all;
}

Graph fused(const Graph& graph, const Machine& machine) { return optimize(graph, CpuTarget(machine)); }

Strings patterns(const Graph& graph) {
  const Graph result = fused(graph);
  Strings found;
  for (const Node& node : result.nodes()) {
    if (node.kernel) found.push_back(node.kernel->pattern);
  }
  return found;
}

Strings cut_reasons(const Graph& graph) {
  Strings found;
  for (const Cut& cut : fused(graph).cuts) found.push_back(cut.reason);
  return found;
}

std::shared_ptr<const CpuProgram> compiled(Graph fused, bool allows_fallback, const Machine& machine) {
  KernelCache cache(machine, {});
  return std::make_shared<const CpuProgram>(std::move(fused), cache, allows_fallback);
}

NamedTensors run_fused(const Graph& graph, const NamedTensors& inputs, int threads, const Machine& machine) {
  const std::shared_ptr<const CpuProgram> program = compiled(fused(graph, machine), false, machine);
  ThreadPool pool(threads);
  Execution execution(program, clone(inputs), pool);
  execution.run();
  return execution.results();
}

NamedTensors inputs_for(const Graph& graph, uint64_t seed) {
  return random_inputs(reference_form(specialize(graph, {})), seed);
}

testing::AssertionResult matches_interpreter(const Graph& graph, const NamedTensors& inputs, double unchecked_share) {
  const Graph sized = specialize(reference_form(graph), bind_symbols(graph, shapes_of(graph, inputs)));
  const BoundedResults expected = interpret(sized, inputs);
  for (const Machine& machine : machines()) {
    const Comparison found = compare(expected, run_fused(graph, inputs, 2, machine));
    const bool is_checked =
        static_cast<double>(found.unchecked) <= unchecked_share * static_cast<double>(found.elements) &&
        (found.unchecked < found.elements || found.elements == 0);
    if (found.ok() && is_checked) continue;
    return testing::AssertionFailure() << "with " << machine.name() << ", " << found.mismatches << " differ and "
                                       << found.unchecked << " are unchecked of " << found.elements << "; "
                                       << found.problem << '\n'
                                       << to_string(fused(graph, machine));
  }
  return testing::AssertionSuccess();
}

testing::Matcher<Numbers> is_near(const Numbers& expected, double tolerance) {
  return testing::Pointwise(testing::NanSensitiveDoubleNear(tolerance), expected);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "gkfuse-test-XXXXXX";
  ensure(mkdtemp(name.data()) != nullptr, "a temporary folder can be made");
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace gkfuse
