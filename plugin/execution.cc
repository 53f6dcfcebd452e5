#include "plugin/execution.h"

#include <immintrin.h>

#include <cstring>

#include "ir/errors.h"
#include "ir/reference/interpreter.h"

namespace gkfuse {
namespace {

/// A stage that is predicted to take less runs on the calling thread: handing out tasks takes about a microsecond.
constexpr double kParallelNanoseconds = 8000;

/// Rounds to nearest, keeps subnormals and masks exceptions, whatever the thread was set to.
class StrictFloatMode {
 public:
  StrictFloatMode() { _mm_setcsr(_MM_MASK_MASK); }
  StrictFloatMode(const StrictFloatMode&) = delete;
  StrictFloatMode& operator=(const StrictFloatMode&) = delete;
  ~StrictFloatMode() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
};

/// `buffers` holds the body's inputs, then its outputs.
void interpret_kernel(const Graph& body, const std::vector<void*>& buffers) {
  auto buffer = buffers.begin();
  NamedTensors inputs;
  for (const Port& input : body.inputs()) {
    const Tensor& tensor = inputs[input.name] = Tensor(body.type(input.value));
    std::memcpy(tensor.bytes().data(), *buffer++, tensor.bytes().size());
  }
  const BoundedResults results = interpret(body, inputs);
  for (const Port& output : body.outputs()) {
    const std::span<const std::byte> bytes = results.at(output.name).value.bytes();
    std::memcpy(*buffer++, bytes.data(), bytes.size());
  }
}

}  // namespace

Execution::Execution(const Program& program, const NamedTensors& inputs, ThreadPool& pool)
    : program_(program), pool_(pool), arena_(allocate(program.arena().bytes)) {
  const Graph& graph = program.graph();
  for (const Port& input : graph.inputs()) {
    const Tensor& tensor = tensors_[input.value] = inputs.at(input.name);
    const TensorType& type = graph.type(input.value);
    ensure(tensor.type() == TensorType{type.dtype, type.stored_shape()}, "inputs are checked before they are bound");
  }
  for (const Node& node : graph.nodes()) {
    if (node.is(Op::kConstant)) tensors_[node.result()] = node.attrs[attr::kValue];
  }
  for (const Port& output : graph.outputs())
    tensors_.try_emplace(program.owner(output.value), graph.type(output.value));
  for (int thread = 0; thread < pool.size(); ++thread) scratch_.push_back(allocate(program.scratch_bytes()));
  for (const Program::Launch& launch : program.launches()) {
    std::vector<void*>& addresses = buffers_.emplace_back();
    for (const Program::Place& place : launch.buffers) {
      addresses.push_back(place.tensor ? tensors_.at(*place.tensor).bytes().data()
                                       : arena_.get() + program.arena().offsets[place.slot]);
    }
  }
}

void Execution::run() {
  const StrictFloatMode mode;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const Program::Launch& launch = program_.launches()[i];
    if (!launch.code) interpret_kernel(launch.node->kernel->body, buffers_[i]);
    for (size_t stage = 0; stage < launch.stages.size(); ++stage)
      run_stage(launch.entries[stage], launch.stages[stage], buffers_[i].data());
  }
}

void Execution::run_stage(StageEntry entry, const CpuObject::Stage& stage, void* const* buffers) {
  const auto work = [&](int thread, int32_t first_task, int32_t task_count) {
    const StrictFloatMode mode;
    entry(buffers, scratch_[thread].get(), first_task, task_count);
  };
  if (stage.tasks == 1 || pool_.size() == 1 || stage.nanoseconds < kParallelNanoseconds) {
    entry(buffers, scratch_[0].get(), 0, stage.tasks);
  } else {
    pool_.run(stage.tasks, std::cref(work));
  }
}

NamedTensors Execution::results() const {
  const Graph& graph = program_.graph();
  NamedTensors found;
  for (const Port& result : graph.results()) {
    found[result.name] =
        tensors_.at(program_.owner(result.value)).reshaped(static_shape(graph.type(result.value).stored_shape()));
  }
  return found;
}

}  // namespace gkfuse
