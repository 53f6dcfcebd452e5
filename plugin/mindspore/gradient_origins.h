// Finds the node of the forward pass that each gradient is made for.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "anf.h"

namespace gkfuse::adapter {

/// Give it the whole forward pass and then the gradients, each in the order in which they run.
class GradientOrigins {
 public:
  void add_forward(const CNodePtr& node);
  /// Null if the graph lacks the origin.
  CNodePtr add_gradient(const CNodePtr& node);

 private:
  std::vector<CNodePtr> forward_;
  std::unordered_map<AnfNodePtr, size_t> places_;
  std::unordered_map<std::string, std::vector<size_t>> by_label_;
  /// By gradient: the place in the forward pass to which it has come back.
  std::unordered_map<AnfNodePtr, size_t> reached_;
};

}  // namespace gkfuse::adapter
