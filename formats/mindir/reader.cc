// Walks the nodes in the order of the program. So a monad means nothing here, and Load and Depend are their first
// argument.
#include "formats/mindir/reader.h"

#include <spdlog/spdlog.h>
#include <algorithm>
#include <set>
#include <unordered_map>

#include "dialects/imperative/functionalize.h"
#include "dialects/imperative/hazards.h"
#include "dialects/mindspore/shape_arithmetic.h"
#include "dialects/mindspore/translator.h"
#include "formats/census.h"
#include "formats/mindir/order.h"
#include "formats/mindir/scopes.h"
#include "formats/mindir/values.h"
#include "ir/limits.h"

namespace gkfuse::mindir {
namespace {

namespace fs = std::filesystem;
using mindspore::Call;
using mindspore::Translator;

constexpr int64_t kNewestVersion = 3;
constexpr std::string_view kReference = "REF::";

/// The first field is a short version, and the second the name of its maker.
bool has_header(std::string_view content) {
  return content.starts_with('\n') && content.substr(0, 32).find("\x12\x09MindSpore") != std::string_view::npos;
}

/// The files of each cipher start with a number of its own, little-endian.
bool is_encrypted(std::string_view content) { return content.size() > 4 && content.substr(1, 3) == "\x5E\x3A\x7F"; }

/// The type in which a number leaves the graph.
DType dtype_for(const Item& number) {
  if (number.as<bool>() != nullptr) return DType::kBool;
  return number.as<double>() != nullptr ? DType::kFloat32 : DType::kInt64;
}

void flatten(const Item& item, Items& leaves) {
  if (item.as<Items>() == nullptr) return leaves.push_back(item);
  for (const Item& part : *item.as<Items>()) flatten(part, leaves);
}

void flatten(const Declared& declared, std::vector<mindspore::Result>& results) {
  if (declared.items) {
    for (const Declared& item : *declared.items) flatten(item, results);
  } else {
    results.push_back(
        {declared.dtype, declared.shape == Ints{kUnknownRank} ? std::nullopt : std::optional(declared.shape)});
  }
}

/// A constant, which can still serve as a setting. Empty unless the call makes a tensor of known integers.
std::optional<Tensor> known_integers(const Call& call) {
  const bool is_list = call.source.op == "TupleToTensor" || call.source.op == "tuple_to_array";
  if ((!is_list && call.source.op != "ScalarToTensor") || call.arguments.empty() || call.results.size() != 1 ||
      !call.results[0].dtype)
    return std::nullopt;
  Items numbers;
  flatten(call.arguments[0], numbers);
  Tensor known(*call.results[0].dtype, is_list ? Ints{std::ssize(numbers)} : Ints{});
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    const Extent* number = numbers[i].as<Extent>();
    if (number == nullptr || !number->is_static() || i >= known.size()) return std::nullopt;
    known.set(i, Scalar::of(known.dtype(), number->value()));
  }
  return known;
}

class Importer {
 public:
  Importer(const proto::Model& model, const fs::path& file, const OpTable& table, const InputHints& hints)
      : graph_(model.graph()),
        folder_(file.parent_path()),
        table_(table),
        hints_(hints),
        program_(file.stem().string(), hints.device),
        translator_(program_, table, Translator::Origin::kFile, [this](const std::string& warning) {
          if (warnings_.insert(warning).second) spdlog::warn("{}", warning);
        }) {
    for (const proto::Primitive& primitive : model.primitives()) primitives_[primitive.name()] = &primitive;
    for (const proto::Graph& function : model.functions())
      items_[std::string(kReference) + function.name()] = items_[function.name()] = {};
  }

  Case import() {
    require_specialised();
    for (const proto::Port& input : graph_.inputs()) add_input(input);
    add_weights();
    Scopes scopes;
    for (const proto::Node* node : in_program_order(graph_, std::bind_front(&Importer::op_of, this))) {
      const std::string& scoped = node->scoped_name();
      const std::string op = op_of(*node);
      const Source source{.op = op, .name = scoped.substr(scoped.rfind('/') + 1), .site = {scopes.add(*node, op)}};
      in_context(to_string(source), [&] { add_node(*node, source); });
    }
    add_outputs();
    translator_.finish();
    return {.graph = functionalize(program_, {hints_.device}).graph, .weights = std::move(weights_)};
  }

