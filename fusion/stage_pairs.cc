#include "fusion/stage_pairs.h"

#include <algorithm>
#include <set>

namespace gkfuse {
namespace {

/// A tensor with more readers is a mask or a weight that many layers share.
constexpr size_t kMaxReaders = 8;

int64_t size_of(const Graph& graph, ValueId value) { return graph.type(value).stored_count().estimate(); }

enum class Products : uint8_t { kNone, kBatched, kWithWeight };

Products products_among(const Graph& graph, const std::vector<NodeId>& nodes) {
  const auto is_batch = [&](ValueId operand) {
    const Shape& shape = graph.type(operand).shape;
    return element_count({shape.begin(), shape.end() - 2}) != 1;
  };
  Products found = Products::kNone;
  for (const NodeId id : nodes) {
    const Node& node = graph.nodes()[id];
    if (!node.is(Op::kContract)) continue;
    if (!std::ranges::all_of(node.operands, is_batch)) return Products::kWithWeight;
    found = Products::kBatched;
  }
  return found;
}

/// Attention with one head has no batch to tell it from a dense layer. It is a product and a softmax whose result only
/// another product reads, and this gives that reader.
std::vector<ClusterId> values_of_one_head(const Graph& graph, const ClusterGraph& clusters, ClusterId group) {
  const std::vector<NodeId>& members = clusters.members(group);
  const auto count = [&](const std::vector<NodeId>& nodes, Op op) {
    return std::ranges::count_if(nodes, [&](NodeId id) { return graph.nodes()[id].is(op); });
  };
  std::set<ClusterId> readers;
  for (const NodeId id : members) {
    for (const NodeId reader : clusters.users(graph.nodes()[id].result())) readers.insert(clusters.cluster_of(reader));
  }
  readers.erase(group);
  const bool is_attention = count(members, Op::kContract) == 1 && count(members, Op::kExp) == 1 &&
                            readers.size() == 1 && count(clusters.members(*readers.begin()), Op::kContract) == 1;
  return is_attention ? std::vector{*readers.begin()} : std::vector<ClusterId>{};
}

}  // namespace

bool normalises_rows(const Graph& graph, const std::vector<NodeId>& nodes) {
  std::set<ValueId> reduced;
  for (const NodeId id : nodes) {
    const Node& node = graph.nodes()[id];
    for (const ValueId operand : node.operands) {
      if (!reduced.contains(operand)) continue;
      if (size_of(graph, node.result()) > size_of(graph, operand)) return true;
      reduced.insert(node.result());
    }
    if (node.op->basic && is_reduction(*node.op->basic)) reduced.insert(node.result());
  }
  return false;
}

std::vector<ClusterId> stage_partners(const Graph& graph, const ClusterGraph& clusters, ClusterId group) {
  const std::vector<NodeId>& members = clusters.members(group);
  const Products own = products_among(graph, members);
  if (own == Products::kWithWeight) return values_of_one_head(graph, clusters, group);
  std::vector<ClusterId> partners;
  const auto propose = [&](NodeId node, bool is_producer) {
    const ClusterId other = clusters.cluster_of(node);
    if (other == group || std::ranges::count(partners, other) != 0) return;
    const Products products = products_among(graph, clusters.members(other));
    const bool is_earlier_norm =
        is_producer && own == Products::kBatched && normalises_rows(graph, clusters.members(other));
    const bool may_have_weight = is_producer && own == Products::kNone;
    if (products == Products::kBatched || (products == Products::kNone && is_earlier_norm) ||
        (products == Products::kWithWeight && may_have_weight))
      partners.push_back(other);
  };
  const auto propose_readers = [&](ValueId value) {
    if (clusters.users(value).size() > kMaxReaders || graph.scalar(value)) return;
    for (const NodeId reader : clusters.users(value)) propose(reader, /*is_producer=*/false);
  };
  for (const NodeId id : members) {
    for (const ValueId operand : graph.nodes()[id].operands) {
      if (const std::optional<NodeId> producer = graph.producer(operand)) propose(*producer, /*is_producer=*/true);
    }
  }
  for (const NodeId id : members) propose_readers(graph.nodes()[id].result());
  for (const NodeId id : members) std::ranges::for_each(graph.nodes()[id].operands, propose_readers);
  return partners;
}

}  // namespace gkfuse
