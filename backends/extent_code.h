#pragma once

#include <functional>
#include <string>

#include "ir/extent.h"

namespace gkfuse {

/// The extent in C, as a sum that is not in parentheses. `name_of` gives each symbol's variable.
std::string c_expression(const Extent& extent, const std::function<std::string(const std::string&)>& name_of);
std::string python_expression(const Extent& extent, const std::function<std::string(const std::string&)>& name_of);

}  // namespace gkfuse
