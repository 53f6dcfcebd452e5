#include "schedule/ascend/vector_nest.h"

#include <algorithm>
#include <unordered_map>

#include "ir/errors.h"
#include "ir/reduction.h"
#include "schedule/ascend/arithmetic.h"
#include "schedule/ascend/math_functions.h"
#include "schedule/ascend/operand_notation.h"
#include "schedule/ascend/scalar_terms.h"
#include "schedule/ascend/sizing.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

/// A sum of more terms than this also carries what rounding has lost, so that its error does not grow with its length.
constexpr int64_t kLongSum = 16384;

/// The form in which a copy has runs that lie one after the other: the tile's own, or its transpose.
std::optional<Form> form_in_memory(const LoopSpace& space, const Index& index, Form tile) {
  const Form own = tile.within(index.axes());
  for (const Form form : {own, own.transposed()}) {
    const Extent run = form.columns == kNoAxis ? 1 : space.axes[form.columns];
    if ((form.columns == kNoAxis || index.strides[form.columns] == 1) &&
        (form.rows == kNoAxis || is_never_below_zero(index.strides[form.rows] - run))) {
      return form;
    }
  }
  return std::nullopt;
}

DType memory_type(DType dtype) { return dtype == DType::kBool ? DType::kUInt8 : dtype; }

/// Truths run as numbers.
Op combiner(const Term& reduction) {
  if (reduction.op == Op::kLogicalAnd) return Op::kMinimum;
  if (reduction.op == Op::kLogicalOr) return Op::kMaximum;
  return reduction.op;
}

struct Running {
  TileId total;
  std::optional<TileId> lost = {};
};

/// By reduction.
using RunningTiles = std::unordered_map<TermId, Running>;

/// Writes one step. All that it needs, but for the running results, it computes from its own loads.
class StepWriter {
 public:
  StepWriter(const LoopSpace& space, Form form, Nest& nest, const RunningTiles& running)
      : space_(space), form_(form), running_(running), emitter_(nest) {}

  void start(TermId id) {
    const Term& term = space_.terms[id];
    const Scalar identity = Scalar::of(held_type(term.dtype), identity_of(term.op, term.dtype).real());
    emitter_.fill(running_.at(id).total, identity);
    if (const std::optional<TileId> lost = running_.at(id).lost) emitter_.fill(*lost, identity);
  }

  void accumulate(TermId id) {
    const auto [total, lost] = running_.at(id);
    const Operand part = fold(space_.terms[id]);
    if (!lost) return emitter_.accumulate(combiner(space_.terms[id]), total, part);
    const Operand sum = emitter_.of_tile(total) + part;
    emitter_.accumulate(Op::kAdd, *lost, lost_in_sum(emitter_.of_tile(total), part, sum));
    emitter_.assign(total, sum);
  }

  void store(const Store& store) {
    const Form own = form_.within(store.index.axes());
    const Form stored = *form_in_memory(space_, store.index, form_);
    const DType dtype = memory_type(space_.terms[store.value].dtype);
    const auto from_vector_unit = [&] {
      const Operand tile = emitter_.spread(emitter_.as_number(value(store.value)), own);
      return emitter_.convert(stored != own ? emitter_.transpose(tile) : tile, dtype);
    };
    emitter_.store(is_scalar(store.value) ? evaluate(store.value, stored) : from_vector_unit(),
                   global_index(store.buffer, store.index), store.accumulates);
  }

  Step finish() { return emitter_.finish(); }

 private:
  bool is_scalar(TermId id) const { return needs_scalar_unit(space_.terms, space_.terms[id], form_); }

  Operand evaluate(TermId id, Form form) {
    require_scalar_code(space_.terms, id);
    for (const TermId step : scalar_steps(space_.terms, id)) {
      if (space_.terms[step].kind == Kind::kReduce && !is_scalar(step))
        throw Unsupported("the NPU's scalar unit cannot wait for its vector unit");
    }
    return emitter_.evaluate(id, memory_type(space_.terms[id].dtype), form);
  }

  GlobalIndex global_index(BufferId buffer, const Index& index, bool may_stray = false) const {
    for (const Index::Lookup& lookup : index.lookups) require_scalar_code(space_.terms, lookup.term);
    return {buffer, index, may_stray && !index.stays_below(space_.buffers[buffer].size, space_.axes)};
  }

