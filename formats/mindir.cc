// Walks the nodes in the file's order, in which effects already follow each other as their monads demand. So a monad
// means nothing here: Load reads what a weight holds at that point, and Depend is its first argument.
#include "formats/mindir.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "formats/census.h"
#include "formats/mindir_calls.h"
#include "formats/mindir_folding.h"
#include "formats/mindir_values.h"
#include "ir/extent_ties.h"
#include "ir/limits.h"
#include "ir/notation.h"

namespace gkfuse::mindir {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kNewestVersion = 3;
constexpr std::string_view kReference = "REF::";

/// The first field is a short version, and the second the name of its maker.
bool has_header(std::string_view content) {
  return content.starts_with('\n') && content.substr(0, 32).find("\x12\x09MindSpore") != std::string_view::npos;
}

/// The files of each cipher start with a number of its own, little-endian.
bool is_encrypted(std::string_view content) { return content.size() > 4 && content.substr(1, 3) == "\x5E\x3A\x7F"; }

bool fits(const Declared& declared, const TensorType& type) {
  const auto agrees = [](int64_t said, const Extent& extent) {
    return said == -1 || !extent.is_static() || extent == said;
  };
  return declared.dtype == type.dtype &&
         (declared.shape == Ints{kUnknownRank} || std::ranges::equal(declared.shape, type.shape, agrees));
}

/// The type in which a number leaves the graph.
DType dtype_for(const Item& number) {
  if (number.as<bool>() != nullptr) return DType::kBool;
  return number.as<double>() != nullptr ? DType::kFloat32 : DType::kInt64;
}

void flatten(const Item& item, Items& leaves) {
  if (item.as<Items>() == nullptr) return leaves.push_back(item);
  for (const Item& part : *item.as<Items>()) flatten(part, leaves);
}

class Importer {
 public:
  Importer(const proto::Model& model, const fs::path& file, const OpTable& table)
      : graph_(model.graph()), folder_(file.parent_path()), table_(table), builder_(file.stem().string()) {
    for (const proto::Primitive& primitive : model.primitives()) primitives_[primitive.name()] = &primitive;
    for (const proto::Graph& function : model.functions())
      items_[std::string(kReference) + function.name()] = items_[function.name()] = {};
  }

  Case import(const InputHints& hints) {
    require_specialised();
    for (const proto::Port& input : graph_.inputs()) add_input(input, hints);
    add_weights();
    for (const proto::Node& node : graph_.nodes()) {
      const Source source{op_of(node), node.scoped_name().substr(node.scoped_name().rfind('/') + 1)};
      in_context(to_string(source), [&] { add_node(node, source); });
    }
    add_outputs();
    return {.graph = builder_.finish(), .weights = std::move(weights_)};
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

  TensorType type_of(const Declared& declared) {
    if (declared.shape == Ints{kUnknownRank}) throw Unsupported("the rank of its result is unknown");
    TensorType type{*declared.dtype, {}};
    for (const int64_t extent : declared.shape) {
      if (extent < -1) throw BadInput("expected an extent or -1, found {}", extent);
      type.shape.push_back(extent == -1 ? Extent::symbol(fmt::format("${}", symbols_++)) : extent);
    }
    return type;
  }

  void add_input(const proto::Port& input, const InputHints& hints) {
    const std::string name = short_name(input.name());
    Declared declared = input.tensors().empty() ? declared_by(input.type()) : declared_by(input.tensors(0));
    if (!declared.dtype) throw Unsupported("the input '{}' is no tensor of a type that gkfuse has", name);
    declared.shape = hints.settle(builder_.graph().inputs().size(), name, *declared.dtype, declared.shape);
    items_[input.name()] = {builder_.input(name, type_of(declared))};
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
      builder_.set_source({"Weight", name});
      if (exposed.contains(weight.name())) weights_[name] = data;
      items_[weight.name()] = {weights_.contains(name) ? builder_.input(name, data.type()) : builder_.constant(data)};
    }
  }

  /// Tuples are flattened, and what is neither a tensor nor a number is dropped.
  void add_outputs() {
    Items outputs;
    for (const proto::Port& output : graph_.outputs()) flatten(lookup(output.name()), outputs);
    builder_.set_source({});
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Item item = latest(outputs[i]);
      if (!item.is_number() && item.as<Value>() == nullptr) continue;
      builder_.output(fmt::format("output{}", i), to_tensor(builder_, item, dtype_for(item)));
    }
  }

