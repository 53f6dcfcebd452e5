#include "fusion/kernel/stages.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "fusion/kernel/stage_cuts.h"

namespace gkfuse {
namespace {

using Kind = Term::Kind;

struct Access {
  BufferId buffer;
  const Index* index;
};

std::vector<Access> accesses_of(const LoopSpace& space) {
  std::vector<Access> accesses;
  for (const Term& term : space.terms) {
    if (term.kind == Kind::kLoad) accesses.push_back({term.buffer, &term.index});
  }
  for (const Store& store : space.stores) accesses.push_back({store.buffer, &store.index});
  return accesses;
}

/// Gives all the spaces one list of buffers. Those that the kernel keeps to itself come last.
void share_buffers(std::vector<LoopSpace>& spaces, const Fusion& fusion) {
  std::map<std::pair<bool, ValueId>, Buffer> sorted;
  for (const LoopSpace& space : spaces) {
    for (Buffer buffer : space.buffers) {
      buffer.is_local = fusion.place_of(*buffer.value) && std::ranges::count(fusion.outputs, *buffer.value) == 0;
      sorted.emplace(std::pair(buffer.is_local, *buffer.value), buffer);
    }
  }
  std::vector<Buffer> buffers;
  buffers.reserve(sorted.size());
  for (const auto& [key, buffer] : sorted) buffers.push_back(buffer);
  for (LoopSpace& space : spaces) {
    const auto renumber = [&](BufferId& id) {
      id = std::ranges::find(buffers, space.buffers[id].value, &Buffer::value) - buffers.begin();
    };
    for (Term& term : space.terms) {
      if (term.kind == Kind::kLoad) renumber(term.buffer);
    }
    for (Store& store : space.stores) renumber(store.buffer);
    space.buffers = buffers;
  }
}

/// Takes each tensor that passes between stages for `rows` rows of equal length, and finds the axes that count them.
class RowFinder {
 public:
  RowFinder(const std::vector<LoopSpace>& spaces, Extent rows)
      : rows_(std::move(rows)), users_(spaces[0].buffers.size()), is_passed_(users_.size()) {
    for (const LoopSpace& space : spaces) {
      std::set<BufferId> used;
      for (const Access& access : accesses_of(space)) used.insert(access.buffer);
      for (const BufferId buffer : used) ++users_[buffer];
    }
    for (const LoopSpace& space : spaces) {
      for (const Store& store : space.stores) is_passed_[store.buffer] = users_[store.buffer] > 1;
    }
  }

  std::optional<Stage> align(const LoopSpace& space) const {
    const std::vector<Access> accesses = accesses_of(space);
    for (size_t leader = 0; leader < accesses.size(); ++leader) {
      if (users_[accesses[leader].buffer] < 2) continue;
      if (std::optional<Stage> stage = led_by(space, leader); stage && stays_in_its_rows(*stage)) return stage;
    }
    return std::nullopt;
  }

 private:
  std::optional<Extent> row_length(const LoopSpace& space, BufferId buffer) const {
    return space.buffers[buffer].size.divided_by(rows_);
  }

  /// Follows the strides of one access outwards from a row's length.
  std::optional<Stage> led_by(const LoopSpace& space, size_t leader) const {
    Stage stage{space};
    const BufferId buffer = accesses_of(space)[leader].buffer;
    std::optional<Extent> stride = row_length(space, buffer);
    if (!stride) return std::nullopt;
    const Shape merged = accesses_of(space)[leader].index->strides;
    for (size_t axis = 0; axis < merged.size(); ++axis) {
      const std::optional<Extent> inner = stride->divided_by(merged[axis]);
      const bool spans_rows = inner && *inner != 1 && inner->is_never_negative() && *inner != space.axes[axis];
      if (spans_rows && space.axes[axis].divided_by(*inner)) split_axis(stage.space, axis, *inner);
    }
    const Shape strides = accesses_of(stage.space)[leader].index->strides;
    while (*stride != space.buffers[buffer].size) {
      const size_t axis = std::ranges::find(strides, *stride) - strides.begin();
      if (axis == strides.size() || stage.space.axes[axis] == 1) return std::nullopt;
      stage.row_axes.push_back(axis);
      stride = *stride * stage.space.axes[axis];
    }
    return stage;
  }

