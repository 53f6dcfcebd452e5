// What MindSpore's primitives mean in gkfuse's table.
#pragma once

#include "dialects/item.h"

namespace gkfuse::mindir {

struct Call {
  std::string op;
  /// Without the monads.
  Items arguments;
  NamedItems attributes;
};

/// The same call as `bind_call` takes it. Throws Unsupported for an argument that the table's operator lacks.
Call translate(Call call, const OpTable& table, std::optional<DType> result);

}  // namespace gkfuse::mindir
