#include "schedule/ascend/vector_nest.h"

#include <algorithm>
#include <unordered_map>

#include "ir/errors.h"
#include "ir/reduction.h"
#include "schedule/ascend/arithmetic.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

/// The form in which a copy has runs that lie one after the other: the tile's own, or its transpose.
std::optional<Form> form_in_memory(const LoopSpace& space, const Index& index, Form tile) {
  const Form own = tile.within(index.axes());
  const auto stride = [&](Axis axis) { return index.strides[axis].value(); };
  for (const Form form : {own, own.transposed()}) {
    const int64_t run = form.columns == kNoAxis ? 1 : space.axes[form.columns].value();
    if ((form.columns == kNoAxis || stride(form.columns) == 1) && (form.rows == kNoAxis || stride(form.rows) >= run)) {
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
  if (reduction.op == Op::kMul) throw Unsupported("the NPU has no instructions for ReduceProd");
  if (reduction.op == Op::kAdd && byte_size(reduction.dtype) == 1) throw Unsupported("the NPU cannot sum bytes");
  return reduction.op;
}

/// By reduction.
using RunningTiles = std::unordered_map<TermId, TileId>;

/// Writes one step. All that it needs, but for the running results, it computes from its own loads.
class StepWriter {
 public:
  StepWriter(const LoopSpace& space, Form form, Nest& nest, const RunningTiles& running)
      : space_(space), form_(form), running_(running), emitter_(nest) {}

  void start(TermId id) {
    const Term& term = space_.terms[id];
    emitter_.fill(running_.at(id), Scalar::of(held_type(term.dtype), identity_of(term.op, term.dtype).real()));
  }

  void accumulate(TermId id) {
    emitter_.accumulate(combiner(space_.terms[id]), running_.at(id), fold(space_.terms[id]));
  }

  void store(const Store& store) {
    const Form own = form_.within(store.index.axes());
    Operand tile = emitter_.spread(emitter_.as_number(value(store.value)), own);
    if (form_in_memory(space_, store.index, form_) != own) tile = emitter_.transpose(tile);
    emitter_.store(emitter_.convert(tile, memory_type(space_.terms[store.value].dtype)),
                   global_index(store.buffer, store.index));
  }

  Step finish() { return emitter_.finish(); }

 private:
  static GlobalIndex global_index(BufferId buffer, const Index& index) {
    return {buffer, index.offset.value(), static_shape(index.strides)};
  }

  Operand value(TermId id) {
    if (const auto known = values_.find(id); known != values_.end()) return known->second;
    const Operand computed = compute(id, space_.terms[id]);
    return values_[id] = computed;
  }

  Operand compute(TermId id, const Term& term) {
    if (term.kind == Kind::kConstant) return emitter_.constant(held_type(term.dtype), term.constant.real());
    if (term.kind == Kind::kLoad) return load(term);
    if (term.kind == Kind::kReduce) {
      if (running_.contains(id)) return emitter_.of_tile(running_.at(id));
      // A sum starts from +0, also if all its terms are -0.
      const Operand total = fold(term);
      return term.op == Op::kAdd ? emitter_.binary(Op::kAdd, total, emitter_.constant(total.dtype, 0)) : total;
    }
    if (term.kind != Kind::kApply) throw Unsupported("the NPU's kernels cannot compute with positions");
    std::vector<Operand> operands;
    operands.reserve(term.operands.size());
    for (const TermId operand : term.operands) operands.push_back(value(operand));
    return apply(term.op, operands, space_.terms[term.operands.back()].dtype, term.dtype);
  }

  Operand load(const Term& term) {
    const DType held = held_type(term.dtype);
    const Form stored = *form_in_memory(space_, term.index, form_);
    Operand tile = emitter_.load(memory_type(term.dtype), stored, global_index(term.buffer, term.index));
    tile = emitter_.convert(tile, held);
    if (term.dtype == DType::kBool) tile = emitter_.binary(Op::kMinimum, tile, emitter_.constant(held, 1));
    return stored == form_.within(term.axes) ? tile : emitter_.transpose(tile);
  }

  Operand fold(const Term& term) {
    const Op op = combiner(term);
    return emitter_.fold(op, emitter_.spread(emitter_.as_number(value(term.operands[0])), form_),
                         form_.within(term.axes));
  }

  const LoopSpace& space_;
  const Form form_;
  const RunningTiles& running_;
  Emitter emitter_;
  std::unordered_map<TermId, Operand> values_;
};

bool can_copy(const LoopSpace& space, Form form) {
  return std::ranges::all_of(
             space.stores, [&](const Store& store) { return form_in_memory(space, store.index, form).has_value(); }) &&
         std::ranges::all_of(space.terms, [&](const Term& term) {
           return term.kind != Kind::kLoad || form_in_memory(space, term.index, form);
         });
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
    return std::tuple(axis == form.columns, axis == form.rows, -std::abs(leader->strides[axis].value()));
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
    running[id] = nest.add({held_type(term.dtype), form.within(term.axes), Role::kRunning});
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
  Nest nest{.extents = static_shape(space.axes), .buffers = space.buffers, .order = loop_order(space, form)};
  RunningTiles running;
  if (sweeps) add_sweeps(space, form, nest, running);
  StepWriter last(space, form, nest, running);
  for (const Store& store : space.stores) {
    if ((store.index.axes() & nest.swept) == 0) last.store(store);
  }
  nest.steps.push_back(last.finish());
  return nest;
}

}  // namespace gkfuse::ascend
