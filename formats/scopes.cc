#include "formats/scopes.h"

#include <algorithm>
#include <set>

#include "ir/errors.h"
#include "ir/printer.h"

namespace gkfuse {
namespace {

/// As many nodes as still make a picture that can be read.
constexpr size_t kNodesInPart = 40;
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
    if (i % kNodesInPart == 0) {
      const std::string name = fmt::format("part {}", i / kNodesInPart + 1);
      scope.children.push_back({joined(scope.path, name), name});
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
  if (scope.node_count > kNodesInPart && scope.nodes.size() > kMostLooseNodes) split_into_parts(scope);
}

bool is_within(std::string_view scope, std::string_view path) {
  return scope.starts_with(path) && (scope.size() == path.size() || scope[path.size()] == '.');
}

/// By node. A constant or a reshape goes with the first node that reads it.
std::vector<bool> members_of(const Graph& graph, std::string_view path) {
  std::vector<bool> is_member(graph.nodes().size());
  for (NodeId id = is_member.size(); id-- > 0;) {
    const Node& node = graph.nodes()[id];
    if (does_work(node) && is_within(node.source.site.scope, path)) is_member[id] = true;
    for (const ValueId operand : is_member[id] ? node.operands : std::vector<ValueId>{}) {
      const std::optional<NodeId> producer = graph.producer(operand);
      if (producer && !does_work(graph.nodes()[*producer])) is_member[*producer] = true;
    }
  }
  return is_member;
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

Graph within_scope(const Graph& graph, std::string_view path) {
  const std::vector<bool> is_member = members_of(graph, path);
  if (std::ranges::count(is_member, true) == 0) {
    const ScopeTree root = scope_tree(graph);
    const std::string& example = root.children.empty() ? root.path : root.children[0].path;
    throw BadInput("no kernel is in the scope '{}'; {}", path,
                   example.empty() ? "this graph has no scopes" : fmt::format("one scope is '{}'", example));
  }
  Graph part;
  part.name = path;
  std::vector<std::optional<ValueId>> mapped(graph.value_count());
  std::vector<NodeId> places(graph.nodes().size());
  std::set<ValueId> given;
  for (const Port& output : graph.outputs()) given.insert(output.value);
  const auto name_of = [&](ValueId value) {
    const std::optional<NodeId> producer = graph.producer(value);
    return producer ? display_name(graph.nodes()[*producer])
                    : std::ranges::find(graph.inputs(), value, &Port::value)->name;
  };
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    Node node = graph.nodes()[id];
    if (!is_member[id]) {
      given.insert(node.operands.begin(), node.operands.end());
      continue;
    }
    for (ValueId& operand : node.operands) {
      if (!mapped[operand]) mapped[operand] = part.add_input(name_of(operand), graph.type(operand));
      operand = *mapped[operand];
    }
    places[id] = part.nodes().size();
    const std::vector<ValueId>& results = graph.nodes()[id].results;
    const Node& added = part.add_node(std::move(node), graph.types(results));
    for (size_t i = 0; i < results.size(); ++i) mapped[results[i]] = added.results[i];
  }
  for (const ValueId value : given) {
    const std::optional<NodeId> producer = graph.producer(value);
    if (producer && is_member[*producer])
      part.add_output(fmt::format("result {}", part.outputs().size()), *mapped[value]);
  }
  for (const Cut& cut : graph.cuts) {
    if (is_member[cut.consumer] && is_member[*graph.producer(cut.value)])
      part.cuts.push_back({*mapped[cut.value], places[cut.consumer], cut.reason});
  }
  return part;
}

}  // namespace gkfuse
