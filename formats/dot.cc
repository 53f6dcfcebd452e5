#include "formats/dot.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "formats/dot_style.h"
#include "ir/printer.h"

namespace gkfuse {
namespace {

using namespace dot_style;

class Drawing {
 public:
  Drawing(const Graph& graph, CutLabels labels) : graph_(graph), labels_(labels), drawn_as_(graph.value_count()) {}

  std::string draw() {
    out_ = opening(graph_.name);
    for (const Cut& cut : graph_.cuts) reasons_[{cut.value, cut.consumer}] = cut.reason;
    for (const Port& input : graph_.inputs()) drawn_as_[input.value] = port(input.name, input.value, "#f1f3f4");
    for (NodeId id = 0; id < graph_.nodes().size(); ++id) draw_node(id);
    for (const Port& result : graph_.results()) {
      const bool is_update = graph_.storage(result.value) != result.value;
      edge(drawn_as_[result.value], port(result.name + (is_update ? " (in place)" : ""), result.value, "#dadce0"));
    }
    return out_ + edges_ + "}\n";
  }

 private:
  /// A drawn node, or none for a scalar constant, which is written into its user.
  using Vertex = std::optional<int>;

  /// Where a value comes from, and why it was cut off if it was.
  struct Origin {
    Vertex vertex;
    std::string_view cut = {};
  };

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    out_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  Vertex port(const std::string& name, ValueId value, std::string_view fill) {
    line(R"(n{} [label=<{} {}>, style=filled, fillcolor="{}", color="{}"])", vertices_, escape(name),
         note(to_string(graph_.type(value))), fill, fill);
    return vertices_++;
  }

  void edge(Vertex from, Vertex to, std::string_view cut = "") {
    if (!from || from == to || !joined_.insert({*from, *to}).second) return;
    const std::string style = fmt::format(R"( [color="#c5221f", fontcolor="#c5221f", style=dashed, {}=< {}>])",
                                          labels_ == CutLabels::kInLayout ? "label" : "xlabel", wrapped(cut));
    edges_ += fmt::format("n{} -> n{}{}\n", *from, *to, cut.empty() ? "" : style);
  }

  void draw_node(NodeId id) {
    const Node& node = graph_.nodes()[id];
    std::vector<Origin> operands;
    for (const ValueId operand : node.operands) {
      const auto reason = reasons_.find({operand, id});
      operands.push_back({drawn_as_[operand], reason == reasons_.end() ? "" : reason->second});
    }
    if (node.kernel) return draw_kernel(node, operands);
    if (graph_.scalar(node.result()) && !is_output(graph_, node.result())) return;
    const Vertex vertex = draw_group(graph_, {&node});
    for (const Origin& origin : operands) edge(origin.vertex, vertex, origin.cut);
    for (const ValueId result : node.results) drawn_as_[result] = vertex;
  }

  void draw_kernel(const Node& node, const std::vector<Origin>& operands) {
    const Kernel& kernel = *node.kernel;
    const Graph& body = kernel.body;
    out_ += cluster(vertices_++, fill_of(kernel.pattern),
                    title(kernel.pattern + ", saves " + format_bytes(kernel.saved_bytes)) + note(kernel.name));

    // The nodes of one source operator are adjacent, because expansion and clustering keep the order.
    std::vector<std::vector<const Node*>> groups;
    for (const Node& inner : body.nodes()) {
      if (body.scalar(inner.result())) continue;
      const bool continues = !groups.empty() && !inner.source.name.empty() && groups.back()[0]->source == inner.source;
      (continues ? groups.back() : groups.emplace_back()).push_back(&inner);
    }
    std::vector<Origin> origins(body.value_count());
    for (size_t i = 0; i < operands.size(); ++i) origins[body.inputs()[i].value] = operands[i];
    for (const std::vector<const Node*>& group : groups) {
      const Vertex vertex = draw_group(body, group);
      for (const Node* inner : group) {
        for (const ValueId operand : inner->operands) edge(origins[operand].vertex, vertex, origins[operand].cut);
        origins[inner->result()] = {vertex};
      }
    }
    line("}}");
    for (size_t i = 0; i < node.results.size(); ++i)
      drawn_as_[node.results[i]] = origins[body.outputs()[i].value].vertex;
  }

  Vertex draw_group(const Graph& graph, const std::vector<const Node*>& group) {
    const Node& last = *group.back();
    std::vector<std::string> details;
    for (const Node* node : group) {
      if (group.size() > 1 || node->op->name != node->source.op) details.push_back(node->op->name);
    }
    if (group.size() == 1) {
      for (const ValueId operand : last.operands) {
        if (const std::optional<Scalar> scalar = graph.scalar(operand)) details.push_back(to_string(*scalar));
      }
      details.push_back(notable_attributes(last));
    }
    // The largest result says most about the operator: a LayerNorm's is not its variance.
    const Node& main = **std::max_element(group.rbegin(), group.rend(), [&](const Node* a, const Node* b) {
      return shown_size(graph, group, *a) < shown_size(graph, group, *b);
    });
    line("n{} [label=<{}{} {}{}{}>]", vertices_, title(last.source.op), escape(last.source.name),
         note(to_string(last.source.site)), note(fmt::to_string(fmt::join(details, " "))),
         note(to_string(graph.type(main.result()))));
    return vertices_++;
  }

  /// The size of a node's result, or -1 if that is used only inside its group.
  static int64_t shown_size(const Graph& graph, const std::vector<const Node*>& group, const Node& node) {
    const bool is_inner = std::ranges::any_of(
        group, [&](const Node* other) { return std::ranges::count(other->operands, node.result()) > 0; });
    return is_inner ? -1 : graph.type(node.result()).stored_count().estimate();
  }

  static bool is_output(const Graph& graph, ValueId value) {
    return std::ranges::count(graph.outputs(), value, &Port::value) > 0;
  }

  const Graph& graph_;
  CutLabels labels_;
  std::vector<Vertex> drawn_as_;
  std::map<std::pair<ValueId, NodeId>, std::string_view> reasons_;
  std::set<std::pair<int, int>> joined_;
  int vertices_ = 0;
  std::string out_;
  /// Edges come last, because an edge inside a cluster would pull both its ends in.
  std::string edges_;
};

}  // namespace

std::string to_dot(const Graph& graph, CutLabels labels) { return Drawing(graph, labels).draw(); }

}  // namespace gkfuse
