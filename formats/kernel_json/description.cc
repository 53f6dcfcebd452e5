#include "formats/kernel_json/description.h"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "formats/census.h"
#include "formats/reading.h"
#include "ir/limits.h"
#include "ir/spelling.h"

namespace gkfuse {
namespace {

using Json = rapidjson::Value;

// Python writes Infinity and NaN for literals, and the iterative parser survives any nesting.
constexpr unsigned kParseFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag |
                                 rapidjson::kParseNanAndInfFlag | rapidjson::kParseValidateEncodingFlag;

/// Leaves numbers to the standard library, since RapidJSON misreads some, such as 0e-40.
class Document : public rapidjson::Document {
 public:
  rapidjson::ParseResult parse(std::string_view text) {
    rapidjson::MemoryStream bytes(text.data(), text.size());
    rapidjson::EncodedInputStream<rapidjson::UTF8<>, rapidjson::MemoryStream> stream(bytes);
    rapidjson::ParseResult result;
    auto fill = [&](rapidjson::Document& /*self*/) {
      return !(result = rapidjson::Reader().Parse<kParseFlags>(stream, *this)).IsError();
    };
    Populate(fill);
    return result;
  }

  // NOLINTNEXTLINE(readability-identifier-naming): RapidJSON calls it.
  bool RawNumber(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    const auto read = [&](auto& number) {
      const auto [end, error] = std::from_chars(text, text + length, number);
      return error == std::errc() && end == text + length;
    };
    if (int64_t number = 0; read(number)) return Int64(number);
    if (uint64_t number = 0; read(number)) return Uint64(number);
    if (double number = 0; read(number)) return Double(number);
    long double beyond_double = 0;
    read(beyond_double);
    return Double(static_cast<double>(beyond_double));
  }
};

std::string_view key_of(const Json::Member& member) { return {member.name.GetString(), member.name.GetStringLength()}; }

const Json* find_or_null(const Json& object, const char* key) {
  if (!object.IsObject()) throw BadInput("expected an object with '{}'", key);
  for (const Json::Member& member : object.GetObject()) {
    if (equal_ignoring_case(key_of(member), key)) return &member.value;
  }
  return nullptr;
}

/// Null counts as absent.
const Json* find(const Json& object, const char* key) {
  const Json* value = find_or_null(object, key);
  return value == nullptr || value->IsNull() ? nullptr : value;
}

/// What is no object is left for `find` to refuse.
void check_object(KernelPart part, const Json& object, UnknownNames& unknown) {
  if (!object.IsObject()) return;
  std::vector<std::string_view> keys;
  keys.reserve(object.MemberCount());
  for (const Json::Member& member : object.GetObject()) keys.push_back(key_of(member));
  check_keys(part, keys, unknown);
}

const Json& require(const Json& object, const char* key) {
  const Json* value = find(object, key);
  if (value == nullptr) throw BadInput("'{}' is missing", key);
  return *value;
}

std::string text(const Json& value, const char* key) {
  if (!value.IsString()) throw BadInput("expected '{}' to be a string", key);
  return {value.GetString(), value.GetStringLength()};
}

std::string text_at(const Json& object, const char* key) { return text(require(object, key), key); }

Json::ConstArray list(const Json& value, const char* key) {
  if (!value.IsArray()) throw BadInput("expected '{}' to be a list", key);
  return value.GetArray();
}

std::optional<Real> number(const Json& value) {
  if (value.IsBool()) return value.GetBool() ? 1 : 0;
  if (value.IsInt64()) return value.GetInt64();
  if (value.IsUint64()) return value.GetUint64();
  return value.IsNumber() ? std::optional<Real>(value.GetDouble()) : std::nullopt;
}

/// A shard strategy is a list of lists, which is only ever compared.
std::string rows_as_text(const Json& rows) {
  std::vector<std::string> texts;
  for (const Json& row : rows.GetArray()) {
    std::vector<Real> numbers;
    for (const Json& item : row.GetArray()) numbers.push_back(number(item).value_or(-1));
    texts.push_back(fmt::format("({})", fmt::join(numbers, ", ")));
  }
  return fmt::format("({})", fmt::join(texts, ", "));
}

Datum datum(const Json& value) {
  if (value.IsString()) return text(value, "value");
  if (const auto single = number(value)) return std::vector<Real>{*single};
  if (!value.IsArray()) return {};
  if (!value.Empty() && std::all_of(value.Begin(), value.End(), std::mem_fn(&Json::IsArray)))
    return rows_as_text(value);
  std::vector<Real> numbers;
  for (const Json& item : value.GetArray()) {
    const std::optional<Real> element = number(item);
    if (!element) return {};
    numbers.push_back(*element);
  }
  return numbers;
}

TensorDescription tensor(const Json& json, UnknownNames& unknown) {
  check_object(KernelPart::kTensor, json, unknown);
  TensorDescription result{.name = text_at(json, "tensor_name")};
  in_context("tensor '" + result.name + "'", [&] {
    result.dtype = parse_dtype(text_at(json, "data_type"));
    const Json::ConstArray shape = list(require(json, "shape"), "shape");
    for (const Json& extent : shape) {
      const int64_t least = shape.Size() == 1 ? kUnknownRank : -1;
      if (!extent.IsInt64() || extent.GetInt64() < least) throw BadInput("expected 'shape' to hold sizes, or -1");
      result.shape.push_back(extent.GetInt64());
    }
    if (result.shape.empty()) result.shape = {1};
    if (const Json* format = find(json, "format")) result.format = spell_format(text(*format, "format"));
    if (const Json* value = find(json, "value")) result.value = datum(*value);
    if (const Json* logical = find(json, "ori_shape")) {
      for (const Json& extent : list(*logical, "ori_shape")) {
        if (!extent.IsInt64()) throw BadInput("expected 'ori_shape' to hold sizes");
        if (extent.GetInt64() >= 0) result.logical_shape.push_back(extent.GetInt64());
      }
    }
    if (const Json* symbols = find(json, "symbolic_shape")) {
      for (const Json& symbol : list(*symbols, "symbolic_shape")) {
        result.symbolic_shape.emplace_back(symbol.IsString() ? symbol.GetString() : "");
      }
    }
  });
  return result;
}

/// Operands come in groups whose boundaries mean nothing.
std::vector<TensorDescription> tensors(const Json* groups, const char* key, UnknownNames& unknown) {
  std::vector<TensorDescription> result;
  if (groups == nullptr) return result;
  for (const Json& group : list(*groups, key)) {
    if (!group.IsArray()) {
      result.push_back(tensor(group, unknown));
      continue;
    }
    for (const Json& member : group.GetArray()) result.push_back(tensor(member, unknown));
  }
  return result;
}

/// An attribute whose value is null is absent, but one that lacks the key is there, with a value that nothing takes.
void add_attribute(const Json& json, OpDescription& op, UnknownNames& unknown) {
  check_object(KernelPart::kAttribute, json, unknown);
  const Json* value = find_or_null(json, "value");
  if (value != nullptr && value->IsNull()) return;
  op.attrs.emplace_back(text_at(json, "name"), value != nullptr ? datum(*value) : Datum());
}

OpDescription operation(const Json& json, UnknownNames& unknown) {
  check_object(KernelPart::kOperator, json, unknown);
  OpDescription op{.name = text_at(json, "name")};
  in_context(op.name, [&] {
    op.inputs = tensors(find(json, "input_desc"), "input_desc", unknown);
    op.outputs = tensors(find(json, "output_desc"), "output_desc", unknown);
    if (op.outputs.empty()) throw BadInput("it has no output");
    const Json* attrs = find(json, "attr");
    if (attrs != nullptr && !(attrs->IsObject() && attrs->ObjectEmpty())) {
      for (const Json& attr : list(*attrs, "attr")) add_attribute(attr, op, unknown);
    }
  });
  return op;
}

/// The keys of JSON that is no kernel deserve no warnings, but one of them may be the cause.
std::string slip_for_operators(const Json& document) {
  if (!document.IsObject()) return "";
  const std::vector<std::string> wanted = {"op_desc"};
  for (const Json::Member& member : document.GetObject()) {
    if (nearest_spelling(key_of(member), wanted)) return fmt::format(", only '{}'", key_of(member));
  }
  return "";
}

/// Each operator has this key, and so has the graph.
int64_t least_operators(std::string_view text) { return count_occurrences(text, R"("output_desc":)") - 1; }

}  // namespace

const Datum* OpDescription::find_attr(std::string_view key) const {
  const auto attr =
      std::ranges::find_if(attrs, [&](const auto& entry) { return equal_ignoring_case(entry.first, key); });
  return attr == attrs.end() ? nullptr : &attr->second;
}

KernelDescription parse_kernel_description(std::string_view text, UnknownNames& unknown) {
  limit::kOperators.check(least_operators(text));
  const auto document = std::make_shared<Document>();
  if (const rapidjson::ParseResult result = document->parse(text); result.IsError()) {
    const std::string_view before = text.substr(0, result.Offset());
    throw BadInput("not valid JSON at line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
                   before.size() - before.rfind('\n'), rapidjson::GetParseError_En(result.Code()));
  }
  if (!document->IsObject() || find(*document, "op_desc") == nullptr) {
    throw BadInput("this JSON does not describe a kernel: it has no 'op_desc'{}", slip_for_operators(*document));
  }
  check_object(KernelPart::kKernel, *document, unknown);
  const Json::ConstArray ops = list(require(*document, "op_desc"), "op_desc");
  limit::kOperators.check(ops.Size());
  return {
      .name = find(*document, "op") != nullptr ? text_at(*document, "op") : "",
      .inputs = tensors(find(*document, "input_desc"), "input_desc", unknown),
      .outputs = tensors(&require(*document, "output_desc"), "output_desc", unknown),
      .op_count = ops.Size(),
      .op =
          [document, ops, &unknown](size_t index) {
            return in_context(fmt::format("op_desc[{}]", index), [&] { return operation(ops[index], unknown); });
          },
  };
}

}  // namespace gkfuse
