// The composite operators, a file per family. Each is a definition with its formula.
#pragma once

#include <vector>

#include "ir/operator.h"

namespace gkfuse {

std::vector<OpDef> activation_ops();
std::vector<OpDef> arithmetic_ops();
std::vector<OpDef> array_ops();
std::vector<OpDef> layout_ops();
std::vector<OpDef> loss_ops();
std::vector<OpDef> mindspore_cpu_ops();
std::vector<OpDef> normalization_ops();
std::vector<OpDef> optimizer_ops();
std::vector<OpDef> product_ops();

/// All the families.
std::vector<OpDef> composite_ops();

}  // namespace gkfuse
