#include "formats/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "ir/errors.h"

namespace gkfuse {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// Two bytes of version follow the magic, and then the header's length: two bytes in version 1, and four since.
constexpr size_t kLengthStart = kMagic.size() + 2;
constexpr size_t kOldHeaderStart = kLengthStart + 2;
constexpr size_t kHeaderStart = kLengthStart + 4;
/// Spaces and a newline pad the header, so that the data starts at a multiple of this.
constexpr int64_t kDataAlignment = 64;

/// NumPy's code for the type, without the byte order.
std::string type_code(DType dtype) {
  char kind = is_signed(dtype) ? 'i' : 'u';
  if (dtype == DType::kBool) kind = 'b';
  if (dtype == DType::kComplex64) kind = 'c';
  if (is_float(dtype) && dtype != DType::kBFloat16) kind = 'f';
  return fmt::format("{}{}", kind, byte_size(dtype));
}

std::string type_name(std::string_view code) {
  for (int dtype = 0; dtype <= static_cast<int>(DType::kComplex64); ++dtype) {
    if (type_code(static_cast<DType>(dtype)) == code) return std::string(to_string(static_cast<DType>(dtype)));
  }
  return fmt::format("'{}'", code);
}

/// The rest of the header, from the value of `key` on.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) throw BadInput("the npy header lacks '{}'", key);
  return header.substr(start);
}

Ints parse_shape(std::string_view text) {
  const size_t close = text.find(')');
  if (text[0] != '(' || close == std::string_view::npos) throw BadInput("the npy header's shape is not a tuple");
  Ints shape;
  for (size_t at = text.find_first_not_of(", L", 1); at < close; at = text.find_first_not_of(", L", at)) {
    const auto [end, error] = std::from_chars(&text[at], &text[close], shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) throw BadInput("the npy header's shape is not a tuple of sizes");
    at = end - text.data();
  }
  return shape;
}

/// Removes the header from `bytes`, and returns its text.
std::string_view take_header(std::string_view& bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < kHeaderStart) throw BadInput("this is not an npy file");
  const size_t start = bytes[kMagic.size()] == 1 ? kOldHeaderStart : kHeaderStart;
  size_t length = 0;
  std::memcpy(&length, &bytes[kLengthStart], start - kLengthStart);
  if (bytes.size() < start + length) throw BadInput("the npy header is cut short");
  const std::string_view header = bytes.substr(start, length);
  bytes.remove_prefix(start + length);
  return header;
}

}  // namespace

Tensor parse_npy(std::string_view bytes, DType dtype) {
  const std::string_view header = take_header(bytes);
  const std::string_view quoted = field(header, "descr");
  const std::string_view descr = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  if (code != type_code(dtype)) {
    throw BadInput("expected {}{}, found {}", to_string(dtype), dtype == DType::kBFloat16 ? " as uint16 bits" : "",
                   type_name(code));
  }

  const Ints shape = parse_shape(field(header, "shape"));
  const TensorType type{dtype, {shape.begin(), shape.end()}};
  if (type.bytes() != std::ssize(bytes)) {
    throw BadInput("{} takes {} bytes, but the file holds {}", to_string(type), to_string(type.bytes()), bytes.size());
  }
  Tensor tensor(type);
  const std::span<std::byte> data = tensor.bytes();
  std::ranges::copy(std::as_bytes(std::span(bytes)), data.begin());
  if (descr.starts_with('>')) {
    const int word = dtype == DType::kComplex64 ? 4 : byte_size(dtype);
    for (auto at = data.begin(); at != data.end(); at += word) std::reverse(at, at + word);
  }
  if (!field(header, "fortran_order").starts_with("True")) return tensor;
  const Ints reversed = row_major_strides({shape.rbegin(), shape.rend()});
  return strided_copy(tensor, shape, {reversed.rbegin(), reversed.rend()});
}

void add_npy(FileBatch& batch, const std::filesystem::path& path, const Tensor& tensor) {
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   byte_size(tensor.dtype()) == 1 ? '|' : '<', type_code(tensor.dtype()),
                                   fmt::join(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");
  header.resize(round_up(kOldHeaderStart + header.size() + 1, kDataAlignment) - kOldHeaderStart, ' ');
  header.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                          static_cast<char>(header.size() >> 8)};
  batch.add(path, {kMagic, version_and_length, header, tensor.chars()});
}

}  // namespace gkfuse
