#include "formats/saved/reader.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <saved/gkfuse.pb.h>
#include <xxhash.h>

#include <algorithm>
#include <fstream>

#include "formats/census.h"
#include "formats/files.h"
#include "formats/formulas/user_operators.h"
#include "formats/saved/migration.h"
#include "ir/builder.h"
#include "ir/errors.h"
#include "ir/limits.h"

namespace gkfuse {
namespace {

namespace fs = std::filesystem;

/// Of messages in text, whose parser has no limit of its own.
constexpr int kMaxNesting = 64;

Extent decode(const proto::Extent& message) {
  Extent sum = message.number();
  for (const proto::Extent::Term& term : message.terms()) {
    Extent product = term.coefficient();
    for (const std::string& symbol : term.symbols()) product = product * Extent::symbol(symbol);
    for (const proto::Extent& operand : term.positive_parts()) product = product * positive_part(decode(operand));
    for (const proto::Extent::Quotient& quotient : term.quotients()) {
      if (quotient.divisor() < 1) throw BadInput("an extent has the divisor {}", quotient.divisor());
      product = product * ceil_div(decode(quotient.dividend()), quotient.divisor());
    }
    sum = sum + product;
  }
  return sum;
}

Shape decode(const proto::Shape& message) {
  Shape shape;
  for (const proto::Extent& extent : message.extents()) shape.push_back(decode(extent));
  return shape;
}

TensorType decode(const proto::Type& type) {
  return {parse_dtype(type.dtype()), decode(type.shape()),
          type.layout().empty() ? Layout::kRowMajor : parse_layout(type.layout())};
}

class Reader {
 public:
  Reader(const fs::path& path, OpTable table) : data_file_(data_file_of(path)), table_(std::move(table)) {}

  Case read(const proto::File& file) {
    for (const std::string& text : file.user_operators()) table_ = with_user_operators(table_, text);
    Case saved{.graph = read(file.graph()), .flushes_subnormals = file.flushes_subnormals()};
    saved.fast_math = file.fast_math();
    for (const proto::NamedTensor& input : file.inputs()) saved.inputs[input.name()] = read(input.tensor());
    for (const proto::NamedTensor& result : file.expected()) saved.expected[result.name()] = read(result.tensor());
    for (const proto::NamedTensor& weight : file.weights()) saved.weights[weight.name()] = read(weight.tensor());
    return saved;
  }

 private:
  Graph read(const proto::Graph& message) {
    Graph graph;
    graph.name = message.name();
    for (const proto::Input& input : message.inputs()) graph.add_input(input.name(), type_of(input.type()));
    for (const proto::Node& node : message.nodes()) {
      in_context(
          fmt::format("node {} ({})", graph.nodes().size(), node.has_kernel() ? node.kernel().name() : node.op()),
          [&] { add(node, graph); });
    }
    for (const proto::Output& output : message.outputs()) {
      if (output.value() >= graph.value_count()) throw BadInput("the output '{}' is not defined", output.name());
      graph.add_output(output.name(), output.value());
    }
    for (const proto::Cut& cut : message.cuts()) graph.cuts.push_back({cut.value(), cut.consumer(), cut.reason()});
    return graph;
  }

  void add(const proto::Node& message, Graph& graph) {
    Node node;
    node.op = (message.has_kernel() ? kernel_definition() : table_.at(message.op())).shared();
    node.source = {message.source_op().empty() ? node.op->name : message.source_op(), message.source_name()};
    node.source.site = {message.source_scope(), message.source_line()};
    for (const proto::Mark& mark : message.marks()) node.source.marks.set(mark.name(), mark.text());
    for (const ValueId operand : message.operands()) {
      if (operand >= graph.value_count()) throw BadInput("it uses value {} before that is defined", operand);
      node.operands.push_back(operand);
    }
    for (const proto::Attribute& attribute : message.attributes()) {
      const auto def = std::ranges::find(node.op->attrs, attribute.name(), &AttrDef::name);
      if (def == node.op->attrs.end()) throw BadInput("it has no attribute '{}'", attribute.name());
      node.attrs.set({def->name, read(attribute)});
    }
    node.attrs = node.op->complete(node.attrs);
    if (message.has_kernel()) {
      const proto::Kernel& kernel = message.kernel();
      node.kernel = std::make_shared<Kernel>(
          Kernel{kernel.name(), kernel.target(), kernel.pattern(), kernel.saved_bytes(), read(kernel.body())});
    }
    std::vector<TensorType> types;
    for (const proto::Type& type : message.results()) types.push_back(type_of(type));
    adopt_inferred_extents(graph, node, types);
    graph.add_node(std::move(node), std::move(types));
  }

  TensorType type_of(const proto::Type& message) const {
    TensorType type = decode(message);
    type.shape = substitute(std::move(type.shape), inferred_);
    return type;
  }