  Operand result_of(const Running& running) {
    Operand total = emitter_.of_tile(running.total);
    if (!running.lost) return total;
    return select(less(magnitude(total), kInfinity), total + emitter_.of_tile(*running.lost), total);
  }

  Operand value(TermId id) {
    if (const auto known = values_.find(id); known != values_.end()) return known->second;
    const Operand computed = compute(id, space_.terms[id]);
    return values_[id] = computed;
  }

  Operand compute(TermId id, const Term& term) {
    if (is_scalar(id)) return emitter_.convert(evaluate(id, form_.within(term.axes)), held_type(term.dtype));
    if (term.kind == Kind::kConstant) return emitter_.constant(held_type(term.dtype), term.constant.real());
    if (term.kind == Kind::kLoad) return load(term);
    if (term.kind == Kind::kReduce) {
      if (running_.contains(id)) return result_of(running_.at(id));
      // A sum starts from +0, also if all its terms are -0.
      const Operand total = fold(term);
      return term.op == Op::kAdd ? emitter_.binary(Op::kAdd, total, emitter_.constant(total.dtype, 0)) : total;
    }
    std::vector<Operand> operands;
    operands.reserve(term.operands.size());
    for (const TermId operand : term.operands) operands.push_back(value(operand));
    return apply(term.kind == Kind::kChoose ? Op::kSelect : term.op, operands, space_.terms[term.operands.back()].dtype,
                 term.dtype);
  }

  Operand load(const Term& term) {
    const DType held = held_type(term.dtype);
    const Form stored = *form_in_memory(space_, term.index, form_);
    Operand tile =
        emitter_.load(memory_type(term.dtype), stored, global_index(term.buffer, term.index, term.may_stray));
    tile = emitter_.convert(tile, held);
    if (term.dtype == DType::kBool) tile = emitter_.binary(Op::kMinimum, tile, emitter_.constant(held, 1));
    return stored == form_.within(term.axes) ? tile : emitter_.transpose(tile);
  }

  Operand fold(const Term& term) {
    const Op op = combiner(term);
    if (op == Op::kMul && (form_.axes() & term.reduced) != 0)
      throw Unsupported("the NPU cannot multiply within a tile");
    // An extreme of halves is found before they are widened, in half the repeats.
    const Term& operand = space_.terms[term.operands[0]];
    const bool stays_half = op != Op::kAdd && operand.kind == Kind::kApply && operand.op == Op::kCast &&
                            operand.dtype == DType::kFloat32 &&
                            space_.terms[operand.operands[0]].dtype == DType::kFloat16;
    const Operand elements = emitter_.as_number(value(stays_half ? operand.operands[0] : term.operands[0]));
    const Operand total = emitter_.fold(op, emitter_.spread(elements, form_), form_.within(term.axes));
    return stays_half ? emitter_.convert(total, DType::kFloat32) : total;
  }

  const LoopSpace& space_;
  const Form form_;
  const RunningTiles& running_;
  Emitter emitter_;
  std::unordered_map<TermId, Operand> values_;
};

bool can_copy(const LoopSpace& space, Form form) {
  std::vector<bool> is_scalar(space.terms.size());
  std::vector<TermId> roots = values_of(space.stores);
  for (TermId id = 0; id < is_scalar.size(); ++id) {
    is_scalar[id] = needs_scalar_unit(space.terms, space.terms[id], form);
    // A sweep runs each reduction, also one that only scalar code reads.
    if (space.terms[id].kind == Kind::kReduce) roots.push_back(id);
  }
  const std::vector<bool> is_needed = space.needed_by(roots, is_scalar);
  for (TermId id = 0; id < is_scalar.size(); ++id) {
    const Term& term = space.terms[id];
    if (is_needed[id] && !is_scalar[id] && term.kind == Kind::kLoad && !form_in_memory(space, term.index, form))
      return false;
  }
  return std::ranges::all_of(space.stores,
                             [&](const Store& store) { return form_in_memory(space, store.index, form).has_value(); });
}

/// Tasks follow the memory order of the largest tensor, with the tile's own axes innermost.
std::vector<Axis> loop_order(const LoopSpace& space, Form form) {
  const Index* leader = &space.stores[0].index;
  for (const Term& term : space.terms) {
    if (term.kind == Kind::kLoad && space.points(term.axes) > space.points(leader->axes())) leader = &term.index;
  }
  std::vector<Axis> order(space.axes.size());
  for (Axis axis = 0; axis < std::ssize(order); ++axis) order[axis] = axis;
  std::ranges::stable_sort(order, {}, [&](Axis axis) {
    return std::tuple(axis == form.columns, axis == form.rows, -std::abs(leader->strides[axis].estimate()));
  });
  return order;
}

