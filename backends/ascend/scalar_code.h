// Terms as plain C++ for the scalar unit. Term 7 becomes the variable `v7`, and the place on axis 2 is `at2`.
#pragma once

#include "backends/ascend/source_text.h"
#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

/// The type of such a variable. A float is only its bits.
DType scalar_type(DType dtype);

void print_scalar_code(const Nest& nest, const std::vector<TermId>& roots, SourceText& source);

/// A position whose lookups have been printed. `place` is what the variables of the axes start with.
std::string position_text(const Index& index, std::string_view place, const SourceText& source);

}  // namespace gkfuse::ascend
