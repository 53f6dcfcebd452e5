#include "formats/scope_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace gkfuse {
namespace {

/// More than this would hide the children of a large scope.
constexpr size_t kMostLooseNodes = 8;

std::string joined(const std::string& outer, std::string_view inner) {
  return fmt::format("{}{}{}", outer, outer.empty() ? "" : ".", inner);
}

void insert(ScopeTree& root, NodeId id, std::string_view path) {
  ScopeTree* scope = &root;
  for (++scope->node_count; !path.empty(); ++scope->node_count) {
    const std::string_view name = path.substr(0, path.find('.'));
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    const auto child = std::ranges::find(scope->children, name, &ScopeTree::name);
    scope = child != scope->children.end()
                ? &*child
                : &scope->children.emplace_back(ScopeTree{joined(scope->path, name), std::string(name)});
  }
  scope->nodes.push_back(id);
}

void split_into_parts(ScopeTree& scope) {
  const std::vector<NodeId> loose = std::exchange(scope.nodes, {});
  for (size_t i = 0; i < loose.size(); ++i) {
    if (i % kNodesInPicture == 0) {
      const std::string name = fmt::format("kernels {} to {}", i + 1, std::min(i + kNodesInPicture, loose.size()));
      scope.children.push_back({.path = scope.path, .name = name, .is_part = true});
    }
    scope.children.back().nodes.push_back(loose[i]);
    ++scope.children.back().node_count;
  }
}

void tidy(ScopeTree& scope) {
  while (scope.nodes.empty() && scope.children.size() == 1) {
    ScopeTree only = std::move(scope.children[0]);
    only.name = joined(scope.name, only.name);
    scope = std::move(only);
  }
  for (ScopeTree& child : scope.children) {
    tidy(child);
    if (child.node_count == 1) scope.nodes.push_back(child.nodes[0]);
  }
  std::erase_if(scope.children, [](const ScopeTree& child) { return child.node_count == 1; });
  std::ranges::sort(scope.nodes);
  if (scope.node_count > kNodesInPicture && scope.nodes.size() > kMostLooseNodes) split_into_parts(scope);
}

}  // namespace

bool does_work(const Node& node) { return !node.is(Op::kConstant) && !node.is(Op::kReshape); }

ScopeTree scope_tree(const Graph& graph) {
  constexpr size_t kDeepest = 32;
  ScopeTree root;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const std::string& path = graph.nodes()[id].source.site.scope;
    if (does_work(graph.nodes()[id]))
      insert(root, id, std::cmp_less(std::ranges::count(path, '.'), kDeepest) ? path : "");
  }
  tidy(root);
  return root;
}

}  // namespace gkfuse