/// Each reduction, and each store that spans the swept axes, goes in the first sweep at which its operands are known.
/// Updates in place go in the last, after every read.
void add_sweeps(const LoopSpace& space, Form form, Nest& nest, RunningTiles& running) {
  const std::vector<size_t> depths = reduction_depths(space);
  std::vector<bool> is_read(space.buffers.size());
  size_t count = 0;
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind == Kind::kLoad) is_read[term.buffer] = true;
    if (term.kind != Kind::kReduce) continue;
    nest.swept = term.reduced;
    const Tile tile{held_type(term.dtype), form.within(term.axes), Role::kRunning};
    running[id] = {nest.add(tile)};
    const Extent length = space.count(term.reduced);
    if (term.op == Op::kAdd && is_float(term.dtype) && (!length.is_static() || length.value() > kLongSum))
      running[id].lost = nest.add(tile);
    count = std::max(count, depths[id]);
  }
  std::vector<Store> stores = space.stores;
  std::erase_if(stores, [&](const Store& store) { return store.index.axes() != space.all_axes(); });
  for (const Store& store : stores) count = std::max(count, depths[store.value] + 1);

  for (size_t sweep = 0; sweep < count; ++sweep) {
    StepWriter before(space, form, nest, running);
    StepWriter each(space, form, nest, running);
    for (TermId id = 0; id < space.terms.size(); ++id) {
      if (!running.contains(id) || depths[id] != sweep + 1) continue;
      before.start(id);
      each.accumulate(id);
    }
    for (const Store& store : stores) {
      if (sweep == (is_read[store.buffer] ? count - 1 : depths[store.value])) each.store(store);
    }
    nest.steps.insert(nest.steps.end(), {before.finish(), each.finish()});
  }
}

}  // namespace

std::variant<AxisSet, Reason> reduced_axes_of(const LoopSpace& space) {
  const AxisSet all = space.all_axes();
  const Store& first = space.stores[0];
  if (std::ranges::any_of(space.stores, &Store::accumulates)) {
    if (space.stores.size() > 1 || std::ranges::count(space.terms, Kind::kReduce, &Term::kind) > 0)
      return Reason::kScatterStandsAlone;
    return all & ~first.index.axes();
  }
  AxisSet reduced = 0;
  for (const Term& term : space.terms) {
    if (term.kind != Kind::kReduce) continue;
    if ((term.axes | term.reduced) != all || (reduced != 0 && term.reduced != reduced))
      return Reason::kDifferentReductions;
    reduced = term.reduced;
  }
  for (const Store& store : space.stores) {
    if (store.index.axes() != all && store.index.axes() != (all & ~reduced)) return Reason::kDifferentLoops;
  }
  return reduced;
}

std::optional<Nest> vector_nest(const LoopSpace& space, Form form, bool sweeps) {
  if (!can_copy(space, form)) return std::nullopt;
  Nest nest{.extents = space.axes, .buffers = space.buffers, .terms = space.terms, .order = loop_order(space, form)};
  const AxisSet reduced = std::get<AxisSet>(reduced_axes_of(space));
  const bool scatters = space.stores[0].accumulates;
  const bool reduces_in_scalar_code = std::ranges::any_of(space.terms, [&](const Term& term) {
    return term.kind == Kind::kReduce && needs_scalar_unit(space.terms, term, form);
  });
  RunningTiles running;
  if (scatters || reduces_in_scalar_code) {
    if ((form.axes() & reduced) != 0) return std::nullopt;
    nest.swept = reduced;
  } else if (sweeps) {
    add_sweeps(space, form, nest, running);
  }
  StepWriter last(space, form, nest, running);
  for (const Store& store : space.stores) {
    if (reduces_in_scalar_code && !needs_scalar_unit(space.terms, space.terms[store.value], form)) return std::nullopt;
    if (reduces_in_scalar_code && (store.index.axes() & reduced) != 0) return std::nullopt;
    if ((store.index.axes() & nest.swept) == 0) last.store(store);
  }
  // One core adds all the rows to its columns, in order, so that no sum depends on timing.
  if (scatters && reduced != 0) {
    nest.steps = {{}, last.finish(), {}};
  } else {
    nest.steps.push_back(last.finish());
  }
  return nest;
}

}  // namespace gkfuse::ascend