  Item lookup(const std::string& name) const {
    const auto found = items_.find(name);
    if (found == items_.end()) throw BadInput("'{}' is not defined", short_name(name));
    return with_ties(found->second);
  }

  Item with_ties(Item item) const {
    if (auto* extent = std::get_if<Extent>(&item.content)) {
      for (const Tie& tie : ties_) *extent = extent->substitute({tie});
    } else if (auto* parts = std::get_if<Items>(&item.content)) {
      for (Item& part : *parts) part = with_ties(part);
    }
    return item;
  }

  /// What the memory behind the item holds now.
  Item latest(const Item& item) const {
    const Value* value = item.as<Value>();
    const auto found = value != nullptr ? latest_.find(builder_.graph().storage(value->id())) : latest_.end();
    return found == latest_.end() ? item : Item{found->second};
  }

  /// The same, as a value that later updates leave alone.
  Item load(const Item& item) {
    const Item now = latest(item);
    const Value* value = now.as<Value>();
    const bool may_change = value != nullptr && builder_.graph().is_in_input(value->id());
    return may_change ? Item{builder_.emit(table_.at("Identity"), {*value})[0]} : now;
  }

  void add_node(const proto::Node& node, Source source) {
    if (node.outputs().size() != 1) throw BadInput("expected one output, found {}", node.outputs().size());
    const std::string& result = node.outputs(0);
    builder_.set_source(source);
    Call call{source.op};
    Declared declared;
    const auto read = [&](const auto& attributes, bool has_type) {
      for (const proto::Attribute& attribute : attributes) {
        const bool is_type = attribute.structure().starts_with("shape:") ||
                             (has_type && attribute.name() == "shape" && attribute.structure().empty());
        if (is_type) declared = declared_by(attribute);
        if (!is_type) call.attributes[attribute.name()] = read_item(attribute, builder_, folder_);
        if (is_monad(attribute)) monads_.insert(result);
      }
    };
    if (const proto::Primitive* primitive = primitive_of(node)) read(primitive->attributes(), false);
    read(node.attributes(), true);
    read(node.marks(), false);
    for (const auto& [name, item] : call.attributes) {
      if (Marks::is_name(name) && !item.is_none()) source.marks.set(name, to_string(item));
    }
    builder_.set_source(source);

    bool has_effect = false;
    if (call.op == "Call" && node.op().starts_with(kReference)) {
      const std::string callee = node.op().substr(kReference.size());
      if (items_.contains(callee)) call.arguments = {lookup(callee)};
    }
    for (const std::string& input : node.inputs()) {
      has_effect = has_effect || monads_.contains(input);
      if (!monads_.contains(input)) call.arguments.push_back(lookup(input));
    }
    const bool passes_on = (call.op == "Depend" || call.op == "Load") && !node.inputs().empty();
    if (call.op == "UpdateState" || (passes_on && monads_.contains(node.inputs(0)))) {
      monads_.insert(result);
      items_[result] = {};
    } else if (passes_on) {
      items_[result] = call.op == "Load" ? load(call.arguments[0]) : call.arguments[0];
    } else {
      items_[result] = call.op == "Constant" ? call.attributes["value"] : add_call(call, declared, has_effect);
    }
  }

  static bool is_monad(const proto::Attribute& attribute) {
    constexpr int kStateMonad = 23;
    constexpr int kOutputMonad = 24;
    return attribute.code() == kStateMonad || attribute.code() == kOutputMonad ||
           attribute.structure().starts_with("Monad:");
  }

  Item add_call(Call& call, const Declared& declared, bool has_effect) {
    if (has_effect)
      std::ranges::transform(call.arguments, call.arguments.begin(), [&](const Item& item) { return latest(item); });
    try {
      const Call plain = translate(call, table_, declared.dtype);
      const OpDef& op = table_.at(plain.op);
      if (std::optional<Item> known = fold(plain, op, builder_, declared.dtype)) return *known;
      return add_operator(plain, op, declared);
    } catch (const std::runtime_error& refusal) {  // MindSpore may well take operands that are bad input to us.
      return add_opaque(call, declared, refusal.what(), has_effect);
    }
  }

