// Finds the axes that a group of tensors have in common.
//
// A tensor's frame is a list of factors that counts through its elements in row-major order. Tying two frames says that
// they count through the same elements, and splits factors until both are the same list:
//
//     [4096, 768] tied to [32, 128, 12, 64]     gives     4096 = 32 * 128  and  768 = 12 * 64
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/extent.h"

namespace gkfuse {

using FactorId = uint32_t;
using Frame = std::vector<FactorId>;

class Factoring {
 public:
  /// A new frame of one factor, or of none for an extent of 1.
  Frame fresh(const Extent& extent);

  /// Ties the frames, unless they have no common factoring or a factor would then stand twice in `a` or in `witness`.
  /// A tie that fails changes nothing.
  bool tie(const Frame& a, const Frame& b, const Frame& witness = {});

  /// The frame in factors that are not split any further.
  Frame leaves(const Frame& frame) const;
  const Extent& extent(FactorId factor) const { return factors_[factor].extent; }

  static bool has_repeats(Frame frame);

 private:
  struct Factor {
    Extent extent;
    /// Empty for a leaf. One part means that it was found to be another factor.
    Frame parts;
  };

  void append_leaves(FactorId factor, Frame& out) const;
  bool match(Frame a, Frame b, Frame& changed);

  std::vector<Factor> factors_;
};

}  // namespace gkfuse
