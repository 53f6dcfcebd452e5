// The writer of gkfuse's own format, which formats/saved/gkfuse.proto defines.
#include <google/protobuf/text_format.h>
#include <saved/gkfuse.pb.h>
#include <xxhash.h>

#include "formats/formulas/user_operators.h"
#include "formats/saved/saved_graph.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

void encode(const Extent& extent, proto::Extent& out);

void encode(const Extent::Factor& factor, proto::Extent::Term& out) {
  switch (factor.kind) {
    case Extent::Factor::Kind::kSymbol:
      return out.add_symbols(factor.name);
    case Extent::Factor::Kind::kPositivePart:
      return encode(*factor.operand, *out.add_positive_parts());
    case Extent::Factor::Kind::kQuotient:
      proto::Extent::Quotient& quotient = *out.add_quotients();
      quotient.set_divisor(factor.divisor);
      return encode(*factor.operand, *quotient.mutable_dividend());
  }
}

void encode(const Extent& extent, proto::Extent& out) {
  for (const auto& [factors, coefficient] : extent.polynomial()) {
    if (factors.empty()) {
      out.set_number(coefficient);
      continue;
    }
    proto::Extent::Term& term = *out.add_terms();
    term.set_coefficient(coefficient);
    for (const Extent::Factor& factor : factors) encode(factor, term);
  }
}

void encode(const Shape& shape, proto::Shape& out) {
  for (const Extent& extent : shape) encode(extent, *out.add_extents());
}

void encode(const TensorType& type, proto::Type& out) {
  out.set_dtype(std::string(to_string(type.dtype)));
  encode(type.shape, *out.mutable_shape());
  if (type.layout != Layout::kRowMajor) out.set_layout(std::string(to_string(type.layout)));
}

class Writer {
 public:
  explicit Writer(int64_t inline_bytes) : inline_bytes_left_(inline_bytes) {}

  const std::vector<std::string_view>& external_data() const { return external_; }

  void write(const Case& saved, proto::File& out) {
    out.set_version(kSavedGraphVersion);
    out.set_flushes_subnormals(saved.flushes_subnormals);
    out.set_fast_math(saved.fast_math);
    write(saved.graph, *out.mutable_graph());
    for (const auto& [name, tensor] : saved.inputs) write(name, tensor, *out.add_inputs());
    for (const auto& [name, tensor] : saved.expected) write(name, tensor, *out.add_expected());
    for (const auto& [name, tensor] : saved.weights) write(name, tensor, *out.add_weights());
    for (const std::string& text : user_definitions(saved.graph)) out.add_user_operators(text);
  }

 private:
  void write(const Graph& graph, proto::Graph& out) {
    // A graph in memory may have gained inputs after its first nodes.
    std::vector<uint32_t> numbers(graph.value_count());
    uint32_t next = 0;
    out.set_name(graph.name);
    for (const Port& port : graph.inputs()) {
      numbers[port.value] = next++;
      proto::Input& input = *out.add_inputs();
      input.set_name(port.name);
      encode(graph.type(port.value), *input.mutable_type());
    }
    for (const Node& node : graph.nodes()) {
      proto::Node& message = *out.add_nodes();
      write(node, message);
      for (const ValueId operand : node.operands) message.add_operands(numbers[operand]);
      for (const ValueId result : node.results) {
        numbers[result] = next++;
        encode(graph.type(result), *message.add_results());
      }
    }
    for (const Port& port : graph.outputs()) {
      proto::Output& output = *out.add_outputs();
      output.set_name(port.name);
      output.set_value(numbers[port.value]);
    }
    for (const Cut& cut : graph.cuts) {
      proto::Cut& message = *out.add_cuts();
      message.set_value(numbers[cut.value]);
      message.set_consumer(cut.consumer);
      message.set_reason(cut.reason);
    }
  }

