// MindSpore labels a gradient and its origin alike, but all the calls of one Python function have the same label.
#include "gradient_origins.h"

#include <algorithm>
#include <optional>

namespace gkfuse::adapter {
namespace {

std::string label_of(const CNodePtr& node, const char* name) {
  const mindspore::ValuePtr value = node->GetPrimalAttr(name);
  return value != nullptr ? value->ToString() : "";
}

}  // namespace

void GradientOrigins::add_forward(const CNodePtr& node) {
  places_[node] = forward_.size();
  by_label_[label_of(node, "unique_id")].push_back(forward_.size());
  forward_.push_back(node);
}

CNodePtr GradientOrigins::add_gradient(const CNodePtr& node) {
  // The backward pass goes towards the start, and reads of the forward pass what is near its origin.
  size_t latest = forward_.size();
  std::optional<size_t> near;
  for (const AnfNodePtr& input : node->inputs()) {
    if (const auto found = reached_.find(input); found != reached_.end()) latest = std::min(latest, found->second);
    if (const auto found = places_.find(input); found != places_.end())
      near = std::max(near.value_or(0), found->second);
  }
  reached_[node] = latest;
  const std::string label = label_of(node, "forward_unique_id");
  if (label.empty() || by_label_[label].empty()) return nullptr;
  const std::vector<size_t>& candidates = by_label_[label];
  const auto beyond = std::upper_bound(candidates.begin() + 1, candidates.end(), latest);
  const bool has_only_forward_operands = near && latest == forward_.size();
  const auto origin = has_only_forward_operands ? std::lower_bound(candidates.begin(), beyond - 1, *near) : beyond - 1;
  reached_[node] = *origin;
  return forward_[*origin];
}

}  // namespace gkfuse::adapter
