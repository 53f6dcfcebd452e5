// MindSpore's names for the parts of a model.
#pragma once

#include <string>
#include <string_view>

namespace gkfuse::mindspore {

/// Keeps the names that the user gave to the cells. "Gradients/Default/layers-CellList/3-Block/Grad_MatMul" becomes
/// "gradients.layers.3".
std::string plain_scope(std::string_view scope);

}  // namespace gkfuse::mindspore
