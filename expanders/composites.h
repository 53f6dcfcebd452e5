// The operators that are not basic, a file per family. A composite is a definition with its formula.
#pragma once

#include <vector>

#include "ir/operator.h"

namespace gkfuse {

std::vector<OpDef> activation_ops();
std::vector<OpDef> adaptive_pooling_ops();
std::vector<OpDef> arithmetic_ops();
std::vector<OpDef> array_ops();
std::vector<OpDef> attention_ops();
std::vector<OpDef> convolution_ops();
std::vector<OpDef> division_ops();
std::vector<OpDef> factorisation_ops();
std::vector<OpDef> function_ops();
std::vector<OpDef> im2col_ops();
std::vector<OpDef> indexing_ops();
std::vector<OpDef> loss_ops();
std::vector<OpDef> mindspore_cpu_ops();
std::vector<OpDef> normalization_ops();
std::vector<OpDef> opaque_ops();
std::vector<OpDef> optimizer_ops();
std::vector<OpDef> padding_ops();
std::vector<OpDef> pooling_ops();
std::vector<OpDef> product_ops();
std::vector<OpDef> quantisation_ops();
std::vector<OpDef> ranking_ops();
std::vector<OpDef> recurrent_ops();
std::vector<OpDef> resize_ops();
std::vector<OpDef> slice_ops();
std::vector<OpDef> sorting_ops();
std::vector<OpDef> statistics_ops();
std::vector<OpDef> thor_ops();

/// TransData, whose types say all that it does.
const OpDef& conversion_op();

/// All the families.
std::vector<OpDef> further_ops();

}  // namespace gkfuse
