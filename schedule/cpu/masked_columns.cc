#include "schedule/cpu/masked_columns.h"

#include <algorithm>

#include "fusion/kernel/subspace.h"

namespace gkfuse {
namespace {

using Kind = Term::Kind;

/// Past the last column, so that the flags of a whole panel can be read at once.
constexpr int64_t kSpareFlags = 64;

/// Whether the term can be computed before any stage has run.
bool is_known_early(const std::vector<LoopSpace>& stages, const LoopSpace& space, TermId root) {
  const auto is_written = [&](BufferId buffer) {
    return std::ranges::any_of(
        stages, [&](const LoopSpace& stage) { return std::ranges::count(stage.stores, buffer, &Store::buffer) != 0; });
  };
  const std::vector<bool> needed = space.needed_by({root});
  for (TermId id = 0; id < needed.size(); ++id) {
    const Term& term = space.terms[id];
    if (needed[id] && (term.reduced != 0 || (term.kind == Kind::kLoad && is_written(term.buffer)))) return false;
  }
  return true;
}

struct Gate {
  TermId select;
  /// Which of its operands reads the sums.
  size_t side;
};

/// Whether a point of `root` depends on other points of `load`, as a softmax's does.
bool mixes_points(const LoopSpace& space, TermId root, TermId load) {
  const std::vector<bool> needed = space.needed_by({root});
  for (TermId id = load; id < needed.size(); ++id) {
    if (needed[id] && space.terms[id].reduced != 0 && space.needed_by({id})[load]) return true;
  }
  return false;
}

std::optional<Gate> find_gate(const std::vector<LoopSpace>& stages, const LoopSpace& space, TermId load) {
  std::vector<TermId> results;
  results.reserve(space.stores.size());
  for (const Store& store : space.stores) results.push_back(store.value);
  for (TermId id = load; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind != Kind::kApply || term.op != Op::kSelect) continue;
    std::vector<bool> stop(space.terms.size());
    stop[id] = true;
    const auto reads_sums = [&](size_t operand) -> bool { return space.needed_by({term.operands[operand]})[load]; };
    if (space.needed_by(results, stop)[load] || reads_sums(1) == reads_sums(2)) continue;
    if (mixes_points(space, id, load)) continue;
    if (is_known_early(stages, space, term.operands[0])) return Gate{id, reads_sums(1) ? size_t{1} : size_t{2}};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Mask> find_mask(const std::vector<LoopSpace>& stages, size_t product, std::vector<Buffer>& buffers) {
  const LoopSpace& maker = stages[product];
  const BufferId sums = maker.stores[0].buffer;
  const auto multiplies = [&](const Term& term) { return is_matmul(maker, term); };
  if (maker.axes.size() != 3 || !buffers[sums].is_local || std::ranges::none_of(maker.terms, multiplies))
    return std::nullopt;

  // Once a stage has put its own result in their place, later ones no longer read the sums.
  std::vector<std::pair<size_t, TermId>> loads;
  for (size_t stage = product + 1; stage < stages.size(); ++stage) {
    for (TermId id = 0; id < stages[stage].terms.size(); ++id) {
      if (const Term& term = stages[stage].terms[id]; term.kind == Kind::kLoad && term.buffer == sums)
        loads.emplace_back(stage, id);
    }
    if (stages[stage].stores[0].buffer == sums) break;
  }
  if (loads.size() != 1) return std::nullopt;
  LoopSpace space = stages[loads[0].first];
  const Index read = space.terms[loads[0].second].index;
  constexpr AxisSet kColumns = axis_bit(0);
  if (space.axes.size() != 2 || read.strides[0] != 1 || read.offset != 0) return std::nullopt;
  if (space.axes[0] * maker.axes.back() != maker.count(maker.stores[0].index.axes())) return std::nullopt;
  const std::optional<Gate> gate = find_gate(stages, space, loads[0].second);
  if (!gate) return std::nullopt;
  const std::vector<TermId> operands = space.terms[gate->select].operands;
  TermId wanted = operands[0];
  if ((space.terms[wanted].axes & kColumns) == 0) return std::nullopt;

  if (gate->side == 2)
    wanted = space.add({.kind = Kind::kApply, .dtype = DType::kBool, .op = Op::kLogicalNot, .operands = {wanted}});
  if (const AxisSet rows = space.terms[wanted].axes & ~kColumns; rows != 0) {
    wanted = space.add({.kind = Kind::kReduce,
                        .dtype = DType::kBool,
                        .op = Op::kLogicalOr,
                        .operands = {wanted},
                        .axes = kColumns,
                        .reduced = rows});
  }
  const auto flags = static_cast<BufferId>(buffers.size());
  space.stores = {{flags, {0, {1, 0}, {}}, wanted}};
  buffers.push_back({DType::kBool, space.axes[0] + kSpareFlags});
  space.buffers = buffers;
  Mask mask{tidied(space), loads[0].first};
  if (const TermId other = operands[3 - gate->side]; space.terms[other].kind == Kind::kConstant)
    mask.columns = {flags, gate->select, other};
  return mask;
}

}  // namespace gkfuse
