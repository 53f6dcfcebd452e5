#include "backends/ascend/lower.h"

#include <fmt/ostream.h>
#include <algorithm>

#include "ir/errors.h"
#include "schedule/ascend/loops.h"

namespace gkfuse::ascend {
namespace {

class Lowering {
 public:
  explicit Lowering(const Nest& nest) : nest_(nest) {}

  void append(const Stmt& statement, Statements& body) {
    if (const auto* block = statement.as<hl::Block>()) {
      append(block->first, body);
      return append(block->rest, body);
    }
    if (const auto* loop = statement.as<hl::For>()) return append_loop(*loop, body);
    const std::vector<Expr>& arguments = statement.as<hl::Evaluate>()->value.as<hl::Call>()->args;
    const Step& step = nest_.step(formula_of(arguments[0]).number);
    Window window;
    for (size_t i = 1; i < arguments.size(); ++i) {
      (i % 2 == 1 ? window.starts : window.counts).push_back(formula_of(hl::substitute_in_all_lets(arguments[i])));
    }
    // The sums in L0C are handed over between the windows of their last product and of their store.
    const auto store = nest_.is_cube ? std::ranges::find(step, Opcode::kStore, &Instruction::opcode) : step.end();
    for (Statements part : {Statements(step.begin(), store), Statements(store, step.end())}) {
      if (!part.empty()) body.emplace_back(Window{window.starts, window.counts, std::move(part)});
    }
  }

 private:
  void append_loop(const hl::For& halide, Statements& body) {
    if (hl::is_const_one(halide.extent) && !counters_.empty())
      return append(hl::substitute(halide.name, 0, halide.body), body);
    Loop loop{formula_of(hl::substitute_in_all_lets(halide.extent)), {}};
    counters_.push_back(halide.name);
    append(halide.body, loop.body);
    counters_.pop_back();
    body.emplace_back(std::move(loop));
  }

  template <typename Node>
  std::optional<Formula> binary(const Expr& value, Formula::Kind kind) const {
    const Node* node = value.as<Node>();
    if (node == nullptr) return std::nullopt;
    return Formula{kind, 0, {formula_of(node->a), formula_of(node->b)}};
  }

  Formula formula_of(const Expr& value) const {
    using enum Formula::Kind;
    if (const std::optional<int64_t> number = hl::as_const_int(value)) return {kNumber, *number};
    if (const auto* variable = value.as<hl::Variable>()) {
      for (const Axis axis : nest_.order) {
        if (variable->name == extent_name(axis)) return {kExtent, axis};
        if (variable->name == tile_name(axis)) return {kTile, axis};
      }
      const auto depth = std::ranges::find(counters_, variable->name) - counters_.begin();
      ensure(depth < std::ssize(counters_), "a tile's bounds depend only on the loops around it");
      return {kCounter, depth};
    }
    for (const std::optional<Formula>& formula :
         {binary<hl::Add>(value, kAdd), binary<hl::Sub>(value, kSub), binary<hl::Mul>(value, kMul),
          binary<hl::Div>(value, kDiv), binary<hl::Mod>(value, kMod), binary<hl::Min>(value, kMin),
          binary<hl::Max>(value, kMax)}) {
      if (formula) return *formula;
    }
    throw std::logic_error(
        fmt::format("Halide gave a tile the bound {}, which is not plain arithmetic", fmt::streamed(value)));
  }

  const Nest& nest_;
  std::vector<std::string> counters_;
};

}  // namespace

Routine lower(Nest nest) {
  Routine routine{std::move(nest), {}};
  Lowering(routine.nest).append(scheduled_loops(routine.nest), routine.body);
  return routine;
}

}  // namespace gkfuse::ascend
