#include "backends/ascend/core.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/ascend/elements.h"

namespace gkfuse::ascend {
namespace {

using Numbers = std::vector<double>;

/// As floats it is NaN, so that a read of it shows in the results.
constexpr std::byte kGarbage{0xff};

double wrapped(int64_t number) { return static_cast<int32_t>(number); }

double add(DType dtype, double a, double b) {
  return dtype == DType::kInt32 ? wrapped(static_cast<int64_t>(a + b)) : static_cast<float>(a + b);
}

double multiply(DType dtype, double a, double b) {
  return dtype == DType::kInt32 ? wrapped(static_cast<int64_t>(a) * static_cast<int64_t>(b)) : a * b;
}

double larger(double a, double b) { return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b; }
double smaller(double a, double b) { return -larger(-a, -b); }

bool compare(Op mode, double a, double b) {
  // clang-format off
  switch (mode) {
    case Op::kEqual: return a == b;
    case Op::kLess: return a < b;
    case Op::kLessEqual: return a <= b;
    case Op::kGreater: return a > b;
    default: return a >= b;
  }
  // clang-format on
}

double to_integer(Op mode, DType dtype, double x) {
  if (std::isnan(x)) return 0;
  const double whole = mode == Op::kFloor   ? std::floor(x)
                       : mode == Op::kCeil  ? std::ceil(x)
                       : mode == Op::kTrunc ? std::trunc(x)
                                            : std::nearbyint(x);
  const double span = std::ldexp(1, 8 * byte_size(dtype));
  return is_signed(dtype) ? std::clamp(whole, -span / 2, span / 2 - 1) : std::clamp(whole, 0.0, span - 1);
}

double combine(Opcode opcode, DType dtype, double a, double b) {
  if (opcode == Opcode::kRowSum || opcode == Opcode::kColumnSum) return add(dtype, a, b);
  return opcode == Opcode::kRowMax || opcode == Opcode::kColumnMax ? larger(a, b) : smaller(a, b);
}

/// The repeats are combined lane by lane, and then the lanes in a tree.
double reduce_row(Opcode opcode, DType dtype, std::span<double> row) {
  const size_t lanes = kRepeatBytes / byte_size(dtype);
  for (size_t i = lanes; i < row.size(); ++i) row[i % lanes] = combine(opcode, dtype, row[i % lanes], row[i]);
  for (size_t half = lanes / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half && i + half < row.size(); ++i) row[i] = combine(opcode, dtype, row[i], row[i + half]);
  }
  return row[0];
}

/// The products of one fractal's depth are added exactly, and then rounded into the float32 sum.
void multiply_matrices(const Patch& right, const Numbers& a, const Numbers& b, Numbers& sums) {
  const int64_t step = kBlockBytes / byte_size(right.tile->dtype);
  for (int64_t row = 0; row * right.columns < std::ssize(sums); ++row) {
    for (int64_t first = 0; first < right.rows; first += step) {
      double* sum = &sums[row * right.columns];
      for (int64_t k = first; k < std::min(first + step, right.rows); ++k) {
        const double factor = a[row * right.rows + k];
        for (int64_t column = 0; column < right.columns; ++column)
          sum[column] += factor * b[k * right.columns + column];
      }
      for (int64_t column = 0; column < right.columns; ++column) sum[column] = static_cast<float>(sum[column]);
    }
  }
}

void compute(const Event& event, std::array<Numbers, 3>& operands, Numbers& result) {
  using enum Opcode;
  const Instruction& instruction = *event.instruction();
  const Opcode opcode = instruction.opcode;
  const DType dtype = event.result->tile->dtype;
  const auto rows = static_cast<size_t>(event.result->rows);
  const auto columns = static_cast<size_t>(event.result->columns);
  Numbers& a = operands[0];
  Numbers& b = operands[1];
  if (takes_scalar(opcode)) b.assign(result.size(), static_cast<double>(instruction.scalar.real()));
  if (instruction.broadcast != Broadcast::kNone) {
    const Numbers narrow = std::exchange(b, Numbers(result.size()));
    const size_t block = narrow.size() / rows;
    for (size_t i = 0; i < b.size(); ++i)
      b[i] = narrow[instruction.broadcast == Broadcast::kAlongRows ? i / columns * block + i % columns % block
                                                                   : i % columns];
  }
  const auto each = [&](auto element) {
    for (size_t i = 0; i < result.size(); ++i) result[i] = element(i);
  };
  // clang-format off
  switch (opcode) {
    case kLoad: case kStore: case kEvaluate: case kMove: return;
    case kMatmul: return multiply_matrices(event.operands[1], a, b, result);
    case kFill: return result.swap(b);
    case kConvert: return is_float(dtype) ? result.swap(a) : each([&](size_t i) { return to_integer(instruction.mode, dtype, a[i]); });
    case kAdd: case kAddScalar: return each([&](size_t i) { return add(dtype, a[i], b[i]); });
    case kSub: return each([&](size_t i) { return add(dtype, a[i], -b[i]); });
    case kMul: case kMulScalar: return each([&](size_t i) { return multiply(dtype, a[i], b[i]); });
    case kDiv: return each([&](size_t i) { return a[i] / b[i]; });
    case kMax: case kMaxScalar: return each([&](size_t i) { return larger(a[i], b[i]); });
    case kMin: case kMinScalar: return each([&](size_t i) { return smaller(a[i], b[i]); });
    case kAbs: return each([&](size_t i) { return std::abs(a[i]); });
    case kSqrt: return each([&](size_t i) { return std::sqrt(a[i]); });
    case kExp: return each([&](size_t i) { return std::exp(a[i]); });
    case kLog: return each([&](size_t i) { return std::log(a[i]); });
    case kCompare: return each([&](size_t i) { return compare(instruction.mode, a[i], b[i]); });
    case kSelect: return each([&](size_t i) { return a[i] != 0 ? b[i] : operands[2][i]; });
    case kRowExpand: case kFillBlocks: return each([&](size_t i) { return a[i / columns]; });
    case kColumnExpand: return each([&](size_t i) { return a[i % columns]; });
    case kTranspose: return each([&](size_t i) { return a[i % columns * rows + i / columns]; });
    case kRowSum: case kRowMax: case kRowMin:
      return each([&](size_t i) { return reduce_row(opcode, dtype, std::span(a).subspan(i * a.size() / rows, a.size() / rows)); });
    case kColumnSum: case kColumnMax: case kColumnMin:
      for (size_t i = columns; i < a.size(); ++i) a[i % columns] = combine(opcode, dtype, a[i % columns], a[i]);
      return each([&](size_t i) { return a[i]; });
  }
  // clang-format on
}

}  // namespace