  bool stays_in_its_rows(const Stage& stage) const {
    const LoopSpace& space = stage.space;
    AxisSet rows = 0;
    for (const size_t axis : stage.row_axes) rows |= axis_bit(axis);
    const auto follows_rows = [&](const Access& access) {
      const std::optional<Extent> length = row_length(space, access.buffer);
      if (!is_passed_[access.buffer] || !length) return !is_passed_[access.buffer];
      Index in_row = *access.index;
      Extent stride = *length;
      for (const size_t axis : stage.row_axes) {
        if (std::exchange(in_row.strides[axis], 0) != std::exchange(stride, stride * space.axes[axis])) return false;
      }
      return in_row.stays_below(*length, space.axes);
    };
    return std::ranges::all_of(accesses_of(space), follows_rows) &&
           std::ranges::none_of(space.terms, [&](const Term& term) { return (term.reduced & rows) != 0; }) &&
           std::ranges::all_of(space.stores, [&](const Store& store) { return is_subset(rows, store.index.axes()); });
  }

  Extent rows_;
  /// By buffer: how many stages touch it, and whether one of them writes what another reads.
  std::vector<int> users_;
  std::vector<bool> is_passed_;
};

/// Splits each stage's first row axis, so that all have the same.
std::optional<Stages> with_common_groups(std::vector<Stage> stages, const Extent& rows) {
  const auto run_of = [](const Stage& stage) { return stage.space.axes[stage.row_axes[0]]; };
  const auto shortest = std::ranges::find_if(stages, [&](const Stage& some) {
    return std::ranges::all_of(stages,
                               [&](const Stage& other) { return run_of(other).divided_by(run_of(some)).has_value(); });
  });
  if (shortest == stages.end()) return std::nullopt;
  const Extent run = run_of(*shortest);
  for (Stage& stage : stages) {
    if (run_of(stage) == run) continue;
    stage.row_axes.insert(stage.row_axes.begin() + 1, stage.space.axes.size());
    split_axis(stage.space, stage.row_axes[0], run);
  }
  return Stages{std::move(stages), run, *rows.divided_by(run)};
}

}  // namespace

std::optional<Stages> sharing_rows(const std::vector<LoopSpace>& spaces, const Extent& rows) {
  const RowFinder finder(spaces, rows);
  std::vector<Stage> stages;
  for (const LoopSpace& space : spaces) {
    std::optional<Stage> stage = finder.align(space);
    if (!stage) return std::nullopt;
    stages.push_back(*std::move(stage));
  }
  return with_common_groups(std::move(stages), rows);
}

std::variant<std::vector<Stages>, Reason> build_stages(const Fusion& fusion) {
  const std::variant<std::vector<Fusion>, Reason> cut = cut_at_products(fusion);
  if (const Reason* reason = std::get_if<Reason>(&cut)) return *reason;
  std::vector<LoopSpace> spaces;
  for (const Fusion& part : std::get<0>(cut)) {
    std::variant<LoopSpace, Reason> space = build_loop_space(part);
    if (const Reason* reason = std::get_if<Reason>(&space)) return *reason;
    spaces.push_back(std::get<LoopSpace>(std::move(space)));
  }
  share_buffers(spaces, fusion);

  // Rows are counted by the leading axes of any product's result.
  std::vector<Extent> counts;
  for (const NodeId id : fusion.nodes) {
    if (!fusion.graph.nodes()[id].is(Op::kContract)) continue;
    for (Shape leading = fusion.graph.type(fusion.graph.nodes()[id].result()).shape; leading.size() > 1;) {
      leading.pop_back();
      const Extent count = element_count(leading);
      if (count != 1 && std::ranges::count(counts, count) == 0) counts.push_back(count);
    }
  }
  std::vector<Stages> ways;
  for (const Extent& rows : counts) {
    if (std::optional<Stages> way = sharing_rows(spaces, rows)) ways.push_back(*std::move(way));
  }
  if (ways.empty()) return Reason::kNoCommonRows;
  return ways;
}

}  // namespace gkfuse
