// The register tile of a matrix product, which its scheduler, its scratch memory and its loops agree on.
#pragma once

#include "schedule/cpu/schedule.h"

namespace gkfuse {

/// The register tile is a few rows of two vectors. A quarter of the registers is left for the operands.
constexpr int kMatmulVectors = 2;
inline int matmul_rows(const Machine& machine) { return machine.registers() * 3 / 4 / kMatmulVectors; }

/// The operand that varies along `axes`, which are the schedule's rows or its columns.
TermId matmul_operand(const LoopSpace& space, const Term& reduction, AxisSet axes);

}  // namespace gkfuse
