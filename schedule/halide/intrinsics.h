// Instructions that Halide 21 has no words for.
#pragma once

#include "schedule/halide/halide_ir.h"

namespace gkfuse::intrinsics {

/// a * b + c with one rounding. Halide contracts only where it also reassociates and assumes that there is no NaN.
Expr fma(const Expr& a, const Expr& b, const Expr& c);
/// Halide's own refuses vectors under strict numerics.
Expr sqrt(const Expr& x);
/// A float as it is, at no cost, but LLVM no longer sees where it came from.
Expr opaque(const Expr& x);

enum class Cache : uint8_t { kFirstLevel, kSecondLevel };

/// Any address will do.
Stmt prefetch(const Expr& address, Cache cache);

/// x86's non-temporal store, at an address that is a multiple of the value's size. Other threads see it after a
/// `fence`.
Stmt non_temporal_store(const Expr& address, const Expr& value);
Stmt fence();

}  // namespace gkfuse::intrinsics
