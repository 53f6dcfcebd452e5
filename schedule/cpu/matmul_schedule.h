#pragma once

#include "schedule/cpu/schedule.h"

namespace gkfuse {

/// The register tile: 6 rows of 2 vectors, which with the operands fills AVX2's 16 registers.
constexpr int kMatmulRows = 6;
constexpr int kMatmulVectors = 2;

/// Whether a reduction multiplies two matrices of floats. Products with a vector are ordinary reductions.
bool is_matmul(const LoopSpace& space, const Term& reduction);

Schedule matmul_schedule(const LoopSpace& space, const Term& reduction);

/// The operand that varies along `axes`, which are the schedule's rows or its columns.
TermId matmul_operand(const LoopSpace& space, const Term& reduction, AxisSet axes);

}  // namespace gkfuse
