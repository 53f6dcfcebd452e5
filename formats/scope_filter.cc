#include "formats/scope_filter.h"

#include <algorithm>
#include <set>

#include "formats/scope_tree.h"
#include "ir/errors.h"
#include "ir/printer.h"

namespace gkfuse {
namespace {

bool is_within(std::string_view scope, std::string_view path) {
  return scope.starts_with(path) && (scope.size() == path.size() || scope[path.size()] == '.');
}

std::vector<std::string> outermost_scopes(const Graph& graph) {
  std::set<std::string> names;
  for (const Node& node : graph.nodes()) {
    for (const Source& source : does_work(node) ? sources_of(node) : std::vector<Source>{})
      names.insert(source.site.scope.substr(0, source.site.scope.find('.')));
  }
  names.erase("");
  return {names.begin(), names.end()};
}

}  // namespace

std::vector<bool> members_of(const Graph& graph, std::string_view path) {
  const auto is_wanted = [&](const Source& source) { return is_within(source.site.scope, path); };
  std::vector<bool> is_member(graph.nodes().size());
  for (NodeId id = is_member.size(); id-- > 0;) {
    const Node& node = graph.nodes()[id];
    if (does_work(node) && std::ranges::any_of(sources_of(node), is_wanted)) is_member[id] = true;
    for (const ValueId operand : is_member[id] ? node.operands : std::vector<ValueId>{}) {
      const std::optional<NodeId> producer = graph.producer(operand);
      if (producer && !does_work(graph.nodes()[*producer])) is_member[*producer] = true;
    }
  }
  if (std::ranges::count(is_member, true) == 0) {
    throw BadInput("no kernel is in the scope '{}'; the outermost scopes are: {}", path,
                   some_of(outermost_scopes(graph)));
  }
  return is_member;
}

Graph within_scope(const Graph& graph, std::string_view path) {
  const std::vector<bool> is_member = members_of(graph, path);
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
