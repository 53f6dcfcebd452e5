// The body of one loop while it is being written.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "schedule/cpu/tiling.h"
#include "schedule/halide/lanes.h"

namespace gkfuse {

/// The part of one axis that a task, or a step within it, covers.
struct Interval {
  /// Which block of the axis it is.
  Expr number;
  Expr begin;
  Expr length;
};

/// By axis.
using Block = std::vector<Interval>;

/// The block `number` of an interval that is cut into blocks of `size`.
Interval part_of(const Interval& whole, const Expr& number, int64_t size);

/// How many blocks of `size` an interval has.
Expr count_parts(const Interval& whole, int64_t size);

class Scope {
 public:
  using Body = std::function<void(Scope&)>;

  Scope(const LoopSpace& space, const Machine& machine) : space_(space), machine_(machine), tiles_(space.axes.size()) {}
  /// A scope within `parent`, which counts as the place of the terms that vary along `axes`.
  Scope(Scope& parent, AxisSet axes);

  /// A scope for the same tile at another place on one axis. It computes all terms afresh.
  Scope(Scope& parent, size_t axis, const Expr& start);

  const LoopSpace& space() const { return space_; }
  const Machine& machine() const { return machine_; }

  /// Computes `value` here, once, and returns an expression that is free to repeat.
  Expr bind(const Expr& value);
  void bind(const std::string& name, const Expr& value);
  void add(const Stmt& statement);
  /// A small array, which LLVM keeps in registers. Returns its name.
  std::string allocate(Halide::Type element, int count);

  Stmt finish() const;
  /// For a scope with only bindings.
  Expr finish(Expr result) const;

  void repeat(const Expr& count, const std::function<void(Scope&, const Expr& iteration)>& body);
  /// Cuts `block` along `axes` into smaller ones of `sizes`, which is by axis, and runs through those.
  void for_blocks(std::span<const size_t> axes, const Ints& sizes, Block block,
                  const std::function<void(Scope&, const Block&)>& body);
  /// Runs through the tiles of `block` along `axes`. A ragged last tile gets a body of its own
  /// with fewer lanes, so no element is touched twice, and none outside the tensor. Only the last block of an axis may
  /// be ragged. A dynamic axis ends in single steps, or if it is the innermost one in single vectors with a mask.
  void for_tiles(const Tiling& tiling, std::span<const size_t> axes, const Block& block, const Body& body);

  /// The lanes of a value that varies along `axes`.
  Lanes lanes(AxisSet axes) const;
  /// Which of the `count` lanes from `first` on lie inside the tensor. Undefined if all do.
  Expr mask(const Lanes& lanes, int first, int count) const;
  /// Where the current tile starts.
  const Expr& start(size_t axis) const { return tiles_[axis].start; }

  /// The outermost scope in which a term that varies along `axes` can be computed.
  Scope& home(AxisSet axes);
  /// Lets no term be computed outside this scope.
  void keep_terms_inside() { keeps_terms_ = true; }
  /// The value of a term that was computed in this scope or around it; undefined if there is none.
  Expr find(TermId term) const;
  void remember(TermId term, const Expr& value) { terms_[term] = value; }

 private:
  struct Tile {
    Expr start;
    int count = 1;
    /// Defined if it may be less than `count`.
    Expr inside = {};
  };

  /// A binding has a name and a value; an array has a name and a size; a statement has neither.
  struct Step {
    std::string name;
    Expr value;
    Stmt statement;
    Halide::Type element;
    int size = 0;
  };

  const LoopSpace& space_;
  const Machine& machine_;
  Scope* parent_ = nullptr;
  AxisSet own_axes_ = 0;
  bool keeps_terms_ = false;
  const Tiling* tiling_ = nullptr;
  std::vector<Tile> tiles_;
  std::vector<Step> steps_;
  std::unordered_map<TermId, Expr> terms_;
};

}  // namespace gkfuse
