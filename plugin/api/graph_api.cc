#include <algorithm>

#include "formats/dot.h"
#include "formats/saved_graph.h"
#include "ir/verifier.h"
#include "plugin/api/boundary.h"

using namespace gkfuse;

namespace {

/// A step in building a graph, whose failure the graph remembers.
template <typename Step>
int32_t build(gkfuse_graph* graph, Step step) {
  return guarded([&] {
    if (not_null(graph, "graph")->first_error) std::rethrow_exception(graph->first_error);
    try {
      return static_cast<int32_t>(step());
    } catch (...) {
      graph->first_error = std::current_exception();
      throw;
    }
  });
}

const char* or_else(const char* text, const char* fallback) {
  return text != nullptr && *text != '\0' ? text : fallback;
}

TensorType to_type(gkfuse_graph& graph, const gkfuse_type& type) {
  if (type.dtype == nullptr) return token_type();
  TensorType result{parse_dtype(type.dtype), {}};
  for (const int64_t extent : array_at(type.shape, type.rank, "shape")) {
    if (extent < -1) throw BadInput("expected an extent or -1, found {}", extent);
    result.shape.push_back(extent == -1 ? Extent::symbol(fmt::format("${}", graph.symbols++)) : extent);
  }
  result.bytes();  // Refuses a size that overflows.
  return result;
}

AttrValue to_value(const AttrDef& def, const gkfuse_attribute& given) {
  const auto wants = [&]<typename T>(T) { return std::holds_alternative<T>(def.fallback); };
  if (given.text != nullptr) {
    if (wants(DType{})) return parse_dtype(given.text);
    if (wants(Layout{})) return parse_layout(given.text);
    return std::string(given.text);
  }
  if (given.real != nullptr) return *given.real;
  const std::span<const int64_t> list = array_at(given.integers, given.integer_count, "integers");
  if (list.size() == 1 && wants(bool{})) return list[0] != 0;
  if (list.size() == 1 && wants(int64_t{})) return list[0];
  if (list.size() == 1 && wants(double{})) return static_cast<double>(list[0]);
  if (wants(Shape{})) return Shape(list.begin(), list.end());
  return Ints(list.begin(), list.end());
}

Attributes to_attributes(const OpDef& op, const gkfuse_node_description& description) {
  Attributes attrs;
  for (const gkfuse_attribute& given : array_at(description.attributes, description.attribute_count, "attributes")) {
    const std::string_view name = not_null(given.name, "name");
    if (Marks::is_name(name)) continue;
    const AttrDef* def = op.find_attr(name);
    if (def == nullptr) throw Unsupported("gkfuse's {} has no attribute '{}'", op.name, name);
    attrs.set({def->name, to_value(*def, given)});
  }
  return attrs;
}

HostNode to_node(gkfuse_graph& graph, const gkfuse_node_description& description) {
  HostNode node{
      {or_else(description.source_op, or_else(description.op, "Opaque")), or_else(description.source_name, "")}};
  // Clustering tells the pieces of one operator by their source.
  if (node.source.name.empty()) node.source.name = std::to_string(graph.host.graph().nodes().size());
  for (const gkfuse_attribute& given : array_at(description.attributes, description.attribute_count, "attributes")) {
    if (!Marks::is_name(not_null(given.name, "name"))) continue;
    node.source.marks.set(given.name, to_string(to_value({.fallback = int64_t{0}}, given)));
  }
  for (const gkfuse_value operand : array_at(description.operands, description.operand_count, "operands")) {
    node.operands.push_back(operand);
  }
  for (const gkfuse_type& type : array_at(description.results, description.result_count, "results")) {
    node.results.push_back(to_type(graph, type));
  }
  return node;
}

/// An operator that was defined after the graph was created counts too.
std::shared_ptr<const OpDef> operator_named(const gkfuse_graph& graph, const char* name) {
  const std::scoped_lock lock(graph.operators->mutex);
  return graph.operators->table.at(name).shared();
}

const Graph& graph_with(const gkfuse_graph* graph, gkfuse_value value) {
  const Graph& whole = not_null(graph, "graph")->host.graph();
  if (static_cast<ValueId>(value) >= whole.value_count()) throw BadInput("the graph has no value {}", value);
  return whole;
}

NodeId add_node(gkfuse_graph& graph, const gkfuse_node_description& description) {
  const HostNode node = to_node(graph, description);
  const std::string reason = or_else(description.reason, "");
  if (description.op == nullptr) return graph.host.add_opaque(node, reason.empty() ? "the host keeps it" : reason);
  try {
    const std::shared_ptr<const OpDef> op = operator_named(graph, description.op);
    const Attributes attrs = to_attributes(*op, description);
    return reason.empty() ? graph.host.add_operator(node, *op, attrs) : graph.host.add_kept(node, *op, attrs, reason);
  } catch (const Unsupported& refusal) {
    return graph.host.add_opaque(node, refusal.what());
  }
}

}  // namespace

