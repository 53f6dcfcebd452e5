// An instruction of the vector unit repeats one operation on eight blocks. The mask picks lanes of each repeat, or else
// says how many elements there are in all.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "tests/device/core.h"

namespace gkfuse::device {
namespace {

constexpr int64_t kRepeatBytes = 256;
constexpr int64_t kBlocksInRepeat = kRepeatBytes / kBlockBytes;
constexpr int kTransposedRows = 16;
/// Of the control register: conversions to integers wrap, and do not saturate.
constexpr uint64_t kWraps = uint64_t{1} << 59;

struct Lane {
  int64_t repeat;
  int64_t index;
};

int64_t size_of(const Operand& operand) { return byte_size(type_of(operand.element)); }

/// By repeat, the lanes that the mask lets through.
std::vector<std::vector<Lane>> active_lanes(int64_t element_bytes, int64_t repeats) {
  const Registers& now = registers();
  const int64_t width = kRepeatBytes / element_bytes;
  const auto count = static_cast<int64_t>(now.mask_low);
  if (now.counts_elements && (count < 0 || count > INT32_MAX)) fail("a mask of bits is taken for a count");
  std::vector<std::vector<Lane>> lanes(now.counts_elements ? (count + width - 1) / width : repeats);
  for (int64_t repeat = 0; repeat < std::ssize(lanes); ++repeat) {
    for (int64_t index = 0; index < width; ++index) {
      const bool has_bit = ((index < 64 ? now.mask_low : now.mask_high) >> index % 64 & 1) != 0;
      if (now.counts_elements ? repeat * width + index < count : has_bit) lanes[repeat].push_back({repeat, index});
    }
  }
  return lanes;
}

int64_t place_of(const Operand& operand, Lane lane) {
  const int64_t offset = lane.index * size_of(operand);
  const int64_t block = lane.repeat * operand.repeat_stride + offset / kBlockBytes * operand.block_stride;
  return block_at(operand.start) + block * kBlockBytes + offset % kBlockBytes;
}

Scalar read(const Instruction& instruction, const Operand& operand, Lane lane) {
  return load(type_of(operand.element), instruction.read(Memory::kUb, place_of(operand, lane), size_of(operand)));
}

/// A repeat reads all its lanes before it writes any.
void for_each_lane(const Operand& result, int64_t widest, int repeats, const auto& value_at) {
  const Instruction instruction(Pipe::kVector);
  for (const std::vector<Lane>& lanes : active_lanes(widest, repeats)) {
    std::vector<Scalar> values(lanes.size());
    std::ranges::transform(lanes, values.begin(), [&](Lane lane) { return value_at(instruction, lane); });
    for (size_t i = 0; i < lanes.size(); ++i)
      store(values[i], instruction.write(Memory::kUb, place_of(result, lanes[i]), size_of(result)));
  }
}

Scalar extreme(Scalar a, Scalar b, bool wants_greater) {
  if (std::isnan(a.real()) || std::isnan(b.real())) return std::isnan(a.real()) ? a : b;
  const bool a_is_less = a.real() < b.real() || (a.real() == b.real() && std::signbit(a.real()));
  return a_is_less == wants_greater ? b : a;
}

Scalar apply(Operation operation, Scalar a, Scalar b) {
  const DType dtype = a.dtype;
  const auto result = [&](auto formula) {
    return is_float(dtype) ? Scalar::of(dtype, formula(a.real(), b.real()))
                           : Scalar::wrap(dtype, formula(a.integer(), b.integer()));
  };
  // clang-format off
  switch (operation) {
    case Operation::kAdd: return result(std::plus());
    case Operation::kSub: return result(std::minus());
    case Operation::kMul: return result(std::multiplies());
    case Operation::kDiv: return Scalar::of(dtype, a.real() / b.real());
    case Operation::kMax: return extreme(a, b, /*wants_greater=*/true);
    case Operation::kMin: return extreme(a, b, /*wants_greater=*/false);
    case Operation::kAbs: return Scalar::of(dtype, std::abs(a.real()));
    case Operation::kSqrt: return Scalar::of(dtype, std::sqrt(a.real()));
    case Operation::kExp: return Scalar::of(dtype, std::exp(a.real()));
    case Operation::kLog: return Scalar::of(dtype, std::log(a.real()));
    case Operation::kCopy: return a;
    case Operation::kNot: return Scalar::wrap(dtype, ~a.bits);
    default: fail("a comparison gives only bits");
  }
  // clang-format on
}

bool holds(Operation comparison, Real a, Real b) {
  const size_t which = static_cast<size_t>(comparison) - static_cast<size_t>(Operation::kEqual);
  return std::array{a == b, a != b, (a < b), a <= b, (a > b), a >= b}.at(which);
}

Real whole_number(Rounding rounding, Real x) {
  return std::array{std::rint(x), std::round(x), std::floor(x), std::ceil(x), std::trunc(x)}.at(
      static_cast<size_t>(rounding));
}

Scalar converted(Rounding rounding, Scalar x, DType to) {
  if (is_float(to) && to != x.dtype) {
    if (rounding != Rounding::kToEven) fail("only rounding to even is modelled for floats");
    return Scalar::of(to, x.real());
  }
  if (!is_float(to) && (registers().control & kWraps) != 0) fail("only saturating conversions are modelled");
  return Scalar::of(to, whole_number(rounding, x.real()));
}

Scalar in_a_tree(Operation operation, std::vector<Scalar> values) {
  for (size_t gap = 1; gap < values.size(); gap *= 2) {
    for (size_t i = 0; i + gap < values.size(); i += 2 * gap) values[i] = apply(operation, values[i], values[i + gap]);
  }
  return values[0];
}

}  // namespace

void compute(Operation operation, const Operand& result, const Operand* a, const Operand* b, double scalar,
             int repeats) {
  const Scalar constant = Scalar::of(type_of(result.element), scalar);
  for_each_lane(result, size_of(result), repeats, [&](const Instruction& instruction, Lane lane) {
    const auto value = [&](const Operand* x) { return x != nullptr ? read(instruction, *x, lane) : constant; };
    return apply(operation, value(a), value(b));
  });
}

void convert(Rounding rounding, const Operand& result, const Operand& x, int repeats) {
  for_each_lane(result, std::max(size_of(result), size_of(x)), repeats, [&](const Instruction& instruction, Lane lane) {
    return converted(rounding, read(instruction, x, lane), type_of(result.element));
  });
}

/// It ignores the mask, so its last repeat may read past a tile. Of that one, only the first block surely matters.
void compare(Operation operation, const void* bits, const Operand& a, const Operand& b, int repeats) {
  const Instruction instruction(Pipe::kVector);
  const int64_t width = kRepeatBytes / size_of(a);
  std::vector<std::byte> packed(repeats * width / 8);
  for (int64_t bit = 0; bit < repeats * width; ++bit) {
    const Lane lane{bit / width, bit % width};
    const auto value = [&](const Operand& x) {
      const bool matters = lane.repeat + 1 < repeats || lane.index * size_of(x) < kBlockBytes;
      return matters ? read(instruction, x, lane)
                     : load(type_of(x.element), bytes_at(Memory::kUb, place_of(x, lane), size_of(x)));
    };
    if (holds(operation, value(a).real(), value(b).real())) packed[bit / 8] |= std::byte{1} << bit % 8;
  }
  std::ranges::copy(packed, instruction.write(Memory::kUb, block_at(bits), std::ssize(packed)).begin());
}

void load_select_bits(const void* address) {
  const Scalar place = load(DType::kUInt32, Instruction(Pipe::kVector).read(Memory::kUb, block_at(address), 4));
  registers().select_bits = place.bits;
}

void select(const Operand& result, const Operand& yes, const Operand& no, int repeats) {
  for_each_lane(result, size_of(result), repeats, [&](const Instruction& instruction, Lane lane) {
    const int64_t bit = lane.repeat * kRepeatBytes / size_of(result) + lane.index;
    const std::byte bits = instruction.read(Memory::kUb, registers().select_bits + bit / 8, 1)[0];
    const std::array sides = {read(instruction, no, lane), read(instruction, yes, lane)};
    return sides[std::to_integer<size_t>(bits >> bit % 8) & 1];
  });
}

void reduce(Operation operation, const Operand& result, const Operand& x, int repeats, bool by_block) {
  const Instruction instruction(Pipe::kVector);
  const int64_t groups = by_block ? kBlocksInRepeat : 1;
  for (const std::vector<Lane>& lanes : active_lanes(size_of(x), repeats)) {
    std::vector<std::vector<Scalar>> values(groups);
    for (const Lane lane : lanes)
      values[lane.index * size_of(x) * groups / kRepeatBytes].push_back(read(instruction, x, lane));
    for (int64_t group = 0; group < groups; ++group) {
      if (values[group].empty()) continue;
      const int64_t place = (lanes[0].repeat * result.repeat_stride * groups + group) * size_of(x);
      store(in_a_tree(operation, values[group]),
            instruction.write(Memory::kUb, address_of(result.start) + place, size_of(x)));
    }
  }
}

void fill_blocks(const void* to, const void* from, int element_bytes, int count) {
  const Instruction instruction(Pipe::kVector);
  const auto elements = instruction.read(Memory::kUb, block_at(from), int64_t{count} * element_bytes);
  const auto blocks = instruction.write(Memory::kUb, block_at(to), count * kBlockBytes);
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i] = elements[i / kBlockBytes * element_bytes + i % element_bytes];
}

