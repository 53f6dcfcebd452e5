// Runs a user's formula: arithmetic on numbers, lists and shapes at once, and that on tensors as nodes of the graph.
#pragma once

#include "formats/formulas/syntax.h"

namespace gkfuse {

using Callees = std::map<std::string, std::shared_ptr<const OpDef>, std::less<>>;

bool is_builtin_function(std::string_view name);

/// For an expression of `definition` that names nothing.
Item evaluate_constant(const Expression& expression, const Definition& definition);

/// The new content of each operand that is written, then what the formula returns. All its nodes are basic.
Values evaluate_formula(const Definition& definition, const Callees& callees, const Values& operands,
                        const Attributes& attrs);

}  // namespace gkfuse
