#include "backends/cpu/execution.h"

#include "ir/errors.h"
#include "runtime/poison.h"
#include "runtime/ports.h"
#include "runtime/specialize.h"

namespace gkfuse {

Execution::Execution(const std::shared_ptr<const CpuProgram>& program, const NamedTensors& inputs, Workers& workers,
                     bool flushes_subnormals)
    : program_(program, bind_symbols(program->graph(), shapes_of(program->graph(), inputs))),
      workspace_(allocate(program_.workspace_bytes(workers.size()))),
      environment_{workers, workspace_.get(), flushes_subnormals} {
  poison_workspace({workspace_.get(), static_cast<size_t>(program_.workspace_bytes(workers.size()))});
  const Graph& graph = program->graph();
  for (const Port& input : graph.inputs()) {
    const Tensor& tensor = tensors_.emplace_back(inputs.at(input.name));
    const TensorType type = program_.type(input.value);
    ensure(tensor.type() == TensorType{type.dtype, type.stored_shape()}, "inputs are checked before they are bound");
  }
  for (const Port& output : graph.outputs()) {
    const bool has_own_memory = graph.storage(output.value) == output.value;
    tensors_.push_back(has_own_memory ? Tensor(program_.type(output.value)) : Tensor());
    poison_output(tensors_.back().bytes());
  }
  for (const Tensor& tensor : tensors_) ports_.push_back(tensor.bytes().data());
}

NamedTensors Execution::results() const {
  const Graph& graph = program_.program().graph();
  NamedTensors found;
  for (const Port& result : graph.results()) found[result.name] = tensors_[port_of(graph, result.value)];
  return found;
}

}  // namespace gkfuse