 private:
  const proto::Primitive* primitive_of(const proto::Node& node) const {
    const auto found =
        node.op().starts_with(kReference) ? primitives_.find(node.op().substr(kReference.size())) : primitives_.end();
    return found == primitives_.end() ? nullptr : found->second;
  }

  std::string op_of(const proto::Node& node) const {
    const proto::Primitive* primitive = primitive_of(node);
    return primitive != nullptr ? primitive->op() : node.op().starts_with(kReference) ? "Call" : node.op();
  }

  std::string short_name(const std::string& name) const {
    return name.starts_with(graph_.name() + ":") ? name.substr(graph_.name().size() + 1) : name;
  }

  void require_specialised() const {
    const auto is_untyped = [](const proto::Port& input) {
      return input.tensors().empty() && !input.has_type() && input.denotation().empty();
    };
    const auto is_generic = [](const proto::Node& node) {
      return node.op().starts_with("REF::ClassType::") || node.op().starts_with("REF::MetaFuncGraph::");
    };
    if (std::ranges::any_of(graph_.inputs(), is_untyped) || std::ranges::any_of(graph_.nodes(), is_generic)) {
      throw Unsupported(
          "this MindIR is not specialised: it has no types. Export the network with mindspore.export and example "
          "inputs");
    }
  }

  void add_input(const proto::Port& input) {
    const std::string name = short_name(input.name());
    const Declared declared = input.tensors().empty() ? declared_by(input.type()) : declared_by(input.tensors(0));
    if (!declared.dtype) throw Unsupported("the input '{}' is no tensor of a type that gkfuse has", name);
    const Ints shape = hints_.settle(program_.skeleton().inputs().size(), name, *declared.dtype, declared.shape);
    items_[input.name()] = {program_.value(program_.add_input(name, program_.type_for(*declared.dtype, shape)))};
  }

  /// A weight that is only ever loaded is a constant.
  void add_weights() {
    std::set<std::string_view> exposed;
    for (const proto::Node& node : graph_.nodes()) {
      if (op_of(node) != "Load") exposed.insert(node.inputs().begin(), node.inputs().end());
    }
    for (const proto::Tensor& weight : graph_.weights()) {
      const std::string name = short_name(weight.name());
      const Tensor data = in_context("the weight '" + name + "'", [&] { return read_tensor(weight, folder_); });
      if (exposed.contains(weight.name())) weights_[name] = data;
      items_[weight.name()] = {program_.value(weights_.contains(name) ? program_.add_input(name, data.type())
                                                                      : program_.add_constant(data, {"Weight", name}))};
    }
  }

  /// Tuples are flattened, and what is neither a tensor nor a number is dropped.
  void add_outputs() {
    Items outputs;
    for (const proto::Port& output : graph_.outputs()) flatten(lookup(output.name()), outputs);
    for (Item& item : outputs) {
      if (item.is_number()) item = add_call({{"ScalarToTensor"}, {item}}, {dtype_for(item)}, /*has_effect=*/false);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const Value* tensor = outputs[i].as<Value>()) program_.add_output(tensor->id(), fmt::format("output{}", i));
    }
  }

  Item lookup(const std::string& name) const {
    const auto found = items_.find(name);
    if (found == items_.end()) throw BadInput("'{}' is not defined", short_name(name));
    return found->second;
  }

  void add_node(const proto::Node& node, const Source& source) {
    if (node.outputs().size() != 1) throw BadInput("expected one output, found {}", node.outputs().size());
    const std::string& result = node.outputs(0);
    const std::string& op = source.op;
    Call call{source};
    Declared declared;
    const auto read = [&](const auto& attributes, bool has_type) {
      for (const proto::Attribute& attribute : attributes) {
        const bool is_type = attribute.structure().starts_with("shape:") ||
                             (has_type && attribute.name() == "shape" && attribute.structure().empty());
        if (is_type) declared = declared_by(attribute);
        if (!is_type) call.attributes[attribute.name()] = read_item(attribute, program_, folder_);
        if (is_monad(attribute)) monads_.insert(result);
      }
    };
    if (const proto::Primitive* primitive = primitive_of(node)) read(primitive->attributes(), false);
    read(node.attributes(), true);
    read(node.marks(), false);

    bool has_effect = false;
    if (op == "Call" && node.op().starts_with(kReference)) {
      const std::string callee = node.op().substr(kReference.size());
      if (items_.contains(callee)) call.arguments = {lookup(callee)};
    }
    for (const std::string& input : node.inputs()) {
      has_effect = has_effect || monads_.contains(input);
      if (!monads_.contains(input)) call.arguments.push_back(lookup(input));
    }
    const bool passes_on = (op == "Depend" || op == "Load") && !node.inputs().empty();
    if (op == "UpdateState" || (passes_on && monads_.contains(node.inputs(0)))) {
      monads_.insert(result);
      items_[result] = {};
    } else if (passes_on) {
      items_[result] = call.arguments[0];
    } else {
      items_[result] = op == "Constant" ? call.attributes["value"] : add_call(std::move(call), declared, has_effect);
    }
  }

