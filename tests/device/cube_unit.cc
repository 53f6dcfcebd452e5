// The cube unit and its memories, which hold matrices as fractals of 16 rows. It has no strides: the sizes in an
// instruction say where each fractal lies.
#include <algorithm>
#include <vector>

#include "ir/extent.h"
#include "tests/device/core.h"

namespace gkfuse::device {
namespace {

constexpr int64_t kFractalRows = 16;
constexpr int64_t kFractalBytes = kFractalRows * kBlockBytes;
constexpr int64_t kSumBytes = 4;
/// Products of fewer fractals than this can overtake each other.
constexpr int64_t kLeastOrderedFractals = 10;

int64_t fractal_at(const void* pointer) {
  if (address_of(pointer) % kFractalBytes != 0) fail("an address is not aligned to a fractal");
  return address_of(pointer);
}

/// In L0A, rows of fractals follow each other.
int64_t left_place(int64_t row, int64_t depth_byte, int64_t depth_bytes) {
  return row / kFractalRows * kFractalRows * depth_bytes + depth_byte / kBlockBytes * kFractalBytes +
         row % kFractalRows * kBlockBytes + depth_byte % kBlockBytes;
}

/// In L1 and L0B, each block's worth of depth has all the lines together.
int64_t blocked_place(int64_t line, int64_t depth_byte, int64_t lines) {
  return (depth_byte / kBlockBytes * lines + line) * kBlockBytes + depth_byte % kBlockBytes;
}

int64_t sum_place(int64_t row, int64_t column, int64_t rows) {
  return ((column / kFractalRows * rows + row) * kFractalRows + column % kFractalRows) * kSumBytes;
}

void load_image(Memory memory, const void* to, const void* from, const ImageLoad& load, const auto& place_of) {
  const Instruction instruction(Pipe::kMte1);
  const int64_t size = load.element_bytes;
  for (int64_t pixel = 0; pixel < load.pixels; ++pixel) {
    for (int64_t channel = 0; channel < load.channels; ++channel) {
      const int64_t source =
          blocked_place(load.first_pixel + pixel, (load.first_channel + channel) * size, load.image_pixels);
      std::ranges::copy(instruction.read(Memory::kL1, block_at(from) + source, size),
                        instruction.write(memory, fractal_at(to) + place_of(pixel, channel), size).begin());
    }
  }
}

uint64_t field(uint64_t bits, int first, int count) { return bits >> first & ((uint64_t{1} << count) - 1); }

}  // namespace

void fill_l1(const void* to, int64_t blocks, const void* element, int element_bytes) {
  const std::span<std::byte> bytes = Instruction(Pipe::kMte2).write(Memory::kL1, block_at(to), blocks * kBlockBytes);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<const std::byte*>(element)[i % element_bytes];
}

void load_left(const void* to, const void* from, const ImageLoad& load, bool transposes) {
  const int64_t size = load.element_bytes;
  load_image(Memory::kL0A, to, from, load, [&](int64_t pixel, int64_t channel) {
    return transposes ? left_place(channel, pixel * size, round_up(load.pixels, kFractalRows) * size)
                      : left_place(pixel, channel * size, load.channels * size);
  });
}

void load_right(const void* to, const void* from, const ImageLoad& load) {
  load_image(Memory::kL0B, to, from, load, [&](int64_t pixel, int64_t channel) {
    return blocked_place(channel, pixel * load.element_bytes, round_up(load.channels, kFractalRows));
  });
}

void load_right_fractals(const void* to, const void* from, int first, int count, int from_stride, int to_gap) {
  const Instruction instruction(Pipe::kMte1);
  for (int64_t i = 0; i < count; ++i) {
    std::ranges::copy(
        instruction.read(Memory::kL1, block_at(from) + (first + i * from_stride) * kFractalBytes, kFractalBytes),
        instruction.write(Memory::kL0B, fractal_at(to) + i * (to_gap + 1) * kFractalBytes, kFractalBytes).begin());
  }
}

void multiply(const void* sums, const void* left, const void* right, const Product& product) {
  const DType dtype = type_of(product.element);
  const int64_t size = byte_size(dtype);
  const int64_t rows = round_up(product.m, kFractalRows);
  const int64_t columns = round_up(product.n, kFractalRows);
  const int64_t depth_bytes = round_up(product.k * size, product.pads_depth ? kFractalRows * size : kBlockBytes);
  const Instruction instruction(Pipe::kCube, rows * columns >= kLeastOrderedFractals * kFractalRows * kFractalRows);
  const auto lines = [&](Memory memory, const void* start, int64_t count, const auto& place_of) {
    std::vector<double> numbers(count * product.k);
    for (int64_t i = 0; i < std::ssize(numbers); ++i) {
      const int64_t address = fractal_at(start) + place_of(i / product.k, i % product.k * size);
      numbers[i] = static_cast<double>(load(dtype, instruction.read(memory, address, size)).real());
    }
    return numbers;
  };
  const auto a =
      lines(Memory::kL0A, left, product.m, [&](int64_t y, int64_t k) { return left_place(y, k, depth_bytes); });
  const auto b =
      lines(Memory::kL0B, right, product.n, [&](int64_t x, int64_t k) { return blocked_place(x, k, columns); });
  for (int64_t y = 0; y < product.m; ++y) {
    for (int64_t x = 0; x < product.n; ++x) {
      const std::span<std::byte> cell =
          instruction.write(Memory::kL0C, block_at(sums) + sum_place(y, x, rows), kSumBytes);
      auto sum = static_cast<float>(product.starts_at_zero ? 0 : load(DType::kFloat32, cell).real());
      for (int64_t k = 0; k < product.k; ++k)
        sum = static_cast<float>(sum + a[y * product.k + k] * b[x * product.k + k]);
      store(Scalar::of(DType::kFloat32, sum), cell);
    }
  }
}

void copy_from_l0c(void* to, Element element, const void* from, uint64_t sizes, uint64_t settings) {
  if (registers().is_atomic) fail("a store is still atomic");
  const bool makes_rows = field(settings, 43, 1) != 0;
  const bool converts = field(settings, 34, 5) != 0;
  const uint64_t activation = field(settings, 39, 3);
  if (!makes_rows || activation > 1) fail("only a store of rows from L0C is modelled, with a ReLU or none");
  const DType dtype = type_of(element);
  if (converts == (dtype == DType::kFloat32)) fail("the store's conversion does not fit its type");
  const auto columns = static_cast<int64_t>(field(sizes, 4, 12));
  const auto rows = static_cast<int64_t>(field(sizes, 16, 16));
  const auto pitch = static_cast<int64_t>(field(sizes, 32, 32));
  const auto stored_rows = static_cast<int64_t>(field(settings, 0, 16));
  const int64_t size = byte_size(dtype);
  const Instruction instruction(Pipe::kFix);
  for (int64_t y = 0; y < rows; ++y) {
    const std::span row(static_cast<std::byte*>(to) + y * pitch * size, columns * size);
    require_allocated(row.data(), std::ssize(row));
    for (int64_t x = 0; x < columns; ++x) {
      const auto cell = instruction.read(Memory::kL0C, block_at(from) + sum_place(y, x, stored_rows), kSumBytes);
      const Real sum = load(DType::kFloat32, cell).real();
      store(Scalar::of(dtype, activation == 1 && sum <= 0 ? 0 : sum), row.subspan(x * size, size));
    }
  }
}

}  // namespace gkfuse::device
