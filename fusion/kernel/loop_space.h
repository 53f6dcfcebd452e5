// A kernel as scalar terms over a few loop axes.
//
// Reshapes, transposes, broadcasts, slices and layouts are gone: all that is left of them is the index of each load.
// Legality, cost, schedules and code generation all work on this one description.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "fusion/kernel/fusion.h"
#include "fusion/kernel/index.h"
#include "fusion/kernel/reason.h"

namespace gkfuse {

using BufferId = uint32_t;

struct Buffer {
  DType dtype;
  Extent size;
  /// The value that owns the memory. Empty for memory that a schedule added.
  std::optional<ValueId> value = {};
  /// Each task has a copy of its own, in which one stage of a kernel hands a few rows to the next.
  bool is_local = false;

  Extent bytes() const { return size * byte_size(dtype); }
};

struct Term {
  enum class Kind : uint8_t {
    kConstant,
    /// An element of `buffer` at `index`.
    kLoad,
    /// The number `index`, as int64.
    kIndex,
    /// The elementwise operator `op`.
    kApply,
    /// Like Select, but the side that is not chosen is meaningless there, and is best skipped.
    kChoose,
    /// Its operand combined by `op` over the axes `reduced`. With two, it carries both, and gives the least second one
    /// among the points at which the first has its maximum or minimum.
    kReduce,
    /// Its operand combined by `op`, from the start of the one axis in `reduced` up to the present point.
    kScan,
  };

  Kind kind;
  DType dtype;
  Op op = Op::kAdd;
  /// Earlier terms. Those of a load or an index are its lookups.
  std::vector<TermId> operands = {};
  /// The axes along which it varies. For a reduction, all that it keeps.
  AxisSet axes = 0;

  Scalar constant = {};
  BufferId buffer = 0;
  Index index = {};
  /// The index may leave the buffer, at points where the result is not used.
  bool may_stray = false;
  AxisSet reduced = 0;
  /// The sum of a matrix product: its operand is a Mul that it may fuse.
  bool is_contraction = false;
  /// A scan that leaves the present point out.
  bool is_exclusive = false;
};

/// Writes `value` once for each point of the index's axes.
struct Store {
  BufferId buffer;
  Index index;
  TermId value;
  /// A scatter: adds to the buffer, which starts at zero, at every point of the loops.
  bool accumulates = false;
};

struct LoopSpace {
  Shape axes;
  std::vector<Buffer> buffers;
  std::vector<Term> terms;
  std::vector<Store> stores;

  AxisSet all_axes() const { return axis_bit(axes.size()) - 1; }
  /// How many points the axes have, and an estimate of that.
  Extent count(AxisSet set) const;
  int64_t points(AxisSet set) const { return count(set).estimate(); }
  /// Appends a term, and works out its `axes` unless it is a reduction.
  TermId add(Term term);
  /// Which terms these roots need. It does not look beneath terms for which `stop` holds.
  std::vector<bool> needed_by(const std::vector<TermId>& roots, const std::vector<bool>& stop = {}) const;
};

/// Needs a fusion without empty tensors. A fusion of one node is never refused.
std::variant<LoopSpace, Reason> build_loop_space(const Fusion& fusion);

/// The terms that these stores write, and those that their positions are looked up in.
std::vector<TermId> values_of(const std::vector<Store>& stores);

/// The axes of a contraction's result along which its operand 0 or 1 varies.
AxisSet operand_axes(const LoopSpace& space, const Term& contraction, size_t side);

/// Whether a term multiplies two matrices of floats. Products with a vector are ordinary reductions.
bool is_matmul(const LoopSpace& space, const Term& term);

/// For each term, how many reductions, one after the other, it waits for.
std::vector<size_t> reduction_depths(const LoopSpace& space);

/// Whether it does more than go through all its tensors in one order.
bool moves_data(const LoopSpace& space);

/// Whether a load among `terms` could meet an element that `store` has replaced. In the store's own loops, each point
/// may read the one that it replaces.
bool reads_replaced(const LoopSpace& space, const std::vector<bool>& terms, const Store& store, bool is_in_same_loops);

/// Applies `change` to the index of each load, number and store.
void for_each_index(LoopSpace& space, const std::function<void(Index&)>& change);

/// Leaves `inner` points to the axis, and adds a last axis that counts such pieces. `inner` must divide it.
void split_axis(LoopSpace& space, size_t axis, const Extent& inner);

/// Forgets an axis, and renumbers those after it.
void remove_axis(LoopSpace& space, size_t axis);

/// Makes one axis of any two that always travel together.
void merge_axes(LoopSpace& space);

std::string to_string(const LoopSpace& space);

}  // namespace gkfuse
