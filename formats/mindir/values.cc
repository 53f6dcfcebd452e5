#include "formats/mindir/values.h"

#include <algorithm>
#include <fstream>

#include "ir/errors.h"

namespace gkfuse::mindir {
namespace {

namespace fs = std::filesystem;

/// The codes by which an attribute says what it holds.
enum Code : uint8_t { kBool = 9, kTuple = 20, kList = 21, kScalar = 39 };

std::optional<DType> dtype_of(int code) {
  using enum DType;
  static const std::map<int, DType> types = {{1, kFloat32},    {2, kUInt8},     {3, kInt8},    {4, kUInt16},
                                             {5, kInt16},      {6, kInt32},     {7, kInt64},   {9, DType::kBool},
                                             {10, kFloat16},   {11, kFloat64},  {12, kUInt32}, {13, kUInt64},
                                             {14, kComplex64}, {16, kBFloat16}, {17, kFloat64}};
  return types.contains(code) ? std::optional(types.at(code)) : std::nullopt;
}

bool is_sequence(const proto::Attribute& message) { return message.code() == kTuple || message.code() == kList; }

/// The first generation lists all leaves in a row, and draws their nesting in a text such as "Tuple[a,List[b,c,],],".
template <typename Tree, typename Wrap>
Tree nested(std::string_view structure, std::vector<Tree> leaves, Wrap wrap) {
  constexpr size_t kDeepest = 64;
  std::vector<std::vector<Tree>> open(1);
  auto leaf = leaves.begin();
  for (size_t at = 1; at < structure.size(); ++at) {
    if (structure[at] == '[' && open.size() < kDeepest) {
      open.emplace_back();
    } else if (structure[at] == ']' && open.size() > 1) {
      open.end()[-2].push_back(wrap(std::move(open.back())));
      open.pop_back();
    } else if (structure[at] == ',' && structure[at - 1] >= '0' && structure[at - 1] <= '9' && leaf != leaves.end()) {
      open.back().push_back(std::move(*leaf++));
    }
  }
  return !open[0].empty() ? open[0][0] : leaves.empty() ? Tree{} : leaves[0];
}

fs::path confined(const fs::path& folder, const fs::path& location) {
  const fs::path plain = location.lexically_normal();
  if (plain.empty() || plain.is_absolute() || *plain.begin() == "..") {
    throw BadInput("its data is said to be in '{}', which is outside the model's folder", location.string());
  }
  return folder / plain;
}

Tensor read_external(const TensorType& type, const proto::Tensor::External& place, const fs::path& folder) {
  const fs::path file = confined(folder, place.location());
  std::error_code error;
  const auto available = static_cast<int64_t>(fs::file_size(file, error));
  if (error) throw BadInput("cannot read its data in {}: {}", file.string(), error.message());
  if (place.length() != type.bytes())
    throw BadInput("{} bytes are not the data of {}", place.length(), to_string(type));
  if (place.offset() < 0 || place.offset() > available - place.length())
    throw BadInput("{} is cut short", file.string());
  std::ifstream stream(file, std::ios::binary);
  if (stream.get() == 0) throw Unsupported("{} is big-endian", file.string());
  Tensor tensor(type);
  if (!stream.seekg(place.offset()).read(reinterpret_cast<char*>(tensor.bytes().data()), place.length())) {
    throw BadInput("cannot read its data in {}, which may be encrypted", file.string());
  }
  return tensor;
}

}  // namespace

Declared declared_by(const proto::Tensor& tensor) {
  return {dtype_of(tensor.code()), {tensor.shape().begin(), tensor.shape().end()}};
}

Declared declared_by(const proto::Attribute& type) {
  std::vector<Declared> items;
  for (const proto::Attribute& item : type.items()) items.push_back(declared_by(item));
  if (is_sequence(type)) return {.items = items};
  for (const proto::Tensor& tensor : type.tensors()) items.push_back(declared_by(tensor));
  if (type.code() == kScalar && !items.empty()) return {items[0].dtype};
  return nested(type.structure(), items,
                [](std::vector<Declared> parts) { return Declared{.items = std::move(parts)}; });
}

Tensor read_tensor(const proto::Tensor& message, const fs::path& folder) {
  const Declared declared = declared_by(message);
  if (!declared.dtype) throw Unsupported("MindIR's element type {} is not supported", message.code());
  if (message.compression() != 0) throw Unsupported("its data is compressed");
  const TensorType type{*declared.dtype, {declared.shape.begin(), declared.shape.end()}};
  if (std::ranges::any_of(declared.shape, [](int64_t extent) { return extent < 0; })) {
    throw BadInput("a constant cannot have the type {}", to_string(type));
  }
  if (message.has_external()) return read_external(type, message.external(), folder);
  if (type.bytes() != std::ssize(message.data()))
    throw BadInput("{} bytes are not the data of {}", message.data().size(), to_string(type));
  Tensor tensor(type);
  std::ranges::copy(std::as_bytes(std::span(message.data())), tensor.bytes().begin());
  return tensor;
}

Item read_item(const proto::Attribute& message, ImperativeGraph& graph, const fs::path& folder) {
  Items leaves;
  for (const proto::Attribute& item : message.items()) leaves.push_back(read_item(item, graph, folder));
  if (is_sequence(message)) return {leaves};
  const auto add_integer = [&](int64_t number) {
    leaves.push_back(message.code() == kBool ? Item{number != 0} : Item{Extent(number)});
  };
  const auto add_tensor = [&](const proto::Tensor& tensor) {
    const bool is_type =
        !tensor.has_data() && !tensor.has_external() && tensor.shape().empty() && dtype_of(tensor.code());
    leaves.push_back(is_type ? Item{std::string(to_string(*dtype_of(tensor.code())))}
                             : Item{graph.value(graph.add_constant(read_tensor(tensor, folder)))});
  };
  if (message.has_integer()) add_integer(message.integer());
  if (message.has_single()) leaves.push_back({double{message.single()}});
  if (message.has_real()) leaves.push_back({message.real()});
  if (message.has_text()) leaves.push_back({message.text()});
  if (message.has_tensor()) add_tensor(message.tensor());
  std::ranges::for_each(message.integers(), add_integer);
  for (const double number : message.singles()) leaves.push_back({number});
  for (const double number : message.reals()) leaves.push_back({number});
  for (const std::string& text : message.texts()) leaves.push_back({text});
  std::ranges::for_each(message.tensors(), add_tensor);
  return nested(message.structure(), leaves, [](Items parts) { return Item{std::move(parts)}; });
}

}  // namespace gkfuse::mindir
