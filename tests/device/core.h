// The memories of the core that is running, and the order that its flags and barriers have put on its pipes.
#pragma once

#include <cstddef>
#include <span>

#include "ir/scalar.h"
#include "tests/device/instructions.h"

namespace gkfuse::device {

constexpr int64_t kBlockBytes = 32;

constexpr uint32_t kCoresInGroup = 3;

void run_core(uint32_t number, uint32_t place_in_group, Kernel kernel, const void* closure);

enum class Memory : uint8_t { kUb, kL1, kL0A, kL0B, kL0C };

/// One instruction. It fails if it touches a block that an earlier one may still be using.
class Instruction {
 public:
  /// One that `keeps_its_turn` cannot overtake earlier ones in its own pipe.
  explicit Instruction(Pipe pipe, bool keeps_its_turn = false);

  std::span<const std::byte> read(Memory memory, int64_t address, int64_t bytes) const {
    return touch(memory, address, bytes, /*writes=*/false);
  }
  std::span<std::byte> write(Memory memory, int64_t address, int64_t bytes) const {
    return touch(memory, address, bytes, /*writes=*/true);
  }

 private:
  std::span<std::byte> touch(Memory memory, int64_t address, int64_t bytes, bool writes) const;

  Pipe pipe_;
  int64_t number_;
};

/// Without regard to races, for lanes whose content does not matter.
std::span<std::byte> bytes_at(Memory memory, int64_t address, int64_t bytes);

inline int64_t address_of(const void* pointer) { return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(pointer)); }
/// Fails unless it starts a block.
int64_t block_at(const void* pointer);

/// Fails unless the bytes lie in one allocation of global memory.
void require_allocated(const void* start, int64_t bytes);

DType type_of(Element element);
Scalar load(DType dtype, std::span<const std::byte> bytes);
void store(Scalar scalar, std::span<std::byte> bytes);

}  // namespace gkfuse::device
