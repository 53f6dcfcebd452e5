// A tile of several axes in one wide vector, and the shuffles between tiles.
#pragma once

#include <functional>
#include <vector>

#include "fusion/kernel/index.h"
#include "schedule/halide/halide_ir.h"

namespace gkfuse {

struct LaneAxis {
  size_t axis;
  int count;

  bool operator==(const LaneAxis&) const = default;
};

/// The axes of a vector, row-major: the last one changes from lane to lane.
using Lanes = std::vector<LaneAxis>;

int lane_count(const Lanes& lanes);

/// How far along `axis` a lane lies; 0 if the vector lacks that axis.
int coordinate(const Lanes& lanes, int lane, size_t axis);

/// The lane of a vector with the axes `in` that lies where `lane` of one with the axes `of` does.
int matching_lane(const Lanes& of, int lane, const Lanes& in);

/// Picks lanes from the concatenation of `vectors`.
Expr shuffle(const std::vector<Expr>& vectors, const std::vector<int>& picks);
Expr slice(const Expr& x, int first, int count);
Expr concatenate(const std::vector<Expr>& vectors);
/// What `x` was concatenated from, or `x` alone.
std::vector<Expr> parts_of(const Expr& x);

/// Whether it is a row of squares, which `rearrange` has a quick way to transpose.
bool has_squares(const Lanes& lanes);

/// Transposes, and broadcasts along the axes that only `to` has.
Expr rearrange(const Expr& x, const Lanes& from, const Lanes& to);

/// Widens a ragged tile to a whole one with the same axes, whose other lanes get the scalar `filler`.
Expr pad_tile(const Expr& x, const Lanes& from, const Lanes& to, const Expr& filler);

/// Combines the lanes along `axes` in a tree.
Expr fold(Expr x, Lanes lanes, AxisSet axes, const std::function<Expr(const Expr&, const Expr&)>& combine);

}  // namespace gkfuse
