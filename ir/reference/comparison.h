// The one way in which gkfuse decides whether a result is right.
#pragma once

#include <cstdint>
#include <string>

#include "ir/reference/interpreter.h"

namespace gkfuse {

struct Comparison {
  int64_t elements = 0;
  int64_t mismatches = 0;
  /// Elements whose bound accepts anything, because an overflow or a pole is within reach.
  int64_t unchecked = 0;
  /// Describes the first mismatch.
  std::string problem;

  bool ok() const { return mismatches == 0; }
  Comparison& operator+=(const Comparison& other) {
    elements += other.elements;
    unchecked += other.unchecked;
    if (ok()) problem = other.problem;
    mismatches += other.mismatches;
    return *this;
  }
};

/// Checks that each element of `found` lies within the reference's bound. Where `recorded` has a tensor of that name,
/// the element must instead be no further from the recorded one than two correct results can be from each other.
Comparison compare(const BoundedResults& reference, const NamedTensors& found, const NamedTensors& recorded = {});

}  // namespace gkfuse
