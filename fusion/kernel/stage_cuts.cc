// A value is stored if it is an output, a product, or an operand of a product that had to wait for a sum. Its cone is
// all that makes it from memory. Stored values that are no products share a stage if the same number of products lies
// before them and their cones meet.
#include "fusion/kernel/stage_cuts.h"

#include <algorithm>
#include <set>

namespace gkfuse {
namespace {

/// By their places in the fusion.
using Nodes = std::set<size_t>;

class Cutter {
 public:
  explicit Cutter(const Fusion& fusion) : fusion_(fusion), facts_(fusion.nodes.size()) {
    for (const ValueId output : fusion.outputs) facts_[*fusion.place_of(output)].is_stored = true;
    for (size_t place = 0; place < facts_.size(); ++place) study(place);
  }

  std::vector<Fusion> cut() const {
    std::vector<Part> parts;
    for (size_t place = 0; place < facts_.size(); ++place) {
      if (!facts_[place].is_stored) continue;
      Part part{facts_[place].turn, {place}};
      add_cone(place, part);
      const auto meets = [&](const Part& other) {
        return !is_product(place) && other.turn == part.turn && meet(other, part);
      };
      for (auto other = parts.end(); (other = std::ranges::find_if(parts, meets)) != parts.end(); parts.erase(other)) {
        part.nodes.merge(other->nodes);
        part.stored.merge(other->stored);
      }
      parts.push_back(std::move(part));
    }
    std::ranges::stable_sort(parts, {}, &Part::turn);
    std::vector<Fusion> stages;
    for (const Part& part : parts) {
      Fusion& stage = stages.emplace_back(Fusion{fusion_.graph, {}, {}});
      for (const size_t place : part.nodes) stage.nodes.push_back(fusion_.nodes[place]);
      for (const size_t place : part.stored) stage.outputs.push_back(fusion_.node_at(place).result());
    }
    return stages;
  }

 private:
  struct Facts {
    std::vector<size_t> operands;
    /// Products take the odd turns.
    size_t turn = 0;
    bool follows_a_sum = false;
    bool is_stored = false;
  };

  struct Part {
    size_t turn;
    Nodes stored;
    Nodes nodes = {};
  };

  bool is_product(size_t place) const { return fusion_.node_at(place).is(Op::kContract); }

  void study(size_t place) {
    const Node& node = fusion_.node_at(place);
    Facts& facts = facts_[place];
    facts.follows_a_sum = is_product(place) || is_reduction(*node.op->basic);
    for (const ValueId value : node.operands) {
      const std::optional<size_t> operand = fusion_.place_of(value);
      if (!operand) continue;
      facts.operands.push_back(*operand);
      facts.turn = std::max(facts.turn, facts_[*operand].turn + (is_product(*operand) ? 1 : 0));
      facts.follows_a_sum = facts.follows_a_sum || facts_[*operand].follows_a_sum;
      if (is_product(place) && facts_[*operand].follows_a_sum) facts_[before_moves(*operand)].is_stored = true;
    }
    // A number for each row, such as a softmax's sum, is not worked out again after the next product.
    for (const size_t operand : facts.operands) {
      const Shape& shape = fusion_.graph.type(fusion_.node_at(operand).result()).shape;
      if (facts_[operand].follows_a_sum && facts_[operand].turn + 1 < facts.turn && !shape.empty() && shape.back() == 1)
        facts_[operand].is_stored = true;
    }
    if (!is_product(place)) return;
    ++facts.turn;
    facts.is_stored = true;
  }

  /// A product reads its operands in any order, so they are stored as they were computed.
  size_t before_moves(size_t place) const {
    const Node& node = fusion_.node_at(place);
    const bool only_moves = node.is(Op::kReshape) || node.is(Op::kTranspose) || node.is(Op::kBroadcastTo);
    return only_moves && !facts_[place].is_stored ? before_moves(facts_[place].operands[0]) : place;
  }

  void add_cone(size_t place, Part& part) const {
    if (!part.nodes.insert(place).second) return;
    for (const size_t operand : facts_[place].operands) {
      if (!facts_[operand].is_stored || facts_[operand].turn == part.turn) add_cone(operand, part);
    }
  }

  bool meet(const Part& a, const Part& b) const {
    return std::ranges::any_of(a.nodes, [&](size_t place) {
      return (facts_[place].follows_a_sum || facts_[place].is_stored) && b.nodes.contains(place);
    });
  }

  const Fusion& fusion_;
  std::vector<Facts> facts_;
};

}  // namespace

std::variant<std::vector<Fusion>, Reason> cut_at_products(const Fusion& fusion) {
  bool has_product = false;
  for (const NodeId id : fusion.nodes) {
    const Node& node = fusion.graph.nodes()[id];
    if (node.is(Op::kAssign)) return Reason::kOverwrite;
    if (node.is(Op::kSegmentSum)) return Reason::kScatterStandsAlone;
    has_product = has_product || node.is(Op::kContract);
  }
  if (!has_product) return Reason::kDifferentLoops;
  std::vector<Fusion> stages = Cutter(fusion).cut();
  if (stages.size() == 1) return Reason::kMatmulStandsAlone;
  return stages;
}

}  // namespace gkfuse