void transpose(int element_bytes, int to, int from, int repeats, int to_stride, int from_stride) {
  const Instruction instruction(Pipe::kVector);
  const int64_t columns = kBlockBytes / element_bytes;
  const auto row = [&](int first_register, int64_t which) {
    return registers().row_addresses[int64_t{8} * first_register + which];
  };
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    // A single repeat takes its strides before it starts.
    const int64_t steps = (repeats == 1 ? 1 : repeat) * kBlockBytes;
    std::array<std::byte, kTransposedRows * kBlockBytes> square{};
    for (int64_t y = 0; y < kTransposedRows; ++y) {
      const int64_t address = static_cast<uint32_t>(row(from, y)) + steps * from_stride;
      // The templates leave the registers of the rows that a tile lacks at 0.
      const std::span<const std::byte> block = row(from, y) == 0 ? bytes_at(Memory::kUb, address, kBlockBytes)
                                                                 : instruction.read(Memory::kUb, address, kBlockBytes);
      for (int64_t x = 0; x < columns; ++x)
        std::copy_n(&block[x * element_bytes], element_bytes, &square[(x * kTransposedRows + y) * element_bytes]);
    }
    for (int64_t y = 0; y < kTransposedRows; ++y) {
      const int64_t address = static_cast<uint32_t>(row(to, y)) + steps * to_stride;
      std::copy_n(&square[y * kBlockBytes], kBlockBytes, instruction.write(Memory::kUb, address, kBlockBytes).begin());
    }
  }
}

}  // namespace gkfuse::device
