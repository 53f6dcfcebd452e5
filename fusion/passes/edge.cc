#include "fusion/passes/edge.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/errors.h"

namespace gkfuse {

Edge::Edge(const Graph& graph) {
  std::vector<ValueId> latest(graph.value_count());
  for (ValueId value = 0; value < graph.value_count(); ++value) latest[graph.storage(value)] = value;
  std::unordered_map<ValueId, size_t> last_versions;
  for (const Port& input : graph.inputs()) {
    if (latest[input.value] != input.value) last_versions[latest[input.value]] = inputs.size();
    is_updated.push_back(latest[input.value] != input.value);
    inputs.push_back(graph.type(input.value));
  }
  for (const Port& output : graph.outputs()) {
    const auto input = last_versions.find(output.value);
    left_in.push_back(input != last_versions.end() ? std::optional(input->second) : std::nullopt);
    outputs.push_back(graph.type(output.value));
  }
}

void verify_edge(const Edge& source, const Graph& fused) {
  ensure(Edge(fused) == source, "fusion keeps the ports, the updates, and which outputs share an input's memory");
  std::unordered_set<ValueId> written;
  for (size_t i = 0; i < fused.outputs().size(); ++i) {
    if (source.left_in[i] || source.outputs[i].stored_count() == 0) continue;
    ValueId owner = fused.outputs()[i].value;
    while (const Node* view = fused.defined_by(owner, Op::kReshape)) owner = view->operands[0];
    const bool is_made =
        fused.storage(owner) == owner && fused.producer(owner) && fused.defined_by(owner, Op::kConstant) == nullptr;
    ensure(is_made && written.insert(owner).second, "each output has a kernel that writes it");
  }
}

}  // namespace gkfuse
