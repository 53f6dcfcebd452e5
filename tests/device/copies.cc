// The copies between global memory and the chip, and within UB.
#include <algorithm>

#include "ir/extent.h"
#include "tests/device/core.h"

namespace gkfuse::device {
namespace {

constexpr int64_t kMostRuns = 4095;

/// On the chip each run starts a block.
int64_t chip_pitch(const Runs& runs, int64_t gap_bytes) {
  if (runs.count > kMostRuns) fail("a copy has too many runs");
  return round_up(runs.bytes, kBlockBytes) + gap_bytes;
}

const std::byte* global(const void* start, int64_t offset, int64_t bytes) {
  const std::byte* place = static_cast<const std::byte*>(start) + offset;
  require_allocated(place, bytes);
  return place;
}

}  // namespace

void copy_in_ub(const void* to, const void* from, const Runs& runs) {
  const Instruction instruction(Pipe::kVector);
  for (int64_t run = 0; run < runs.count; ++run) {
    const auto source =
        instruction.read(Memory::kUb, block_at(from) + run * chip_pitch(runs, runs.source_gap_bytes), runs.bytes);
    std::ranges::copy(
        source, instruction.write(Memory::kUb, block_at(to) + run * chip_pitch(runs, runs.target_gap_bytes), runs.bytes)
                    .begin());
  }
}

/// What it leaves in the rest of a run's last block is not defined.
void copy_to_ub(const void* to, const void* from, const Runs& runs) {
  const Instruction instruction(Pipe::kMte2);
  for (int64_t run = 0; run < runs.count; ++run) {
    const std::span<std::byte> target = instruction.write(
        Memory::kUb, block_at(to) + run * chip_pitch(runs, runs.target_gap_bytes), round_up(runs.bytes, kBlockBytes));
    std::ranges::fill(target, std::byte{0xff});
    std::copy_n(global(from, run * (runs.bytes + runs.source_gap_bytes), runs.bytes), runs.bytes, target.begin());
  }
}

void copy_from_ub(void* to, const void* from, const Runs& runs) {
  const DType dtype = type_of(registers().atomic_element);
  if (registers().is_atomic && dtype == DType::kUInt8) fail("a store is still atomic");
  const Instruction instruction(Pipe::kMte3);
  for (int64_t run = 0; run < runs.count; ++run) {
    std::byte* target = static_cast<std::byte*>(to) + run * (runs.bytes + runs.target_gap_bytes);
    require_allocated(target, runs.bytes);
    const auto source =
        instruction.read(Memory::kUb, block_at(from) + run * chip_pitch(runs, runs.source_gap_bytes), runs.bytes);
    if (!registers().is_atomic) std::ranges::copy(source, target);
    const int64_t size = byte_size(dtype);
    for (int64_t done = 0; registers().is_atomic && done < runs.bytes; done += size) {
      const Scalar a = load(dtype, {target + done, static_cast<size_t>(size)});
      const Scalar b = load(dtype, source.subspan(done, size));
      store(is_float(dtype) ? Scalar::of(dtype, a.real() + b.real()) : Scalar::wrap(dtype, a.bits + b.bits),
            {target + done, static_cast<size_t>(size)});
    }
  }
}

/// The rest of a row's last block becomes 0.
void copy_to_l1(const void* to, const void* from, const MatrixLoad& load) {
  const Instruction instruction(Pipe::kMte2);
  for (int64_t row = 0; row < load.rows; ++row) {
    const std::byte* source = global(from, row * load.pitch_bytes, load.row_bytes);
    for (int64_t done = 0; done < load.row_bytes; done += kBlockBytes) {
      const std::span<std::byte> target = instruction.write(
          Memory::kL1, block_at(to) + done * load.column_stride + row * load.row_stride * kBlockBytes, kBlockBytes);
      std::ranges::fill(target, std::byte{0});
      std::copy_n(source + done, std::min(kBlockBytes, load.row_bytes - done), target.begin());
    }
  }
}

}  // namespace gkfuse::device
