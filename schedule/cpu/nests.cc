// The first nest does all that spans the loop space or its rows. What is left, the merging of partial results and the
// outputs with fewer axes, gets a small nest for each set of axes.
#include "schedule/cpu/nests.h"

#include <algorithm>
#include <map>

#include "schedule/cpu/scatter.h"
#include "schedule/cpu/sweeps.h"

namespace gkfuse {
namespace {

using Kind = Term::Kind;

BufferId add_workspace(LoopSpace& space, DType dtype, const Extent& size) {
  space.buffers.push_back({dtype, size});
  return space.buffers.size() - 1;
}

LoopNest finishing_nest(LoopSpace space, const Problem& whole) {
  const Machine& machine = whole.machine;
  const std::optional<StageSetting> stage = whole.stage ? std::optional(StageSetting{}) : std::nullopt;
  merge_axes(space);
  Schedule schedule = std::get<Schedule>(choose_schedule({space, machine, /*must_finish=*/true, stage}));
  return {std::move(space), machine, std::move(schedule)};
}

std::vector<Partial> add_partials(LoopSpace& space, const Schedule& schedule) {
  std::vector<Partial> partials;
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind != Kind::kReduce || schedule.finishes_in_row(term)) continue;
    Partial partial{.reduction = id, .index = Index::zero(space.axes.size()), .stride = 1};
    for (auto axis = schedule.tiling.order.rbegin(); axis != schedule.tiling.order.rend(); ++axis) {
      if (has_axis(term.axes, *axis))
        partial.index.strides[*axis] = std::exchange(partial.stride, partial.stride * space.axes[*axis]);
    }
    const Extent size = partial.stride * schedule.block_count(space, term.reduced);
    for (const TermId operand : term.operands)
      partial.buffers.push_back(add_workspace(space, space.terms[operand].dtype, size));
    partials.push_back(std::move(partial));
  }
  return partials;
}

/// The loop space of `stores` alone, in which each reduction runs over its partial results, along a new last axis.
LoopSpace remainder(const LoopNest& first, std::vector<Store> stores, const std::vector<bool>& needed) {
  LoopSpace rest{.axes = first.space.axes, .buffers = first.space.buffers};
  const size_t blocks = rest.axes.size();
  rest.axes.emplace_back(1);
  std::vector<TermId> mapped(needed.size());
  for (TermId id = 0; id < needed.size(); ++id) {
    if (!needed[id]) continue;
    Term term = first.space.terms[id];
    if (term.kind == Kind::kLoad || term.kind == Kind::kIndex) term.index.strides.emplace_back(0);
    for (Index::Lookup& lookup : term.index.lookups) lookup.term = mapped[lookup.term];
    for (TermId& operand : term.operands) operand = mapped[operand];
    if (term.kind == Kind::kReduce) {
      const Partial& partial = *std::ranges::find(first.partials, id, &Partial::reduction);
      rest.axes[blocks] = first.schedule.block_count(first.space, term.reduced);
      term = {
          .kind = Kind::kReduce, .dtype = term.dtype, .op = term.op, .axes = term.axes, .reduced = axis_bit(blocks)};
      for (const BufferId buffer : partial.buffers) {
        Term load{.kind = Kind::kLoad, .dtype = rest.buffers[buffer].dtype, .buffer = buffer, .index = partial.index};
        load.index.strides.emplace_back(partial.stride);
        term.operands.push_back(rest.add(load));
      }
    }
    mapped[id] = rest.add(std::move(term));
  }
  const bool merges = std::ranges::count(rest.terms, Kind::kReduce, &Term::kind) > 0;
  const AxisSet used = stores[0].index.axes() | (merges ? axis_bit(blocks) : 0);
  for (Store& store : stores) {
    store.index.strides.emplace_back(0);
    store.value = mapped[store.value];
  }
  rest.stores = std::move(stores);
  for (size_t axis = rest.axes.size(); axis-- > 0;) {
    if (!has_axis(used, axis)) remove_axis(rest, axis);
  }
  return rest;
}