  void write(const Node& node, proto::Node& out) {
    out.set_source_op(node.source.op);
    out.set_source_name(node.source.name);
    out.set_source_scope(node.source.site.scope);
    out.set_source_line(node.source.site.line);
    for (const auto& [name, text] : node.source.marks.entries()) {
      proto::Mark& mark = *out.add_marks();
      mark.set_name(name);
      mark.set_text(text);
    }
    for (const Attribute& attribute : node.attrs) write(attribute, *out.add_attributes());
    if (!node.kernel) return out.set_op(node.op->name);
    proto::Kernel& kernel = *out.mutable_kernel();
    kernel.set_name(node.kernel->name);
    kernel.set_target(node.kernel->target);
    kernel.set_pattern(node.kernel->pattern);
    kernel.set_saved_bytes(node.kernel->saved_bytes);
    write(node.kernel->body, *kernel.mutable_body());
  }

  void write(const Attribute& attribute, proto::Attribute& out) {
    out.set_name(std::string(attribute.name));
    const AttrValue* value = &attribute.value;
    if (const auto* boolean = std::get_if<bool>(value)) out.set_boolean(*boolean);
    if (const auto* integer = std::get_if<int64_t>(value)) out.set_integer(*integer);
    if (const auto* real = std::get_if<double>(value)) out.set_real(*real);
    if (const auto* text = std::get_if<std::string>(value)) out.set_text(*text);
    if (const auto* list = std::get_if<Ints>(value))
      out.mutable_integers()->mutable_values()->Assign(list->begin(), list->end());
    if (const auto* shape = std::get_if<Shape>(value)) encode(*shape, *out.mutable_shape());
    if (const auto* dtype = std::get_if<DType>(value)) out.set_dtype(std::string(to_string(*dtype)));
    if (const auto* layout = std::get_if<Layout>(value)) out.set_layout(std::string(to_string(*layout)));
    if (const auto* tensor = std::get_if<Tensor>(value)) write(*tensor, *out.mutable_tensor());
    ensure(out.value_case() != proto::Attribute::VALUE_NOT_SET, "every type of attribute can be saved");
  }

  void write(const std::string& name, const Tensor& tensor, proto::NamedTensor& out) {
    out.set_name(name);
    write(tensor, *out.mutable_tensor());
  }

  void write(const Tensor& tensor, proto::Tensor& out) {
    out.set_dtype(std::string(to_string(tensor.dtype())));
    out.mutable_shape()->Assign(tensor.shape().begin(), tensor.shape().end());
    const std::string_view data = tensor.chars();
    if (std::ssize(data) <= inline_bytes_left_) {
      inline_bytes_left_ -= std::ssize(data);
      return out.set_data(data.data(), data.size());
    }
    out.mutable_external()->set_offset(external_bytes_);
    out.mutable_external()->set_xxh3(XXH3_64bits(data.data(), data.size()));
    external_.push_back(data);
    external_bytes_ += data.size();
  }

  int64_t inline_bytes_left_;
  uint64_t external_bytes_ = 0;
  std::vector<std::string_view> external_;
};

}  // namespace

void add_case(FileBatch& batch, const std::filesystem::path& path, const Case& saved, int64_t inline_bytes) {
  google::protobuf::Arena arena;
  proto::File& file = *google::protobuf::Arena::CreateMessage<proto::File>(&arena);
  Writer writer(inline_bytes);
  writer.write(saved, file);
  if (!writer.external_data().empty()) batch.add(data_file_of(path), writer.external_data());

  const std::filesystem::path extension = path.extension();
  std::string content;
  if (extension == ".txtpb" || extension == ".pbtxt" || extension == ".textproto" || extension == ".txt") {
    google::protobuf::TextFormat::Printer printer;
    printer.SetUseShortRepeatedPrimitives(true);
    printer.SetUseUtf8StringEscaping(true);
    ensure(printer.PrintToString(file, &content), "a graph can be printed");
  } else {
    ensure(file.SerializeToString(&content), "a graph fits in a message");
    // Protobuf writes such text, and then refuses to read it.
    if (!file.ParseFromString(content))
      throw BadInput("cannot write {}: a name or a definition is not UTF-8", path.string());
  }
  batch.add(path, {content});
}

}  // namespace gkfuse
