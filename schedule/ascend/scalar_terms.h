// Which terms the scalar unit computes: integers that the vector unit lacks, positions, and elements that are each
// looked up by themselves. It is exact and slow, which suits indices.
#pragma once

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

inline bool is_only_scalar(DType dtype) { return is_integer(dtype) && byte_size(dtype) > 1 && dtype != DType::kInt32; }

/// Whether the vector unit cannot compute the term from its operands, in tiles of this form.
bool needs_scalar_unit(const std::vector<Term>& terms, const Term& term, Form form);

/// Throws Unsupported unless the scalar unit can compute the term from global memory.
void require_scalar_code(const std::vector<Term>& terms, TermId root);

/// The terms that one point of `root` needs, in order. A reduction is among them without its operand.
std::vector<TermId> scalar_steps(const std::vector<Term>& terms, TermId root);

/// For one point.
double scalar_cycles(const std::vector<Term>& terms, TermId root, const Ints& extents);

}  // namespace gkfuse::ascend