  /// The release that wrote the file may have been unable to infer a result's extents, and given it symbols of its own.
  void adopt_inferred_extents(const Graph& graph, const Node& node, std::vector<TensorType>& types) {
    std::vector<std::string> known;
    for (const ValueId operand : node.operands) {
      for (const Extent& extent : graph.type(operand).shape) extent.collect_symbols(known);
    }
    const auto is_new = [&](const Extent& extent) {
      return extent.as_symbol() && std::ranges::count(known, *extent.as_symbol()) == 0;
    };
    const auto has_new = [&](const TensorType& type) { return std::ranges::any_of(type.shape, is_new); };
    if (node.op->kind != OpKind::kComposite || std::ranges::none_of(types, has_new)) return;
    std::vector<TensorType> inferred;
    try {
      inferred = infer_types(*node.op, graph.types(node.operands), node.attrs);
    } catch (const Refusal&) {  // The verifier judges that.
    }
    for (size_t i = 0; i < std::min(types.size(), inferred.size()); ++i) {
      for (size_t axis = 0; axis < std::min(types[i].shape.size(), inferred[i].shape.size()); ++axis) {
        Extent& extent = types[i].shape[axis];
        if (is_new(extent) && extent != inferred[i].shape[axis])
          extent = inferred_[*extent.as_symbol()] = inferred[i].shape[axis];
      }
    }
  }

  AttrValue read(const proto::Attribute& message) {
    // clang-format off
    switch (message.value_case()) {
      case proto::Attribute::kBoolean: return message.boolean();
      case proto::Attribute::kInteger: return message.integer();
      case proto::Attribute::kReal: return message.real();
      case proto::Attribute::kText: return message.text();
      case proto::Attribute::kIntegers: return Ints(message.integers().values().begin(), message.integers().values().end());
      case proto::Attribute::kShape: return substitute(decode(message.shape()), inferred_);
      case proto::Attribute::kDtype: return parse_dtype(message.dtype());
      case proto::Attribute::kLayout: return parse_layout(message.layout());
      case proto::Attribute::kTensor: return read(message.tensor());
      case proto::Attribute::VALUE_NOT_SET: break;
    }
    // clang-format on
    throw BadInput("the attribute '{}' has no value", message.name());
  }

  Tensor read(const proto::Tensor& message) {
    const TensorType type{parse_dtype(message.dtype()), {message.shape().begin(), message.shape().end()}};
    const auto size = static_cast<uint64_t>(type.bytes().value());
    const bool is_negative = std::ranges::any_of(message.shape(), [](int64_t extent) { return extent < 0; });
    if (is_negative || (!message.has_external() && message.data().size() != size)) {
      throw BadInput("{} bytes are not the data of {}", message.data().size(), to_string(type));
    }
    if (message.has_external()) return read_external(type, message.external());
    Tensor tensor(type);
    std::ranges::copy(std::as_bytes(std::span(message.data())), tensor.bytes().begin());
    return tensor;
  }

  Tensor read_external(const TensorType& type, const proto::Tensor::External& place) {
    std::error_code error;
    const uint64_t available = fs::file_size(data_file_, error);
    if (error) throw BadInput("cannot read the tensors in {}: {}", data_file_.string(), error.message());
    const int64_t size = type.bytes().value();
    if (static_cast<uint64_t>(size) > available) throw BadInput("{} is cut short", data_file_.string());
    Tensor tensor(type);
    std::ifstream stream(data_file_, std::ios::binary);
    stream.seekg(static_cast<std::streamoff>(place.offset()))
        .read(reinterpret_cast<char*>(tensor.bytes().data()), size);
    if (!stream || XXH3_64bits(tensor.bytes().data(), size) != place.xxh3()) {
      throw BadInput("{} is damaged, or belongs to another graph", data_file_.string());
    }
    return tensor;
  }

  fs::path data_file_;
  OpTable table_;
  Bindings inferred_;
};

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, message);
  }
  std::string text;
};

/// In text, they are told by the way that gkfuse writes those of the outermost graph.
int64_t least_operators(std::string_view content) {
  return content.starts_with(kBinaryStart)
             ? count_fields(content, proto::File::kGraphFieldNumber, proto::Graph::kNodesFieldNumber)
             : count_occurrences(content, "\n  nodes {");
}

/// Returns what is wrong with the content, if anything.
std::string parse(const std::string& content, proto::File& file) {
  const google::protobuf::LogSilencer silencer;
  if (content.starts_with(kBinaryStart)) return file.ParseFromString(content) ? "" : "it is damaged or cut short";
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxNesting);
  return parser.ParseFromString(std::string(without_byte_order_mark(content)), &file) ? "" : error.text;
}

}  // namespace

Case read_saved_graph(const fs::path& path, const std::string& content, const OpTable& table) {
  limit::kOperators.check(least_operators(content));
  google::protobuf::Arena arena;
  proto::File& file = *google::protobuf::Arena::CreateMessage<proto::File>(&arena);
  const std::string problem = parse(content, file);
  if (file.version() > kSavedGraphVersion) {
    throw Unsupported("it has format version {}, and this gkfuse reads up to {}", file.version(), kSavedGraphVersion);
  }
  if (!problem.empty()) throw BadInput("not a saved graph, kernel JSON or MindIR: {}", problem);
  if (file.version() == 0 || !file.has_graph()) throw BadInput("not a saved graph: it lacks a version or a graph");
  migrate(file, table);
  return Reader(path, table).read(file);
}

}  // namespace gkfuse
