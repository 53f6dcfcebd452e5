#include "fusion/launches.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "fusion/outline.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

/// A longer kernel has enough tasks of its own.
constexpr double kSmallNanoseconds = 20000;
/// How many kernels one launch may hold.
constexpr size_t kMaxPieces = 64;
/// How many launches a kernel tries before it opens one.
constexpr size_t kMaxTries = 4;

/// Whether two readers of an input belong to one piece. A shared learning rate does not make them.
bool ties_readers(const Graph& graph, ValueId input) { return graph.type(input).stored_count() != 1; }

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Partition& partition)
      : graph_(graph),
        owners_(graph.nodes().size()),
        made_in_(graph.value_count()),
        last_read_in_(graph.value_count()) {
    for (const Part& part : partition) {
      for (const NodeId id : part.fusion.nodes) ++owners_[id];
    }
  }

  /// A small kernel moves up to the earliest launch that it can join.
  void add(Part part) {
    const std::vector<ValueId> inputs = part.fusion.inputs();
    size_t turn = last_awaited(part, inputs);
    const Node& first = part.fusion.node_at(0);
    const bool is_free = !part.is_kernel() && (first.is(Op::kConstant) || first.is(Op::kReshape));
    if (!is_free) turn = is_small(part, inputs) ? join_launch(turn + 1, inputs) : new_turn();
    for (const ValueId input : inputs) last_read_in_[input] = std::max(last_read_in_[input], turn);
    for (const ValueId output : part.fusion.outputs) made_in_[output] = turn;
    (is_free ? turns_[turn].afterwards : turns_[turn].parts).push_back(std::move(part));
  }

  Partition finish() {
    Partition partition;
    for (Turn& turn : turns_) {
      if (!turn.parts.empty()) partition.push_back(joined(std::move(turn.parts)));
      for (Part& part : turn.afterwards) partition.push_back(std::move(part));
    }
    return partition;
  }

 private:
  struct Turn {
    std::vector<Part> parts;
    std::set<ValueId> tying_inputs;
    /// Views and constants, which cost nothing, stand as early as they can.
    std::vector<Part> afterwards;
  };

  size_t last_awaited(const Part& part, const std::vector<ValueId>& inputs) const {
    size_t turn = 0;
    for (const ValueId input : inputs) turn = std::max(turn, made_in_[input]);
    for (const NodeId id : part.fusion.nodes) {
      const Node& node = graph_.nodes()[id];
      for (const Update& update : node.updates()) turn = std::max(turn, last_read_in_[node.operands[update.operand]]);
    }
    return turn;
  }

  /// A node that is recomputed would tie its kernels into one piece. A marked one stays where it is.
  bool is_small(const Part& part, const std::vector<ValueId>& inputs) const {
    return part.is_kernel() && part.estimate.nanoseconds < kSmallNanoseconds &&
           std::ranges::all_of(inputs, [&](ValueId input) { return graph_.type(input).stored_count().is_static(); }) &&
           std::ranges::all_of(part.fusion.nodes,
                               [&](NodeId id) { return owners_[id] == 1 && graph_.nodes()[id].source.marks.empty(); });
  }

  size_t new_turn() {
    turns_.emplace_back();
    return turns_.size() - 1;
  }

  size_t join_launch(size_t earliest, const std::vector<ValueId>& inputs) {
    auto open = open_.lower_bound(earliest);
    for (size_t tries = 1; open != open_.end(); open = tries++ < kMaxTries ? std::next(open) : open_.end()) {
      if (std::ranges::none_of(inputs, [&](ValueId input) { return turns_[*open].tying_inputs.contains(input); }))
        break;
    }
    const size_t turn = open != open_.end() ? *open : *open_.insert(new_turn()).first;
    for (const ValueId input : inputs) {
      if (ties_readers(graph_, input)) turns_[turn].tying_inputs.insert(input);
    }
    if (turns_[turn].parts.size() + 1 == kMaxPieces) open_.erase(turn);
    return turn;
  }

  Part joined(std::vector<Part> parts) const {
    if (parts.size() == 1) return std::move(parts[0]);
    std::set<NodeId> nodes;
    std::set<ValueId> outputs;
    Part whole{{graph_, {}, {}}, {kIndependentPattern}};
    for (Part& part : parts) {
      nodes.insert(part.fusion.nodes.begin(), part.fusion.nodes.end());
      outputs.insert(part.fusion.outputs.begin(), part.fusion.outputs.end());
      whole.cuts.merge(part.cuts);
    }
    whole.fusion.nodes.assign(nodes.begin(), nodes.end());
    whole.fusion.outputs.assign(outputs.begin(), outputs.end());
    return whole;
  }

  const Graph& graph_;
  /// By node: how many parts hold it.
  std::vector<int> owners_;
  /// The first has no kernel: inputs are made in it.
  std::vector<Turn> turns_ = std::vector<Turn>(1);
  std::set<size_t> open_;
  /// By value.
  std::vector<size_t> made_in_;
  std::vector<size_t> last_read_in_;
};

/// By value: one that stands for all those of its piece.
std::vector<ValueId> find_pieces(const Fusion& whole) {
  const Graph& body = whole.graph;
  std::vector<bool> is_updated(body.value_count());
  for (const ValueId output : whole.outputs) is_updated[body.storage(output)] = true;
  std::vector<ValueId> leader(body.value_count());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](ValueId value) {
    while (leader[value] != value) value = leader[value] = leader[leader[value]];
    return value;
  };
  for (const NodeId id : whole.nodes) {
    const Node& node = body.nodes()[id];
    for (const ValueId operand : node.operands) {
      if (whole.place_of(operand) || is_updated[operand] || ties_readers(body, operand))
        leader[find(operand)] = find(node.result());
    }
  }
  for (ValueId value = 0; value < leader.size(); ++value) leader[value] = find(value);
  return leader;
}

}  // namespace

Partition share_launches(const Graph& graph, Partition partition) {
  Scheduler scheduler(graph, partition);
  for (Part& part : partition) scheduler.add(std::move(part));
  return scheduler.finish();
}

std::vector<Piece> pieces_of(const Kernel& kernel) {
  const Graph& body = kernel.body;
  if (kernel.pattern != kIndependentPattern) {
    std::vector<size_t> ports(body.inputs().size() + body.outputs().size());
    std::iota(ports.begin(), ports.end(), 0);
    return {{body, ports}};
  }
  const Fusion whole = Fusion::of_body(body);
  const std::vector<ValueId> leader = find_pieces(whole);
  std::map<ValueId, Fusion> fusions;
  for (const ValueId output : whole.outputs) {
    if (!whole.place_of(output)) throw Unsupported("a kernel must compute each of its outputs");
    fusions.try_emplace(leader[output], Fusion{body, {}, {}}).first->second.outputs.push_back(output);
  }
  for (const NodeId id : whole.nodes) {
    if (const auto fusion = fusions.find(leader[body.nodes()[id].result()]); fusion != fusions.end())
      fusion->second.nodes.push_back(id);
  }
  const auto place_in = [](const std::vector<Port>& ports, ValueId value) -> size_t {
    return std::ranges::find(ports, value, &Port::value) - ports.begin();
  };
  std::vector<Piece> pieces;
  for (const auto& [name, fusion] : fusions) {
    Piece& piece = pieces.emplace_back(Piece{extract_body(fusion), {}});
    for (const ValueId input : fusion.inputs()) piece.ports.push_back(place_in(body.inputs(), input));
    for (const ValueId output : fusion.outputs)
      piece.ports.push_back(body.inputs().size() + place_in(body.outputs(), output));
  }
  return pieces;
}

}  // namespace gkfuse
