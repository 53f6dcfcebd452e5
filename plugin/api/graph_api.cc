#include <algorithm>

#include "dialects/imperative/from_graph.h"
#include "dialects/imperative/functionalize.h"
#include "dialects/imperative/table_call.h"
#include "formats/dot.h"
#include "formats/saved/saved_graph.h"
#include "ir/extent_parser.h"
#include "ir/verifier.h"
#include "plugin/api/boundary.h"
#include "runtime/specialize.h"

using namespace gkfuse;

namespace {

const char* or_else(const char* text, const char* fallback) {
  return text != nullptr && *text != '\0' ? text : fallback;
}

TensorType to_type(gkfuse_graph& graph, const gkfuse_type& type) {
  if (type.dtype == nullptr) return token_type();
  const std::span<const int64_t> shape = array_at(type.shape, type.rank, "shape");
  return graph.host.type_for(parse_dtype(type.dtype), {shape.begin(), shape.end()});
}

AttrValue to_value(const AttrDef& def, const gkfuse_attribute& given) {
  const auto wants = [&]<typename T>(T) { return std::holds_alternative<T>(def.fallback); };
  if (given.text != nullptr) {
    if (wants(DType{})) return parse_dtype(given.text);
    if (wants(Layout{})) return parse_layout(given.text);
    if (wants(Shape{})) return parse_shape(given.text);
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

Source source_of(const gkfuse_graph& graph, const gkfuse_node_description& description) {
  Source source{or_else(description.source_op, or_else(description.op, "Opaque")),
                or_else(description.source_name, ""),
                {},
                graph.site};
  // Clustering tells the pieces of one operator by their source.
  if (source.name.empty()) source.name = std::to_string(graph.host.skeleton().nodes().size());
  for (const gkfuse_attribute& given : array_at(description.attributes, description.attribute_count, "attributes")) {
    if (!Marks::is_name(not_null(given.name, "name"))) continue;
    source.marks.set(given.name, to_string(to_value({.fallback = int64_t{0}}, given)));
  }
  return source;
}

std::vector<ValueId> operands_of(const gkfuse_graph& graph, const gkfuse_node_description& description) {
  std::vector<ValueId> operands;
  for (const gkfuse_value operand : array_at(description.operands, description.operand_count, "operands")) {
    operands.push_back(graph.host.value(operand).id());
  }
  return operands;
}

std::vector<TensorType> results_of(gkfuse_graph& graph, const gkfuse_node_description& description) {
  std::vector<TensorType> types;
  for (const gkfuse_type& type : array_at(description.results, description.result_count, "results")) {
    types.push_back(to_type(graph, type));
  }
  return types;
}

/// An operator that was defined after the graph was created counts too.
std::shared_ptr<const OpDef> operator_named(const gkfuse_graph& graph, const char* name) {
  const std::scoped_lock lock(graph.operators->mutex);
  return graph.operators->table.at(name).shared();
}

NodeId add_operator(gkfuse_graph& graph, const gkfuse_node_description& description,
                    const std::vector<TensorType>& results) {
  const std::shared_ptr<const OpDef> op = operator_named(graph, description.op);
  std::vector<DType> dtypes;
  dtypes.reserve(results.size());
  for (const TensorType& type : results) dtypes.push_back(type.dtype);
  Statement statement = table_call(graph.host, source_of(graph, description), op, operands_of(graph, description),
                                   to_attributes(*op, description), dtypes);
  statement.reason = or_else(description.reason, "");
  return graph.host.add(std::move(statement), results);
}

NodeId add_node(gkfuse_graph& graph, const gkfuse_node_description& description) {
  Statement opaque{source_of(graph, description),
                   operands_of(graph, description),
                   {},
                   or_else(description.reason, "the host keeps it")};
  std::vector<TensorType> results = results_of(graph, description);
  if (description.op == nullptr) return graph.host.add_declared(std::move(opaque), std::move(results));
  std::vector<ValueId> written;
  try {
    for (const Update& update : operator_named(graph, description.op)->updates) {
      if (update.operand < opaque.operands.size()) written.push_back(opaque.operands[update.operand]);
    }
    return add_operator(graph, description, results);
  } catch (const Refusal& refusal) {  // The host may well take operands that are bad input to us.
    opaque.reason = or_else(description.reason, refusal.what());
  }
  const NodeId id = graph.host.add_declared(std::move(opaque), std::move(results));
  for (const ValueId target : written) graph.host.declare_write(id, target);
  return id;
}

Tensor tensor_at(const TensorType& type, const void* data) {
  Tensor tensor(type);
  std::ranges::copy(array_at(static_cast<const std::byte*>(data), tensor.bytes().size(), "data"),
                    tensor.bytes().data());
  return tensor;
}

/// Whether it is one number, or as few integers as the paddings of a tensor are.
bool is_setting(const TensorType& type) {
  constexpr int64_t kMostPaddings = 16;
  return type.stored_count().value() <= (is_integer(type.dtype) ? kMostPaddings : 1);
}

/// For a step that gives nothing.
template <typename Step>
int declare(gkfuse_graph* graph, Step step) {
  return build(graph, [&] {
    step(graph->host);
    return GKFUSE_OK;
  });
}

}  // namespace

gkfuse_graph* gkfuse_graph_create(gkfuse_compiler* compiler, const char* name) {
  return guarded([&] {
    const std::scoped_lock lock(not_null(compiler, "compiler")->mutex);
    return new gkfuse_graph{compiler->compiler, compiler->operators, compiler->options,
                            ImperativeGraph(or_else(name, "graph"))};
  });
}

void gkfuse_graph_destroy(gkfuse_graph* graph) { delete graph; }

gkfuse_graph* gkfuse_graph_load(gkfuse_compiler* compiler, const char* path) {
  return guarded([&] {
    const auto operators = [&] {
      const std::scoped_lock lock(not_null(compiler, "compiler")->operators->mutex);
      return compiler->operators->table;
    };
    const Case loaded = in_context(not_null(path, "path"), [&] { return load_case(path, operators()); });
    std::unique_ptr<gkfuse_graph> graph(not_null(gkfuse_graph_create(compiler, ""), "graph"));
    graph->host = to_imperative(loaded.graph);
    graph->options.fast_math |= loaded.fast_math;
    for (const Port& input : graph->host.skeleton().inputs()) {
      if (const auto weight = loaded.weights.find(input.name); weight != loaded.weights.end())
        graph->host.declare_expected(input.value, fit_tensor(weight->second, graph->host.value(input.value).type()));
    }
    return graph.release();
  });
}

int gkfuse_graph_ports(const gkfuse_graph* graph, void (*visit)(void* context, const gkfuse_port* port),
                       void* context) {
  return guarded([&]() -> int {
    const ImperativeGraph& host = not_null(graph, "graph")->host;
    const auto show = [&](const Port& port, bool is_output) {
      const std::optional<Tensor>& expected = host.variable(port.value).expected;
      const gkfuse_port shown{port.name.c_str(), static_cast<gkfuse_value>(port.value), is_output ? 1 : 0,
                              expected && !is_output ? expected->bytes().data() : nullptr};
      not_null(visit, "visit")(context, &shown);
    };
    for (const Port& input : host.skeleton().inputs()) show(input, false);
    for (const Port& output : host.skeleton().outputs()) show(output, true);
    return GKFUSE_OK;
  });
}

int gkfuse_set_call_site(gkfuse_graph* graph, const char* scope, const char* line) {
  return guarded([&]() -> int {
    not_null(graph, "graph")->site = {or_else(scope, ""), or_else(line, "")};
    return GKFUSE_OK;
  });
}

int gkfuse_count_operator(gkfuse_graph* graph, const char* op, const char* reason, int64_t bytes) {
  return guarded([&]() -> int {
    Journal& journal = not_null(graph, "graph")->compiler->journal();
    journal.count({not_null(op, "op"), or_else(reason, ""), 1, bytes, graph->site});
    return GKFUSE_OK;
  });
}

gkfuse_value gkfuse_add_input(gkfuse_graph* graph, const char* name, gkfuse_type type) {
  return build(graph, [&] { return graph->host.add_input(or_else(name, "input"), to_type(*graph, type)); });
}

gkfuse_value gkfuse_add_constant(gkfuse_graph* graph, gkfuse_type type, const void* data) {
  return build(graph, [&] { return graph->host.add_constant(tensor_at(to_type(*graph, type), data)); });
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
    std::copy_n(graph->host.skeleton().nodes()[node].results.begin(), ids.size(), ids.begin());
    return node;
  });
}

