// Reads MindSpore's graph, which it calls ANF.
#pragma once

#include "call.h"
#include "mindspore/include/custom_pass_api.h"

namespace gkfuse::adapter {

using mindspore::AnfNodePtr;
using mindspore::AnfNodePtrList;
using mindspore::CNodePtr;
using mindspore::abstract::AbstractBasePtr;

/// The primitive's name; "Call" for a call of a graph, and empty for a parameter or a constant.
std::string op_of(const AnfNodePtr& node);
/// Without the primitive. A callee that is computed comes first.
AnfNodePtrList inputs_of(const CNodePtr& node);

bool is_monad(const AnfNodePtr& node);
bool is_tuple(const AbstractBasePtr& abstract);
/// Those of a tuple's items, or else itself.
std::vector<AbstractBasePtr> items_of(const AbstractBasePtr& abstract);
Type type_of(const AbstractBasePtr& abstract);
/// Unknown for anything but None, a number, a type, a text or a tuple of integers.
Argument argument_of(const mindspore::ValuePtr& value);

/// Whether it only passes values on, or orders effects.
bool is_plumbing(const std::string& op);
/// Whether its result shares its first operand's memory, so that an update of one changes the other.
bool is_view(const CNodePtr& node);

}  // namespace gkfuse::adapter
