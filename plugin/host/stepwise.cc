#include "plugin/host/stepwise.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/builder.h"
#include "plugin/execution.h"
#include "plugin/ports.h"

namespace gkfuse {
namespace {

std::string operand_name(size_t place) { return fmt::format("in{}", place); }
std::string result_name(size_t place) { return fmt::format("out{}", place); }

Graph graph_of(const Graph& source, const Node& node) {
  Builder builder(source.name);
  Values operands;
  for (const ValueId operand : node.operands)
    operands.push_back(builder.input(operand_name(operands.size()), source.type(operand)));
  const Values results = builder.copy(source, node, operands);
  for (size_t i = 0; i < results.size(); ++i) builder.output(result_name(i), results[i]);
  return builder.finish();
}

}  // namespace

Stepwise::Stepwise(Graph source, const Variants::Compile& compile) : source_(std::move(source)) {
  for (const Node& node : source_.nodes()) steps_.push_back(compile(graph_of(source_, node)));
}

void Stepwise::run(std::span<void* const> ports, Workers& workers, bool flushes_subnormals) const {
  const auto memory_of = [&](ValueId value) { return static_cast<std::byte*>(ports[port_of(source_, value)]); };
  const auto is_input = [&](ValueId value) { return !source_.producer(source_.storage(value)); };
  std::vector<Tensor> values(source_.value_count());
  for (size_t step = 0; step < steps_.size(); ++step) {
    const Node& node = source_.nodes()[step];
    NamedTensors operands;
    for (const ValueId operand : node.operands) {
      operands.emplace(operand_name(operands.size()),
                       is_input(operand) ? read_tensor(source_.type(operand), memory_of(operand)) : values[operand]);
    }
    Execution execution(steps_[step], operands, workers, flushes_subnormals);
    execution.run();
    const NamedTensors results = execution.results();
    for (size_t i = 0; i < node.results.size(); ++i) {
      const ValueId result = node.results[i];
      const Tensor& tensor = results.at(result_name(i));
      if (is_input(result)) {
        std::ranges::copy(tensor.bytes(), memory_of(result));
      } else {
        values[result] = tensor;
      }
    }
  }
  for (const Port& output : source_.outputs()) std::ranges::copy(values[output.value].bytes(), memory_of(output.value));
}

}  // namespace gkfuse
