#include "schedule/ascend/plan.h"

#include <algorithm>

#include "fusion/kernel/subspace.h"
#include "ir/errors.h"
#include "schedule/ascend/boxes.h"
#include "schedule/ascend/cube_nest.h"
#include "schedule/ascend/handovers.h"
#include "schedule/ascend/product.h"
#include "schedule/ascend/tiling.h"
#include "schedule/ascend/vector_nest.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

/// Every chip can take so many parts of a reduction in one round.
constexpr int64_t kMostParts = kFewestGroups * kVectorCoresInGroup;

/// The reduced axis that divides into the most equal parts, and how many those are.
std::pair<size_t, int64_t> best_division(const LoopSpace& space, AxisSet reduced) {
  std::pair<size_t, int64_t> best = {0, 1};
  for (size_t axis = 0; axis < space.axes.size(); ++axis) {
    if (!has_axis(reduced, axis) || !space.axes[axis].is_static()) continue;
    const int64_t extent = space.axes[axis].value();
    for (int64_t parts = std::min(kMostParts, extent / 2); parts > best.second; --parts) {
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

void add_nest(Team& team, Nest nest) {
  team.cycles += typical_cycles(nest);
  team.nests.push_back(std::move(nest));
}

Team alone(Nest nest) {
  Team team;
  add_nest(team, std::move(nest));
  return team;
}

/// Boxes that do not depend on each other share a launch. A long reduction may take a second, which merges its parts.
void add_vector_work(Plan& plan, const std::vector<LoopSpace>& spaces) {
  std::array<Team, 2> teams;
  for (const LoopSpace& space : spaces) {
    for (LoopSpace& box : boxes_of(space)) {
      box.buffers = plan.buffers;
      const AxisSet reduced = or_refuse(reduced_axes_of(box));
      Nest whole = best_vector_nest(box);
      const double cycles = typical_cycles(whole);
      const auto [axis, parts] = best_division(box, reduced);
      if (parts > 1 && cycles > kLaunchCycles && !box.stores[0].accumulates && !awaits_a_reduction(box, reduced)) {
        const std::array<LoopSpace, 2> halves = split_reductions(std::move(box), reduced, axis, parts);
        Nest first = best_vector_nest(halves[0]);
        Nest second = best_vector_nest(halves[1]);
        if (typical_cycles(first) + kLaunchCycles + typical_cycles(second) < cycles) {
          plan.buffers = first.buffers;
          whole = std::move(first);
          add_nest(teams[1], std::move(second));
        }
      }
      add_nest(teams[0], std::move(whole));
    }
  }
  std::ranges::copy_if(teams, std::back_inserter(plan.launches), [](const Team& team) { return !team.nests.empty(); });
}

LoopSpace zeros_for(const LoopSpace& space, BufferId buffer) {
  LoopSpace zeros{.axes = {space.buffers[buffer].size}, .buffers = space.buffers};
  const DType dtype = space.buffers[buffer].dtype;
  const TermId zero = zeros.add({.kind = Kind::kConstant, .dtype = dtype, .constant = Scalar::of(dtype, 0)});
  zeros.stores = {{buffer, {0, {1}, {}}, zero}};
  return zeros;
}

std::optional<Reason> refusal_of(const LoopSpace& space) {
  const std::vector<bool> all_terms(space.terms.size(), true);
  for (const Store& store : space.stores) {
    if (reads_replaced(space, all_terms, store, /*is_in_same_loops=*/true)) return Reason::kOverwrite;
  }
  if (!has_matmul(space)) {
    const std::variant<AxisSet, Reason> axes = reduced_axes_of(space);
    return axes.index() == 1 ? std::optional(std::get<Reason>(axes)) : std::nullopt;
  }
  const Term& product = *std::ranges::find(space.terms, Kind::kReduce, &Term::kind);
  const auto has_its_axes = [&](const Store& store) {
    return store.index.axes() == product.axes && !store.accumulates;
  };
  const bool is_plain = std::ranges::count(space.terms, Kind::kReduce, &Term::kind) == 1 &&
                        (product.axes | product.reduced) == space.all_axes() &&
                        std::ranges::all_of(space.stores, has_its_axes);
  return is_plain ? std::nullopt : std::optional(Reason::kMatmulStandsAlone);
}

/// The loop spaces of a kernel with products, each for one kind of core.
struct Division {
  std::vector<Buffer> buffers = {};
  /// The prologues that read only the kernel's inputs. A relay would repeat most of them for each block.
  std::vector<LoopSpace> early = {};
  std::vector<LoopSpace> rest = {};

  bool is_written(BufferId buffer) const {
    return std::ranges::any_of(
        rest, [&](const LoopSpace& space) { return std::ranges::count(space.stores, buffer, &Store::buffer) != 0; });
  }

  void add(const ProductParts& parts) {
    buffers = parts.cube.buffers;
    for (const LoopSpace& untidy : parts.prologues) {
      LoopSpace prologue = tidied(untidy);
      const auto waits = [&](const Term& term) { return term.kind == Kind::kLoad && is_written(term.buffer); };
      (std::ranges::any_of(prologue.terms, waits) ? rest : early).push_back(std::move(prologue));
    }
    rest.push_back(parts.cube);
    if (parts.epilogue) rest.push_back(tidied(*parts.epilogue));
  }
};

Plan in_separate_launches(const Division& division) {
  Plan plan{"matmul", division.buffers};
  add_vector_work(plan, division.early);
  for (const LoopSpace& space : division.rest) {
    if (has_matmul(space)) {
      plan.launches.push_back(alone(with_best_cube_tiles(cube_nest(space))));
    } else {
      add_vector_work(plan, {space});
    }
  }
  return plan;
}

/// The cheapest in launches of its own.
ProductParts best_split(const LoopSpace& space) {
  std::vector<ProductParts> splits = splits_of(space);
  if (splits.size() == 1) return std::move(splits[0]);
  std::vector<double> cycles;
  for (const ProductParts& parts : splits) {
    Division division;
    division.add(parts);
    cycles.push_back(in_separate_launches(division).cycles());
  }
  return std::move(splits[std::ranges::min_element(cycles) - cycles.begin()]);
}

std::optional<Plan> as_relay(Division division, std::string_view pattern) {
  if (division.rest.size() < 2) return std::nullopt;
  for (BufferId id = 0; id < division.buffers.size(); ++id) {
    Buffer& buffer = division.buffers[id];
    if (buffer.is_local || (!buffer.value && division.is_written(id)))
      buffer = {.dtype = buffer.dtype, .size = buffer.size, .is_local = true};
  }
  for (LoopSpace& space : division.rest) space.buffers = division.buffers;
  std::optional<Team> team = plan_relay(division.rest);
  if (!team) return std::nullopt;
  Plan plan{pattern, team->nests[0].buffers};
  add_vector_work(plan, division.early);
  plan.launches.push_back(*std::move(team));
  return plan;
}

}  // namespace

double Plan::cycles() const {
  double total = 0;
  for (const Team& team : launches) total += team.cycles;
  return total;
}

std::variant<Plan, Reason> plan_kernel(const LoopSpace& space) {
  if (const std::optional<Reason> reason = refusal_of(space)) return *reason;
  if (has_matmul(space)) {
    Division division;
    division.add(best_split(space));
    Plan separate = in_separate_launches(division);
    std::optional<Plan> relay = as_relay(std::move(division), separate.pattern);
    return relay && relay->cycles() < separate.cycles() ? *std::move(relay) : std::move(separate);
  }
  Plan plan{moves_data(space) ? "rearrange" : "elementwise", space.buffers};
  if (const Store& store = space.stores[0]; store.accumulates) {
    const DType dtype = space.buffers[store.buffer].dtype;
    if (dtype != DType::kFloat32 && dtype != DType::kInt32)
      throw Unsupported("the NPU cannot scatter {}", to_string(dtype));
    plan.pattern = "scatter";
    add_vector_work(plan, {zeros_for(space, store.buffer)});
  } else if (const AxisSet reduced = std::get<AxisSet>(reduced_axes_of(space)); reduced != 0) {
    plan.pattern = awaits_a_reduction(space, reduced) ? "reduce-broadcast" : "reduce";
  }
  add_vector_work(plan, {space});
  return plan;
}

std::variant<Plan, Reason> plan_stages(const std::vector<Stages>& ways) {
  std::vector<LoopSpace> stages;
  for (const Stage& stage : ways[0].stages) {
    if (const std::optional<Reason> reason = refusal_of(stage.space)) return *reason;
    stages.push_back(tidied(stage.space));
  }
  stages = with_narrow_handovers(std::move(stages));
  skip_last_copy(stages);
  Division division{stages[0].buffers};
  for (LoopSpace& space : stages) {
    space.buffers = division.buffers;
    has_matmul(space) ? division.add(best_split(space)) : division.rest.push_back(std::move(space));
  }
  std::optional<Plan> plan = as_relay(std::move(division), "multi-stage");
  if (!plan) return Reason::kNoCommonRows;
  return *std::move(plan);
}

}  // namespace gkfuse::ascend
