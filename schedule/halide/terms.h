// Turns a loop space's terms into Halide expressions, each once, in the outermost loop that it can stand in.
#pragma once

#include "schedule/cpu/streaming.h"
#include "schedule/halide/access.h"

namespace gkfuse {

/// The name of an int32 that is 0, though LLVM cannot tell. Each function binds it.
inline constexpr const char* kHiddenZero = "hidden_zero";

/// The term on the current tile, with the lanes of `axes`, which include its own. A reduction must be remembered first.
Expr value_of(Scope& scope, TermId term, AxisSet axes);

Address address_of(Scope& scope, BufferId buffer, const Index& index);

Expr outgrows_caches(const Streaming& streaming);

/// Computes every value before it writes any, since a store may replace what another value reads.
void emit_stores(Scope& scope, const std::vector<Store>& stores, const Streaming& streaming = {});

}  // namespace gkfuse