gkfuse_graph* gkfuse_graph_create(gkfuse_compiler* compiler, const char* name) {
  return guarded([&] {
    const std::scoped_lock lock(not_null(compiler, "compiler")->mutex);
    return new gkfuse_graph{compiler->compiler, compiler->operators, {or_else(name, "graph"), compiler->options}};
  });
}

void gkfuse_graph_destroy(gkfuse_graph* graph) { delete graph; }

gkfuse_value gkfuse_add_input(gkfuse_graph* graph, const char* name, gkfuse_type type) {
  return build(graph, [&] { return graph->host.add_input(or_else(name, "input"), to_type(*graph, type)); });
}

gkfuse_value gkfuse_add_constant(gkfuse_graph* graph, gkfuse_type type, const void* data) {
  return build(graph, [&] {
    const Tensor tensor(to_type(*graph, type));
    std::ranges::copy(array_at(static_cast<const std::byte*>(data), tensor.bytes().size(), "data"),
                      tensor.bytes().data());
    return graph->host.add_constant(tensor);
  });
}

gkfuse_value gkfuse_add_number(gkfuse_graph* graph, const char* dtype, double number) {
  return build(graph, [&] {
    return graph->host.add_constant(Tensor(Scalar::of(parse_dtype(not_null(dtype, "dtype")), number)));
  });
}

gkfuse_node gkfuse_add_node(gkfuse_graph* graph, const gkfuse_node_description* description, gkfuse_value* results) {
  return build(graph, [&] {
    const std::span<gkfuse_value> ids =
        array_at(results, not_null(description, "description")->result_count, "results");
    const NodeId node = add_node(*graph, *description);
    std::copy_n(graph->host.graph().nodes()[node].results.begin(), ids.size(), ids.begin());
    return node;
  });
}

int gkfuse_apply(gkfuse_graph* graph, const gkfuse_node_description* description, gkfuse_value* first_result) {
  return guarded([&] {
    const char* name = not_null(not_null(description, "description")->op, "op");
    not_null(first_result, "first_result");
    const std::shared_ptr<const OpDef> op = operator_named(*not_null(graph, "graph"), name);
    const NodeId id = in_context(
        name, [&] { return graph->host.apply(to_node(*graph, *description), *op, to_attributes(*op, *description)); });
    const Node& node = graph->host.graph().nodes()[id];
    *first_result = static_cast<gkfuse_value>(node.result());
    return static_cast<int>(node.results.size());
  });
}

int gkfuse_add_order(gkfuse_graph* graph, gkfuse_node before, gkfuse_node after) {
  return build(graph, [&] {
    graph->host.add_order(before, after);
    return GKFUSE_OK;
  });
}

int gkfuse_add_output(gkfuse_graph* graph, gkfuse_value value) {
  return build(graph, [&] {
    graph->host.add_output(value);
    return GKFUSE_OK;
  });
}

int gkfuse_add_named_output(gkfuse_graph* graph, const char* name, gkfuse_value value) {
  return build(graph, [&] {
    graph->host.add_output(value, not_null(name, "name"));
    return GKFUSE_OK;
  });
}

gkfuse_value gkfuse_value_storage(const gkfuse_graph* graph, gkfuse_value value) {
  return guarded([&] { return static_cast<gkfuse_value>(graph_with(graph, value).storage(value)); });
}

int gkfuse_value_type(gkfuse_graph* graph, gkfuse_value value, gkfuse_type* type) {
  return guarded([&]() -> int {
    const TensorType& own = graph_with(graph, value).type(value);
    graph->lent_shape.clear();
    for (const Extent& extent : own.shape) graph->lent_shape.push_back(extent.is_static() ? extent.value() : -1);
    *not_null(type, "type") = {to_string(own.dtype).data(), graph->lent_shape.data(), own.shape.size()};
    return GKFUSE_OK;
  });
}

const char* gkfuse_graph_dot(const gkfuse_graph* graph) {
  return guarded([&] { return lend(to_dot(not_null(graph, "graph")->host.graph())); });
}

int gkfuse_graph_save(const gkfuse_graph* graph, const char* path) {
  return guarded([&]() -> int {
    if (not_null(graph, "graph")->first_error) std::rethrow_exception(graph->first_error);
    verify(graph->host.graph());
    save_case(not_null(path, "path"), {graph->host.graph()});
    return GKFUSE_OK;
  });
}

int gkfuse_fuse(gkfuse_graph* graph) {
  return build(graph, [&] {
    graph->regions = graph->compiler->fuse(graph->host);
    return graph->regions.size();
  });
}
