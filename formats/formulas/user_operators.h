// Users' operators, from their text into the table and back.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace gkfuse {

/// `table` with the operators that `text` defines, each of which may call those before it. Throws BadInput.
OpTable with_user_operators(OpTable table, std::string_view text);

/// The definitions of the users' operators that the graph needs, callees first. Throws BadInput if two operators have
/// one name, which a file could not tell apart.
std::vector<std::string> user_definitions(const Graph& graph);

}  // namespace gkfuse
