// Each pipe has a clock: for every pipe, how many of its instructions are known to have ended. A flag carries a clock
// from one pipe to another. Each block of memory remembers who last wrote it, and who has read it since.
#include "tests/device/core.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <tuple>
#include <vector>

namespace gkfuse::device {
namespace {

constexpr size_t kPipes = static_cast<size_t>(Pipe::kAll);
constexpr std::array kPipeNames = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};
constexpr std::array kMemoryNames = {"UB", "L1", "L0A", "L0B", "L0C"};
constexpr std::array<int64_t, 5> kCapacities = {192 << 10, 512 << 10, 64 << 10, 64 << 10, 128 << 10};
constexpr int kFlags = 8;

using Clock = std::array<int64_t, kPipes>;

struct Uses {
  Clock written = {};
  Clock read = {};
};

struct Core {
  Registers registers;
  Clock issued = {};
  std::array<Clock, kPipes> known = {};
  std::map<std::tuple<Pipe, Pipe, int>, Clock> flags;
  /// By memory and block. They grow as blocks are touched.
  std::array<std::vector<Uses>, kCapacities.size()> uses;
};

Core& core() {
  thread_local Core running;
  return running;
}

size_t number_of(auto value) { return static_cast<size_t>(value); }

/// All the memories of the running core, one after the other, from a multiple of 4 GiB.
std::byte* chip() {
  constexpr uintptr_t kSpan = uintptr_t{1} << 32;
  static auto* const reserved =
      static_cast<std::byte*>(mmap(nullptr, (kCoresInGroup + 1) * kSpan, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (reserved == MAP_FAILED) fail("no address space for the chip's memories");
  return reserved + (kSpan - reinterpret_cast<uintptr_t>(reserved) % kSpan) + core().registers.place_in_group * kSpan;
}

void learn(Clock& clock, const Clock& other) {
  for (size_t pipe = 0; pipe < kPipes; ++pipe) clock[pipe] = std::max(clock[pipe], other[pipe]);
}

}  // namespace

void fail(const char* what) {
  fmt::print(stderr, "core {}: {}\n", registers().core, what);
  std::fflush(stdout);  // PTO has said there which of its assertions failed.
  std::_Exit(EXIT_FAILURE);
}

/// An earlier operator may have left anything: here NaN in all memory, a mask that counts one element, and atomic
/// stores.
void run_core(uint32_t number, uint32_t place_in_group, Kernel kernel, const void* closure) {
  core() = {
      .registers = {
          .core = number, .place_in_group = place_in_group, .counts_elements = true, .mask_low = 1, .is_atomic = true}};
  for (size_t memory = 0; memory < kCapacities.size(); ++memory)
    std::ranges::fill(bytes_at(static_cast<Memory>(memory), 0, kCapacities[memory]), std::byte{0xff});
  kernel(closure);
  if (!core().flags.empty()) fail("a flag is left set for the next kernel");
}

uintptr_t unified_buffer() { return reinterpret_cast<uintptr_t>(chip()); }
Registers& registers() { return core().registers; }

void signal(Pipe from, Pipe to, int id) {
  if (id < 0 || id >= kFlags) fail("there is no such flag");
  Clock clock = core().known[number_of(from)];
  clock[number_of(from)] = core().issued[number_of(from)];
  if (!core().flags.try_emplace({from, to, id}, clock).second) fail("a flag is set twice");
}

void await(Pipe from, Pipe to, int id) {
  const auto flag = core().flags.extract({from, to, id});
  if (flag.empty()) fail("a pipe waits for a flag that nothing has set");
  // The scalar unit issues all instructions, so every pipe waits with it.
  for (size_t pipe = 0; pipe < kPipes; ++pipe) {
    if (to == Pipe::kScalar || pipe == number_of(to)) learn(core().known[pipe], flag.mapped());
  }
}

void barrier(Pipe pipe) {
  if (pipe == Pipe::kAll) return core().known.fill(core().issued);
  core().known[number_of(pipe)][number_of(pipe)] = core().issued[number_of(pipe)];
}

Instruction::Instruction(Pipe pipe, bool keeps_its_turn) : pipe_(pipe), number_(++core().issued[number_of(pipe)]) {
  if (keeps_its_turn) core().known[number_of(pipe)][number_of(pipe)] = number_ - 1;
}

std::span<std::byte> Instruction::touch(Memory memory, int64_t address, int64_t bytes, bool writes) const {
  const std::span<std::byte> found = bytes_at(memory, address, bytes);
  const size_t own = number_of(pipe_);
  std::vector<Uses>& blocks = core().uses[number_of(memory)];
  blocks.resize(std::max<size_t>(blocks.size(), (address + bytes) / kBlockBytes + 1));
  for (int64_t block = address / kBlockBytes; block * kBlockBytes < address + bytes; ++block) {
    Uses& uses = blocks[block];
    for (size_t pipe = 0; pipe < kPipes; ++pipe) {
      // Within one pipe, operands are fetched in order.
      const int64_t last = std::max(uses.written[pipe], writes && pipe != own ? uses.read[pipe] : 0);
      if (last <= core().known[own][pipe] || (pipe == own && last == number_)) continue;
      fail(fmt::format("{} races with {} at {:#x} of {}", kPipeNames[own], kPipeNames[pipe], block * kBlockBytes,
                       kMemoryNames[number_of(memory)])
               .c_str());
    }
    (writes ? uses.written : uses.read)[own] = number_;
  }
  return found;
}

std::span<std::byte> bytes_at(Memory memory, int64_t address, int64_t bytes) {
  if (address + bytes > kCapacities[number_of(memory)])
    fail(fmt::format("{:#x} is past the end of {}", address + bytes, kMemoryNames[number_of(memory)]).c_str());
  return {chip() + number_of(memory) * std::ranges::max(kCapacities) + address, static_cast<size_t>(bytes)};
}

int64_t block_at(const void* pointer) {
  if (address_of(pointer) % kBlockBytes != 0) fail("an address is not aligned to a block");
  return address_of(pointer);
}

DType type_of(Element element) {
  using enum DType;
  return std::array{kFloat16, kBFloat16, kFloat32, kInt8, kUInt8, kInt16, kUInt16, kInt32, kUInt32}[number_of(element)];
}

Scalar load(DType dtype, std::span<const std::byte> bytes) {
  Scalar scalar{.dtype = dtype, .bits = 0};
  std::memcpy(&scalar.bits, bytes.data(), bytes.size());
  return scalar;
}

void store(Scalar scalar, std::span<std::byte> bytes) { std::memcpy(bytes.data(), &scalar.bits, bytes.size()); }

}  // namespace gkfuse::device
