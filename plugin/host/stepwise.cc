#include "plugin/host/stepwise.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cpu/execution.h"
#include "ir/builder.h"
#include "runtime/ports.h"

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
  for (const Node& node : source_.nodes())
    steps_.push_back(node.is(Op::kConstant) ? nullptr : compile(graph_of(source_, node)));
}

void Stepwise::run(std::span<const HostTensor> ports, const Environment& environment) const {
  std::vector<Tensor> values(source_.value_count());
  const auto read = [&](ValueId value) {
    return source_.is_in_input(value) ? ports[port_of(source_, value)].read() : values[value];
  };
  for (size_t step = 0; step < steps_.size(); ++step) {
    const Node& node = source_.nodes()[step];
    if (node.is(Op::kConstant)) {
      values[node.result()] = node.attrs[attr::kValue];
      continue;
    }
    NamedTensors operands;
    for (const ValueId operand : node.operands) operands.emplace(operand_name(operands.size()), read(operand));
    Execution execution(steps_[step], operands, environment.workers, environment.flushes_subnormals);
    execution.watch(environment.watcher);
    execution.run();
    const NamedTensors results = execution.results();
    for (size_t i = 0; i < node.results.size(); ++i) {
      const ValueId result = node.results[i];
      values[result] = results.at(result_name(i));
      if (source_.is_in_input(result)) ports[port_of(source_, result)].write(std::exchange(values[result], {}));
    }
  }
  for (size_t i = 0; i < source_.outputs().size(); ++i)
    ports[source_.inputs().size() + i].write(read(source_.outputs()[i].value));
}

}  // namespace gkfuse