/// An update in place is safe if its own nest reads only the element that it replaces, and no later nest reads any.
bool overwrites_too_early(const LoopSpace& space, const std::vector<std::vector<Store>>& stores,
                          const std::vector<std::vector<bool>>& needed) {
  for (size_t writer = 0; writer < stores.size(); ++writer) {
    for (const Store& store : stores[writer]) {
      for (size_t reader = writer; reader < needed.size(); ++reader) {
        if (reads_replaced(space, needed[reader], store, reader == writer)) return true;
      }
    }
  }
  return false;
}

/// For each term, whether it depends on one for which `marked` holds.
std::vector<bool> depending_on(const LoopSpace& space, std::vector<bool> marked) {
  for (size_t id = 0; id < marked.size(); ++id) {
    for (const TermId operand : space.terms[id].operands) marked[id] = marked[id] || marked[operand];
  }
  return marked;
}

std::variant<std::vector<LoopNest>, Reason> split(LoopNest first, const Problem& problem) {
  LoopSpace& space = first.space;
  const Schedule& schedule = first.schedule;
  first.partials = add_partials(space, schedule);
  std::vector<bool> is_partial(space.terms.size());
  for (const Partial& partial : first.partials) is_partial[partial.reduction] = true;
  const std::vector<bool> must_wait = depending_on(space, is_partial);

  std::vector<std::vector<Store>> stores(1);
  std::map<AxisSet, size_t> nest_of;
  for (const Store& store : space.stores) {
    const AxisSet axes = store.index.axes();
    const bool has_a_loop =
        axes == space.all_axes() || (axes == (space.all_axes() & ~schedule.swept) && schedule.has_whole_rows);
    const size_t nest = has_a_loop && !must_wait[store.value] ? 0 : nest_of.emplace(axes, stores.size()).first->second;
    stores.resize(std::max(stores.size(), nest + 1));
    stores[nest].push_back(store);
  }

  std::vector<TermId> first_roots = values_of(stores[0]);
  for (const Partial& partial : first.partials) first_roots.push_back(partial.reduction);
  std::vector<std::vector<bool>> needed = {space.needed_by(first_roots)};
  for (size_t nest = 1; nest < stores.size(); ++nest) {
    needed.push_back(space.needed_by(values_of(stores[nest]), is_partial));
    for (TermId id = 0; id < space.terms.size(); ++id) {
      if (needed[nest][id] && space.terms[id].kind == Kind::kReduce && !is_partial[id]) return Reason::kDifferentLoops;
    }
  }
  if (overwrites_too_early(space, stores, needed)) return Reason::kOverwrite;
  std::vector<LoopNest> nests(1);
  for (size_t nest = 1; nest < stores.size(); ++nest)
    nests.push_back(finishing_nest(remainder(first, stores[nest], needed[nest]), problem));
  space.stores = std::move(stores[0]);
  first.computes = std::move(needed[0]);
  nests[0] = std::move(first);
  return nests;
}

}  // namespace

std::variant<std::vector<LoopNest>, Reason> plan_nests(const Problem& problem) {
  const bool scatters = is_scatter(problem.space);
  LoopNest first{scatters ? with_axis_of_rows(problem.space) : problem.space, problem.machine};
  std::variant<Schedule, Reason> choice =
      choose_schedule({first.space, problem.machine, problem.must_finish, problem.stage});
  if (const Reason* reason = std::get_if<Reason>(&choice)) return *reason;
  first.schedule = std::get<Schedule>(std::move(choice));
  auto plan = scatters ? std::vector{std::move(first)} : split(std::move(first), problem);
  if (auto* nests = std::get_if<std::vector<LoopNest>>(&plan)) {
    for (LoopNest& nest : *nests) nest.sweeps = plan_sweeps(nest);
  }
  return plan;
}

}  // namespace gkfuse