Core::Core(const Nest& nest, const Sizing& sizing, std::span<std::byte* const> buffers)
    : nest_(nest), sizing_(sizing), scalar_unit_(nest, sizing, buffers), buffers_(buffers) {
  for (const Tile& tile : nest.tiles) {
    std::vector<std::byte>& memory = memories_[static_cast<size_t>(tile.memory())];
    memory.resize(std::max<size_t>(memory.size(), tile.address + tile.slot_bytes + tile.bytes()), kGarbage);
  }
}

std::byte* Core::row_of(const Patch& patch, int64_t row) {
  return &memories_[static_cast<size_t>(patch.tile->memory())][patch.row_address(row)];
}

void Core::read(const Patch& patch, Numbers& numbers) {
  numbers.resize(patch.rows * patch.columns);
  for (int64_t row = 0; row < patch.rows; ++row) {
    read_elements(patch.tile->dtype, row_of(patch, row),
                  std::span(numbers).subspan(row * patch.columns, patch.columns));
  }
}

void Core::copy(const Event& event) {
  const GlobalIndex& global = event.instruction()->global;
  const Patch& patch = event.copied();
  const Buffer& buffer = nest_.buffers[global.buffer];
  const int64_t size = byte_size(buffer.dtype);
  auto first = static_cast<int64_t>(static_cast<uint64_t>(event.global_offset) +
                                    scalar_unit_.looked_up(global.index, event.starts));
  if (global.may_stray) first = std::clamp<int64_t>(first, 0, sizing_.number(buffer.size) - event.global_span());
  const int64_t run = patch.tile->is_column_major ? 1 : patch.columns;
  for (int64_t row = 0; row < patch.rows; ++row) {
    for (int64_t column = 0; column < patch.columns; column += run) {
      std::byte* far = buffers_[global.buffer] + (first + row * event.row_stride + column * event.column_stride) * size;
      std::byte* near = row_of(patch, row) + column * size;
      if (size == byte_size(patch.tile->dtype) && !event.instruction()->is_atomic && !event.instruction()->rectifies) {
        std::memcpy(event.result ? near : far, event.result ? far : near, run * size);
        continue;
      }
      result_.resize(run);
      read_elements(patch.tile->dtype, near, result_);
      if (event.instruction()->is_atomic) {
        operands_[0].resize(run);
        read_elements(buffer.dtype, far, operands_[0]);
        for (int64_t i = 0; i < run; ++i) result_[i] = add(buffer.dtype, operands_[0][i], result_[i]);
      }
      for (int64_t i = 0; event.instruction()->rectifies && i < run; ++i) result_[i] = larger(result_[i], 0);
      write_elements(buffer.dtype, result_, far);
    }
  }
}

void Core::evaluate(const Event& event) {
  const Patch& patch = *event.result;
  const auto [rows, columns] = patch.tile->form;
  const int64_t size = byte_size(patch.tile->dtype);
  Ints point = event.starts;
  for (int64_t row = 0; row < patch.rows; ++row) {
    for (int64_t column = 0; column < patch.columns; ++column) {
      if (rows != kNoAxis) point[rows] = event.starts[rows] + row;
      if (columns != kNoAxis) point[columns] = event.starts[columns] + column;
      const Scalar element = scalar_unit_.evaluate(event.instruction()->term, point);
      std::memcpy(row_of(patch, row) + column * size, &element.bits, size);
    }
  }
}

void Core::execute(const Event& event) {
  const Opcode opcode = event.instruction()->opcode;
  if (is_copy(opcode)) return copy(event);
  if (opcode == Opcode::kEvaluate) return evaluate(event);
  if (opcode == Opcode::kMove) {
    for (int64_t row = 0; row < event.result->rows; ++row)
      std::memcpy(row_of(*event.result, row), row_of(event.operands[0], row), event.result->row_bytes());
    return;
  }
  for (size_t i = 0; i < event.operands.size(); ++i) read(event.operands[i], operands_[i]);
  const Patch& result = *event.result;
  result_.assign(result.rows * result.columns, 0);
  if (event.accumulates) read(result, result_);
  compute(event, operands_, result_);
  if (event.scratch) std::fill_n(row_of(*event.scratch, 0), event.scratch->tile->bytes(), kGarbage);
  for (int64_t row = 0; row < result.rows; ++row) {
    write_elements(result.tile->dtype, std::span(result_).subspan(row * result.columns, result.columns),
                   row_of(result, row));
  }
}

}  // namespace gkfuse::ascend
