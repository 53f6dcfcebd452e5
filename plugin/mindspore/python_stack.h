// The calls in Python that lead to a node.
#pragma once

#include <string>
#include <vector>

#include "anf.h"
#include "utils/info.h"

namespace gkfuse::adapter {

/// The outermost first. It has each call, and the definition of each function that is called.
using Stack = std::vector<mindspore::LocationPtr>;

Stack stack_of(const CNodePtr& node);

/// Such as "model.py:42", or nothing. It is the innermost outside MindSpore's package, if there is one.
std::string line_in(const Stack& stack);
bool is_in_optimizer(const Stack& stack);

/// Whether it is the definition of a cell's `construct`.
bool defines_construct(const mindspore::LocationPtr& location);
/// Whether it is in the code of SequentialCell.
bool is_in_container(const mindspore::LocationPtr& location);

}  // namespace gkfuse::adapter
