#include "formats/overview.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "formats/dot_style.h"
#include "ir/printer.h"

namespace gkfuse {
namespace {

using namespace dot_style;

constexpr size_t kNamedOperators = 4;

std::string without_digits(std::string name) {
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

std::string operators_of(const Node& node) {
  std::vector<std::string> names;
  for (const Source& source : sources_of(node)) {
    if (std::ranges::count(names, source.op) == 0) names.push_back(source.op);
  }
  if (names.size() > kNamedOperators) {
    names.resize(kNamedOperators);
    names.emplace_back("…");
  }
  return fmt::to_string(fmt::join(names, " "));
}

class OverviewWriter {
 public:
  explicit OverviewWriter(const Graph& graph) : graph_(graph) {}

  Overview write(const ScopeTree& scope, Children children) {
    picture_.dot = opening("");
    children == Children::kOpen ? add_open(scope) : add_closed(scope);
    add_edges();
    picture_.dot += "}\n";
    return std::move(picture_);
  }

 private:
  size_t add_box(Overview::Box box, std::string_view label, std::string_view style) {
    picture_.dot += fmt::format("n{0} [id=box{0}, label=<{1}>, {2}]\n", picture_.boxes.size(), label, style);
    picture_.boxes.push_back(std::move(box));
    return picture_.boxes.size() - 1;
  }

  void add_own_nodes(const ScopeTree& scope) {
    for (const NodeId id : scope.nodes) {
      const Node& node = graph_.nodes()[id];
      const std::string& path = node.source.site.scope;
      const size_t known = std::ranges::mismatch(path, scope.path).in1 - path.begin();
      const std::string_view below =
          std::string_view(path).substr(std::min(path.find_first_not_of('.', known), path.size()));
      const std::string pattern = pattern_of(node);
      const std::string label = (below.empty() ? "" : title(below) + "<br/>") + wrapped(operators_of(node)) +
                                note(fmt::format("{}, {}", pattern, to_string(graph_.type(node.result()))));
      box_of_[id] = add_box({id}, label, fmt::format(R"(fillcolor="{}")", node.kernel ? fill_of(pattern) : "white"));
    }
  }

  void add_open(const ScopeTree& scope) {
    add_own_nodes(scope);
    for (const ScopeTree& child : scope.children) {
      picture_.dot += cluster(clusters_++, "#0000000a", title(child.name));
      add_open(child);
      picture_.dot += "}\n";
    }
  }

  void add_closed(const ScopeTree& scope) {
    add_own_nodes(scope);
    std::map<std::string, std::vector<const ScopeTree*>> repeats;
    for (const ScopeTree& child : scope.children)
      repeats[child.is_part ? child.name : without_digits(child.name)].push_back(&child);
    for (const auto& [stem, scopes] : repeats) {
      size_t count = 0;
      for (const ScopeTree* each : scopes) count += each->node_count;
      const bool is_repeated = scopes.size() > 1;
      const std::string name = scopes[0]->name + (is_repeated ? " … " + scopes.back()->name : "");
      const std::string size = (is_repeated ? count_of(scopes.size(), "block") + ", " : "") + count_of(count, "kernel");
      const size_t box = add_box({.scopes = scopes}, title(name) + note(size),
                                 is_repeated ? R"(shape=box3d, style=filled, fillcolor="#f1f3f4")"
                                             : R"(shape=folder, style=filled, fillcolor="#f1f3f4")");
      for (const ScopeTree* each : scopes) assign(*each, box);
    }
  }

  void assign(const ScopeTree& scope, size_t box) {
    for (const NodeId id : scope.nodes) box_of_[id] = box;
    for (const ScopeTree& child : scope.children) assign(child, box);
  }

  std::optional<NodeId> maker_of(ValueId value) const {
    while (const Node* reshape = graph_.defined_by(value, Op::kReshape)) value = reshape->operands[0];
    return graph_.producer(value);
  }

  void add_edges() {
    std::set<std::pair<size_t, size_t>> edges;
    for (const auto& [id, box] : box_of_) {
      for (const ValueId operand : graph_.nodes()[id].operands) {
        const std::optional<NodeId> maker = maker_of(operand);
        if (maker && box_of_.contains(*maker) && box_of_.at(*maker) != box) edges.emplace(box_of_.at(*maker), box);
      }
    }
    for (const auto& [from, to] : edges) picture_.dot += fmt::format("n{} -> n{}\n", from, to);
  }

  const Graph& graph_;
  Overview picture_;
  std::unordered_map<NodeId, size_t> box_of_;
  int clusters_ = 0;
};

}  // namespace

std::string pattern_of(const Node& node) { return node.kernel ? node.kernel->pattern : "not fused"; }

Overview overview_of(const Graph& graph, const ScopeTree& scope, Children children) {
  return OverviewWriter(graph).write(scope, children);
}

}  // namespace gkfuse