int gkfuse_apply(gkfuse_graph* graph, const gkfuse_node_description* description, gkfuse_value* first_result) {
  return guarded([&] {
    const char* name = not_null(not_null(description, "description")->op, "op");
    not_null(first_result, "first_result");
    operator_named(*not_null(graph, "graph"), name);
    const NodeId id =
        in_context(name, [&] { return add_operator(*graph, *description, results_of(*graph, *description)); });
    const Node& node = graph->host.skeleton().nodes()[id];
    *first_result = static_cast<gkfuse_value>(node.result());
    return static_cast<int>(node.results.size());
  });
}

int gkfuse_add_order(gkfuse_graph* graph, gkfuse_node before, gkfuse_node after) {
  return declare(graph, [&](ImperativeGraph& host) { host.add_order(before, after); });
}

int gkfuse_add_output(gkfuse_graph* graph, gkfuse_value value) {
  return declare(graph, [&](ImperativeGraph& host) { host.add_output(value); });
}

int gkfuse_add_named_output(gkfuse_graph* graph, const char* name, gkfuse_value value) {
  return declare(graph, [&](ImperativeGraph& host) { host.add_output(value, not_null(name, "name")); });
}

int gkfuse_declare_shape(gkfuse_graph* graph, gkfuse_value value, const char* shape) {
  return declare(graph,
                 [&](ImperativeGraph& host) { host.declare_shape(value, parse_shape(not_null(shape, "shape"))); });
}

