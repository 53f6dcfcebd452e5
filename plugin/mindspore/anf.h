// Reads MindSpore's graph, which it calls ANF.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gkfuse.h"
#include "mindspore/include/custom_pass_api.h"

namespace gkfuse::adapter {

using mindspore::AnfNodePtr;
using mindspore::AnfNodePtrList;
using mindspore::CNodePtr;
using mindspore::abstract::AbstractBasePtr;

using Ints = std::vector<int64_t>;

struct Type {
  /// Null for anything but a tensor of a type and rank that gkfuse knows.
  const char* dtype = nullptr;
  Ints shape = {};

  gkfuse_type view() const { return {dtype, shape.data(), shape.size()}; }
};

/// The graph's own, or else one that serves for as long as it is held.
mindspore::FuncGraphManagerPtr manager_of(const mindspore::FuncGraphPtr& graph);

/// The primitive's name; "Call" for a call of a graph, and empty for a parameter or a constant.
std::string op_of(const AnfNodePtr& node);
/// Without the primitive. A callee that is computed comes first.
AnfNodePtrList inputs_of(const CNodePtr& node);

bool is_monad(const AnfNodePtr& node);
bool is_reference(const AnfNodePtr& node);
bool is_tuple(const AbstractBasePtr& abstract);
/// Those of a tuple's items, or else itself.
std::vector<AbstractBasePtr> items_of(const AbstractBasePtr& abstract);
Type type_of(const AbstractBasePtr& abstract);
/// A tensor of unknown rank keeps its element type, as gkfuse_add_call takes it.
Type result_type_of(const AbstractBasePtr& abstract);
/// For a plain integer or truth, as gkfuse_add_call takes it.
Type number_type_of(const AbstractBasePtr& abstract);
/// Null for a type that gkfuse lacks.
const char* name_of(mindspore::TypeId type);

/// Whether its results share its first operand's memory, so that an update of one changes the other.
bool is_view(const CNodePtr& node);
/// Whether a call has a monad, which gives it a place among the program's effects.
bool has_effect(const AnfNodePtr& node);
/// Whether it is a form such as `add_`, whose result is its first operand.
bool works_in_place(const AnfNodePtr& node);
/// The places of the inputs to which it may write.
std::vector<size_t> written_inputs(const CNodePtr& node);

}  // namespace gkfuse::adapter
