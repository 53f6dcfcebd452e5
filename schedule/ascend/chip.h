// An Atlas A2 NPU (Ascend 910B1), from Huawei's published figures. Those marked "assumed" have no published source.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gkfuse::ascend {

/// A core's pipes run independently, and order their work only by flags. The scalar one issues the others' work.
enum class Pipe : uint8_t { kMte2, kScalar, kMte1, kVector, kCube, kFix, kMte3 };
constexpr size_t kPipeCount = 7;

constexpr std::string_view to_string(Pipe pipe) {
  return std::array{"MTE2", "S", "MTE1", "V", "M", "FIX", "MTE3"}[static_cast<size_t>(pipe)];
}

enum class Memory : uint8_t { kUb, kL1, kL0A, kL0B, kL0C };
constexpr size_t kMemoryCount = 5;

struct MemoryFacts {
  std::string_view name;
  int64_t bytes;
  int64_t alignment;
};

/// UB has 192 KiB, but PTO keeps the last 8 for scratch of its own.
constexpr MemoryFacts facts_of(Memory memory) {
  return std::array<MemoryFacts, kMemoryCount>{{{"UB", 184 << 10, 32},
                                                {"L1", 512 << 10, 32},
                                                {"L0A", 64 << 10, 512},
                                                {"L0B", 64 << 10, 512},
                                                {"L0C", 128 << 10, 64}}}[static_cast<size_t>(memory)];
}

/// A group is a cube core and two vector cores. A chip has 24 groups, or else 20.
constexpr int64_t kMostGroups = 24;
constexpr int64_t kFewestGroups = 20;
constexpr int64_t kVectorCoresInGroup = 2;
constexpr int64_t kL2Bytes = 192 << 20;
constexpr double kCyclesPerSecond = 1.85e9;

/// The rows of a tile are made of blocks, and the vector unit takes eight of them in one repeat.
constexpr int64_t kBlockBytes = 32;
constexpr int64_t kRepeatBytes = 256;
/// The side of the squares in which the cube unit multiplies, and the vector unit transposes.
constexpr int64_t kFractal = 16;
/// Products of fewer fractals than this overtake each other in the cube's pipe.
constexpr int64_t kLeastOrderedFractals = 10;

constexpr int64_t kMaxRepeats = 255;
constexpr int64_t kMaxCubeExtent = 4095;
constexpr int64_t kMaxCubeStride = 65535;
/// For each pair of pipes. Two more are reserved.
constexpr int kFlagCount = 6;

// Bytes per cycle, first those that all cores share.
constexpr double kHbmRate = 1.6e12 / kCyclesPerSecond;
constexpr double kL2Rate = 7e12 / kCyclesPerSecond;
constexpr double kGiBPerSecond = (1 << 30) / kCyclesPerSecond;
constexpr double kGlobalToUbRate = 100.9 * kGiBPerSecond;
constexpr double kUbToGlobalRate = 188.5 * kGiBPerSecond;
constexpr double kGlobalToL1Rate = 135 * kGiBPerSecond;
constexpr double kL0CToGlobalRate = 70 * kGiBPerSecond;
constexpr double kL1ToL0ARate = 256;
constexpr double kL1ToL0BRate = 128;

/// In Huawei's two smallest measured products, the busiest pipe idles for 7.8 and 6.8 us besides the stores.
constexpr double kLaunchCycles = 7e-6 * kCyclesPerSecond;

// These are assumed.
/// From a flag between cores being set until it is seen.
constexpr double kSignalCycles = 500;
/// For each operation of the scalar unit, and for each element that it reads from global memory.
constexpr double kScalarCycles = 2;
constexpr double kScalarLoadCycles = 8;
/// The start of a copy, and the least that a separate run of global memory counts as.
constexpr double kCopyCycles = 16;
constexpr int64_t kLeastBurstBytes = 128;

}  // namespace gkfuse::ascend