gkfuse_value gkfuse_add_symbolic_input(gkfuse_graph* graph, const char* name, const char* dtype, const char* shape) {
  return guarded([&] {
    ImperativeGraph& host = not_null(graph, "graph")->host;
    const Shape named = parse_shape(not_null(shape, "shape"));
    Ints open;
    for (const Extent& extent : named) open.push_back(extent.is_static() ? extent.value() : -1);
    const ValueId input =
        host.add_input(or_else(name, "input"), host.type_for(parse_dtype(not_null(dtype, "dtype")), open));
    host.declare_shape(input, named);
    return static_cast<gkfuse_value>(input);
  });
}

int gkfuse_declare_view(gkfuse_graph* graph, gkfuse_value result, gkfuse_value base) {
  return declare(graph, [&](ImperativeGraph& host) {
    if (host.variable(result).sharing != Sharing::kAlias) host.declare_sharing(result, Sharing::kView, base);
  });
}

int gkfuse_declare_write(gkfuse_graph* graph, gkfuse_node node, gkfuse_value target, gkfuse_value result) {
  return declare(graph, [&](ImperativeGraph& host) {
    host.declare_write(node, target);
    if (result >= 0) host.declare_sharing(result, Sharing::kAlias, target);
  });
}

int gkfuse_declare_expected(gkfuse_graph* graph, gkfuse_value input, const void* data) {
  return declare(graph, [&](ImperativeGraph& host) {
    const TensorType type = host.value(input).type();
    const bool is_weight = host.variable(input).expected.has_value();
    if (is_weight || is_setting(type) || graph->options.exports_for_ascend)
      host.declare_expected(input, tensor_at(type, data));
  });
}

int gkfuse_node_is_understood(const gkfuse_graph* graph, gkfuse_node node) {
  return guarded([&] {
    const ImperativeGraph& host = not_null(graph, "graph")->host;
    if (static_cast<NodeId>(node) >= host.skeleton().nodes().size()) throw BadInput("the graph has no node {}", node);
    return host.statement(node).emit || host.statement(node).is_folded ? 1 : 0;
  });
}

gkfuse_value gkfuse_value_storage(const gkfuse_graph* graph, gkfuse_value value) {
  return guarded([&] { return static_cast<gkfuse_value>(not_null(graph, "graph")->host.without_aliases(value)); });
}

const char* gkfuse_value_shape(const gkfuse_graph* graph, gkfuse_value value) {
  return guarded([&] {
    Shape shape = not_null(graph, "graph")->host.value(value).shape();
    for (Extent& extent : shape) {
      const auto is_unnamed = [](const Extent::Factor& factor) {
        return factor.operand || factor.name.starts_with('$');
      };
      if (std::ranges::any_of(extent.factors(), is_unnamed)) extent = -1;
    }
    return lend(to_string(shape));
  });
}

int gkfuse_value_type(gkfuse_graph* graph, gkfuse_value value, gkfuse_type* type) {
  return guarded([&]() -> int {
    const TensorType own = not_null(graph, "graph")->host.value(value).type();
    graph->lent_shape.clear();
    for (const Extent& extent : own.shape) graph->lent_shape.push_back(extent.is_static() ? extent.value() : -1);
    *not_null(type, "type") = {to_string(own.dtype).data(), graph->lent_shape.data(), own.shape.size()};
    return GKFUSE_OK;
  });
}

const char* gkfuse_graph_dot(const gkfuse_graph* graph) {
  return guarded([&] { return lend(to_dot(functionalize(not_null(graph, "graph")->host).graph)); });
}

int gkfuse_graph_save(const gkfuse_graph* graph, const char* path) {
  return guarded([&]() -> int {
    if (not_null(graph, "graph")->first_error) std::rethrow_exception(graph->first_error);
    Case saved{.graph = functionalize(graph->host).graph, .fast_math = graph->options.fast_math};
    for (const Port& input : graph->host.skeleton().inputs()) {
      if (const std::optional<Tensor>& weight = graph->host.variable(input.value).expected)
        saved.weights[input.name] = *weight;
    }
    verify(saved.graph);
    save_case(not_null(path, "path"), saved);
    return GKFUSE_OK;
  });
}

int gkfuse_fuse(gkfuse_graph* graph) {
  return build(graph, [&] {
    graph->mindspore.finish();
    graph->regions = graph->compiler->fuse(graph->host, graph->options);
    return graph->regions.size();
  });
}

int gkfuse_unstated_orders(const gkfuse_graph* graph,
                           void (*visit)(void* context, gkfuse_node before, gkfuse_node after), void* context) {
  return guarded([&]() -> int {
    const ImperativeGraph& host = not_null(graph, "graph")->host;
    for (const auto& [before, after] : unstated_orders(host, find_hazards(host))) {
      not_null(visit, "visit")(context, static_cast<gkfuse_node>(before), static_cast<gkfuse_node>(after));
    }
    return GKFUSE_OK;
  });
}