  Item add_call(Call call, const Declared& declared, bool has_effect) {
    flatten(declared, call.results);
    if (const auto effect = call.attributes.find(mindspore::kHasEffect); effect != call.attributes.end())
      effect->second = {has_effect};
    if (std::optional<Item> known = folded(call)) return *std::move(known);
    const NodeId id = translator_.add(std::move(call));
    // An effect that we do not know may be a write to any weight that it is given.
    for (const ValueId operand : program_.statement(id).operands) {
      const bool is_weight = !program_.skeleton().producer(program_.owner(operand));
      if (has_effect && is_weight && !program_.statement(id).emit && !makes_views(program_, id))
        program_.declare_write(id, operand);
    }
    std::span<const ValueId> results = program_.skeleton().nodes()[id].results;
    return arranged(declared, results);
  }

  std::optional<Item> folded(const Call& call) {
    if (const OpDef* op = table_.find(call.source.op); op != nullptr && !op->text.empty()) return std::nullopt;
    if (const std::optional<Tensor> known = known_integers(call))
      return Item{program_.value(program_.add_constant(*known))};
    try {
      return mindspore::fold(call, program_);
    } catch (const Refusal&) {  // It becomes opaque.
      return std::nullopt;
    }
  }

  /// Takes its values from the front of `results`.
  Item arranged(const Declared& declared, std::span<const ValueId>& results) const {
    Items items;
    for (const Declared& item : declared.items.value_or(std::vector<Declared>{}))
      items.push_back(arranged(item, results));
    if (declared.items) return {items};
    if (results.empty()) throw Unsupported("it has more results than gkfuse's operator");
    return {program_.value(std::exchange(results, results.subspan(1)).front())};
  }

  const proto::Graph& graph_;
  const fs::path folder_;
  const OpTable& table_;
  const InputHints& hints_;
  ImperativeGraph program_;
  Translator translator_;
  std::map<std::string, const proto::Primitive*> primitives_;
  std::unordered_map<std::string, Item> items_;
  std::set<std::string> monads_;
  std::set<std::string> warnings_;
  NamedTensors weights_;
};

}  // namespace
}  // namespace gkfuse::mindir

namespace gkfuse {

bool is_mindir(const std::filesystem::path& path, std::string_view content) {
  return path.extension() == ".mindir" || mindir::has_header(content) || mindir::is_encrypted(content);
}

Case read_mindir(const std::filesystem::path& path, std::string_view content, const OpTable& table,
                 const InputHints& hints) {
  if (mindir::is_encrypted(content)) throw Unsupported("this MindIR is encrypted; export it without enc_key");
  limit::kOperators.check(
      count_fields(content, mindir::proto::Model::kGraphFieldNumber, mindir::proto::Graph::kNodesFieldNumber));
  mindir::proto::Model model;
  const google::protobuf::LogSilencer silencer;
  if (!model.ParseFromArray(content.data(), static_cast<int>(content.size())) || model.graph().outputs().empty()) {
    if (mindir::has_header(content)) throw BadInput("this MindIR is damaged or cut short");
    throw BadInput("it is encrypted, or no MindIR at all: it lacks the format's header");
  }
  if (model.version() > mindir::kNewestVersion) {
    throw Unsupported("it has MindIR version {}, and this gkfuse reads up to {}", model.version(),
                      mindir::kNewestVersion);
  }
  if (!model.is_little_endian()) throw Unsupported("it was exported on a big-endian machine");
  return mindir::Importer(model, path, table, hints).import();
}

}  // namespace gkfuse
