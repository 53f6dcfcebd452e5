// The order in which the nodes of a MindIR graph take effect.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/mindir/values.h"

namespace gkfuse::mindir {

/// A file has its effects in the order of the program, but a pure node only somewhere before its first user. That may
/// be after a write to what it has loaded. So each reader of a Load moves up, with the pure nodes that it needs.
std::vector<const proto::Node*> in_program_order(const proto::Graph& graph,
                                                 const std::function<std::string(const proto::Node&)>& op_of);

bool is_monad(const proto::Attribute& attribute);

}  // namespace gkfuse::mindir