  Item add_operator(const Call& call, const OpDef& op, const Declared& declared) {
    if (op.kind == OpKind::kOpaque) throw Unsupported("{}", op.note);
    BoundCall bound = bind_call(builder_, op, call.arguments, call.attributes);
    const std::vector<Tie> ties =
        symbols_ > 0 ? ties_needed(op, types_of(bound.operands), bound.attrs) : std::vector<Tie>{};
    const std::vector<TensorType> types = infer_types(op, tied(types_of(bound.operands), ties), bound.attrs);
    const std::vector<Declared> said = declared.items.value_or(std::vector{declared});
    for (size_t i = 0; i < said.size(); ++i) {
      if (i >= types.size()) throw Unsupported("it has more results than gkfuse's {}", op.name);
      // An update's result is only there to be waited for, and old releases declare it as they please.
      if (!fits(said[i], types[i]) && op.updates.empty()) {
        throw Unsupported("its result is not the {} that gkfuse's {} gives", to_string(types[i]), op.name);
      }
    }
    const Graph& graph = builder_.graph();
    for (const Update& update : op.updates) {
      if (!graph.is_in_input(bound.operands[update.operand].id()))
        throw Unsupported("it updates a tensor that is no weight or input");
      bound.operands[update.operand] = latest({bound.operands[update.operand]}).tensor();
    }
    const Values results = builder_.emit_typed(op, bound.operands, bound.attrs, types);
    for (const Tie& tie : ties) builder_.substitute({ties_.emplace_back(tie)});
    for (const Update& update : op.updates)
      latest_[graph.storage(results[update.result].id())] = results[update.result];
    Items items(said.size());
    for (size_t i = 0; i < items.size(); ++i) items[i] = {results[i]};
    return declared.items ? Item{items} : items[0];
  }

  Item add_opaque(const Call& call, const Declared& declared, const std::string& reason, bool has_effect) {
    Items leaves;
    flatten({call.arguments}, leaves);
    Values operands;
    for (const Item& leaf : leaves) {
      if (leaf.as<Value>() != nullptr) operands.push_back(leaf.tensor());
    }
    std::vector<TensorType> types;
    collect_types(declared, types);
    if (types.empty()) types.push_back(kToken);
    const OpDef* named = table_.find(call.op);
    const OpDef& op = named != nullptr && named->kind == OpKind::kOpaque ? *named : table_.at("Opaque");
    const Values results = builder_.emit_typed(op, operands, {attr::kReason(reason)}, types);
    for (const Value operand : operands) {
      // It may have written to a weight, so later readers must wait for it.
      if (!has_effect || !builder_.graph().is_in_input(operand.id())) continue;
      const ValueId storage = builder_.graph().storage(operand.id());
      builder_.set_source({"Load", builder_.source().name});
      latest_[storage] =
          builder_.emit_typed(table_.at("Load"), {operand, results[0]}, {attr::kReason(reason)}, {operand.type()})[0];
    }
    auto next = results.begin();
    return arranged(declared, next);
  }

  void collect_types(const Declared& declared, std::vector<TensorType>& types) {
    if (!declared.items) return types.push_back(declared.dtype ? type_of(declared) : kToken);
    for (const Declared& item : *declared.items) collect_types(item, types);
  }

  static Item arranged(const Declared& declared, Values::const_iterator& next) {
    if (!declared.items) return {*next++};
    Items items;
    for (const Declared& item : *declared.items) items.push_back(arranged(item, next));
    return {items};
  }

  /// Stands for a result that is no tensor.
  static inline const TensorType kToken = {DType::kBool, {0}};

  const proto::Graph& graph_;
  const fs::path folder_;
  const OpTable& table_;
  Builder builder_;
  std::map<std::string, const proto::Primitive*> primitives_;
  std::unordered_map<std::string, Item> items_;
  std::set<std::string> monads_;
  NamedTensors weights_;
  /// By the input that was updated.
  std::map<ValueId, Value> latest_;
  int symbols_ = 0;
  std::vector<Tie> ties_;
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
  return mindir::Importer(model, path, table).import(hints);
}

}  // namespace gkfuse
