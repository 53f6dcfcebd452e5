#include "backends/ascend/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace gkfuse::ascend {
namespace {

template <typename Stored, typename Decode>
void read_as(const std::byte* from, std::span<double> to, Decode decode) {
  for (size_t i = 0; i < to.size(); ++i) {
    Stored element;
    std::memcpy(&element, from + i * sizeof(Stored), sizeof(Stored));
    to[i] = decode(element);
  }
}

template <typename Stored, typename Encode>
void write_as(std::span<const double> from, std::byte* to, Encode encode) {
  for (size_t i = 0; i < from.size(); ++i) {
    const auto element = static_cast<Stored>(encode(from[i]));
    std::memcpy(to + i * sizeof(Stored), &element, sizeof(Stored));
  }
}

constexpr auto kSame = [](auto x) { return x; };

float from_float16(uint32_t bits) {
  const uint32_t size = bits & 0x7fff;
  const float normal = size >= 0x7c00 ? std::bit_cast<float>(size << 13 | 0x7f800000)
                                      : std::bit_cast<float>((size << 13) + (112U << 23));
  const float value = size < 0x400 ? static_cast<float>(size) * 0x1p-24F : normal;
  return bits == size ? value : -value;
}

uint32_t rounded_shift(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

uint32_t to_float16(double number) {
  const float size = std::abs(static_cast<float>(number));
  const uint32_t sign = std::signbit(number) ? 0x8000 : 0;
  if (std::isnan(size)) return 0x7e00;
  // Beside 0.5, the last bit of a float32 is that of a subnormal float16.
  if (size < 0x1p-14F) return sign | (std::bit_cast<uint32_t>(size + 0.5F) & 0x7ff);
  return sign | std::min(rounded_shift(std::bit_cast<uint32_t>(size) - (112U << 23), 13), 0x7c00U);
}

uint32_t to_bfloat16(double number) {
  return std::isnan(number) ? 0x7fc0 : rounded_shift(std::bit_cast<uint32_t>(static_cast<float>(number)), 16);
}

}  // namespace

void read_elements(DType dtype, const std::byte* from, std::span<double> to) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return read_as<float>(from, to, kSame);
    case DType::kFloat16: return read_as<uint16_t>(from, to, from_float16);
    case DType::kBFloat16: return read_as<uint16_t>(from, to, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case DType::kInt32: return read_as<int32_t>(from, to, kSame);
    case DType::kInt8: return read_as<int8_t>(from, to, kSame);
    case DType::kUInt8: return read_as<uint8_t>(from, to, kSame);
    default: break;
  }
  // clang-format on
  for (size_t i = 0; i < to.size(); ++i) to[i] = std::to_integer<int>(from[i / 8]) >> i % 8 & 1;
}

void write_elements(DType dtype, std::span<const double> from, std::byte* to) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return write_as<float>(from, to, kSame);
    case DType::kFloat16: return write_as<uint16_t>(from, to, to_float16);
    case DType::kBFloat16: return write_as<uint16_t>(from, to, to_bfloat16);
    case DType::kInt32: return write_as<int32_t>(from, to, kSame);
    case DType::kInt8: return write_as<int8_t>(from, to, kSame);
    case DType::kUInt8: return write_as<uint8_t>(from, to, kSame);
    default: break;
  }
  // clang-format on
  std::fill_n(to, (from.size() + 7) / 8, std::byte{0});
  for (size_t i = 0; i < from.size(); ++i) to[i / 8] |= static_cast<std::byte>(from[i]) << i % 8;
}

}  // namespace gkfuse::ascend
