#include "schedule/ascend/plan.h"

#include <algorithm>

#include "fusion/kernel/subspace.h"
#include "ir/errors.h"
#include "schedule/ascend/boxes.h"
#include "schedule/ascend/cost.h"
#include "schedule/ascend/product.h"
#include "schedule/ascend/tiling.h"
#include "schedule/ascend/vector_nest.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

void require_plain_copies(const LoopSpace& space) {
  if (!space.count(space.all_axes()).is_static()) throw Unsupported("the NPU's kernels need static shapes");
  if (std::ranges::any_of(space.stores, &Store::accumulates))
    throw Unsupported("the NPU's kernels cannot scatter by index");
  for (const Term& term : space.terms) {
    if (!term.index.lookups.empty()) throw Unsupported("the NPU's kernels cannot gather by index");
    if (term.kind == Kind::kScan) throw Unsupported("the NPU's kernels cannot scan");
  }
}

/// The reduced axis that divides into the most equal parts, at most one for each core, and how many those are.
std::pair<size_t, int64_t> best_division(const LoopSpace& space, AxisSet reduced) {
  std::pair<size_t, int64_t> best = {0, 1};
  for (size_t axis = 0; axis < space.axes.size(); ++axis) {
    const int64_t extent = space.axes[axis].value();
    for (int64_t parts = std::min(kVectorCores, extent / 2); has_axis(reduced, axis) && parts > best.second; --parts) {
      if (extent % parts == 0) best = {axis, parts};
    }
  }
  return best;
}

/// A launch that reduces each part of an axis by itself, and one that merges the parts. Nothing in the first may wait
/// for a reduction.
std::array<LoopSpace, 2> split_reductions(LoopSpace space, AxisSet reduced, size_t axis, int64_t parts) {
  const size_t part = space.axes.size();
  split_axis(space, axis, space.axes[axis].value() / parts);

  LoopSpace first = space;
  LoopSpace second = space;
  std::erase_if(first.stores, [&](const Store& store) { return (store.index.axes() & reduced) == 0; });
  std::erase_if(second.stores, [&](const Store& store) { return (store.index.axes() & reduced) != 0; });
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind != Kind::kReduce) continue;
    std::vector<size_t> order = by_stride(term.axes, second.stores[0].index);
    order.insert(order.begin(), part);
    const Term partial = add_workspace(first, term.dtype, order);
    first.terms[id].axes |= axis_bit(part);
    first.terms[id].reduced &= ~axis_bit(part);
    first.stores.push_back({partial.buffer, partial.index, id});
    const TermId loaded = second.add(partial);
    second.terms[id].operands = {loaded};
    second.terms[id].reduced = axis_bit(part);
  }
  second.buffers = first.buffers;
  return {tidied(first), tidied(second)};
}

bool awaits_a_reduction(const LoopSpace& space, AxisSet reduced) {
  const std::vector<size_t> depths = reduction_depths(space);
  return std::ranges::any_of(space.stores, [&](const Store& store) {
    return depths[store.value] > ((store.index.axes() & reduced) != 0 ? 0 : 1);
  });
}

Nest nest_of(const LoopSpace& space) { return best_vector_nest(space, std::get<AxisSet>(reduced_axes_of(space))); }

void add_box(Plan& plan, LoopSpace box) {
  box.buffers = plan.buffers;
  const AxisSet reduced = std::get<AxisSet>(reduced_axes_of(box));
  const double alone = estimated_cycles(plan.nests.emplace_back(nest_of(box)));
  const auto [axis, parts] = best_division(box, reduced);
  if (parts == 1 || alone < 2 * kLaunchCycles || awaits_a_reduction(box, reduced)) return;
  const std::array<LoopSpace, 2> halves = split_reductions(std::move(box), reduced, axis, parts);
  Nest first = nest_of(halves[0]);
  Nest second = nest_of(halves[1]);
  if (estimated_cycles(first) + estimated_cycles(second) >= alone) return;
  plan.buffers = first.buffers;
  plan.nests.back() = std::move(first);
  plan.nests.push_back(std::move(second));
}

/// False if it takes too many launches.
bool add_vector_work(Plan& plan, const LoopSpace& space) {
  const std::vector<LoopSpace> boxes = boxes_of(space);
  for (const LoopSpace& box : boxes) add_box(plan, box);
  return !boxes.empty();
}

std::variant<Plan, Reason> plan_product(const LoopSpace& space, TermId id) {
  const Term& product = space.terms[id];
  const auto has_its_axes = [&](const Store& store) { return store.index.axes() == product.axes; };
  if (std::ranges::count(space.terms, Kind::kReduce, &Term::kind) > 1 ||
      (product.axes | product.reduced) != space.all_axes() || !std::ranges::all_of(space.stores, has_its_axes)) {
    return Reason::kMatmulStandsAlone;
  }
  ProductParts parts = split_product(space, id);
  Plan plan{"matmul", parts.cube.buffers};
  for (const LoopSpace& prologue : parts.prologues) {
    if (!add_vector_work(plan, prologue)) return Reason::kTooLarge;
  }
  plan.nests.push_back(with_best_cube_tiles(std::move(parts.cube)));
  if (parts.epilogue && !add_vector_work(plan, *parts.epilogue)) return Reason::kTooLarge;
  return plan;
}

}  // namespace

std::variant<Plan, Reason> plan_kernel(const LoopSpace& space) {
  require_plain_copies(space);
  const std::vector<bool> all_terms(space.terms.size(), true);
  for (const Store& store : space.stores) {
    if (reads_replaced(space, all_terms, store, /*is_in_same_loops=*/true)) return Reason::kOverwrite;
  }
  for (TermId id = 0; id < space.terms.size(); ++id) {
    if (is_matmul(space, space.terms[id])) return plan_product(space, id);
  }
  const std::variant<AxisSet, Reason> axes = reduced_axes_of(space);
  if (const Reason* reason = std::get_if<Reason>(&axes)) return *reason;
  Plan plan{moves_data(space) ? "rearrange" : "elementwise", space.buffers};
  if (const AxisSet reduced = std::get<AxisSet>(axes); reduced != 0) {
    plan.pattern = awaits_a_reduction(space, reduced) ? "reduce-broadcast" : "reduce";
  }
  if (!add_vector_work(plan, space)) return Reason::kTooLarge;
  return plan;
}

}  // namespace gkfuse::ascend
