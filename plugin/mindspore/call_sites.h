// Where the user's model calls each node of a graph.
#pragma once

#include <map>
#include <string>

#include "anf.h"

namespace gkfuse::adapter {

/// Either may be empty.
struct CallSite {
  /// The cell, such as "encoder.3.attention".
  std::string scope;
  /// Such as "model.py:42". One outside MindSpore's package is preferred.
  std::string line;
};

/// `nodes` are calls, in an order in which they can run.
std::map<AnfNodePtr, CallSite> call_sites_of(const AnfNodePtrList& nodes);

}  // namespace gkfuse::adapter
