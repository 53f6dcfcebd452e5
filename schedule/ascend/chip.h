// An Atlas A2 NPU (Ascend 910B1), from Huawei's published figures. Those marked "assumed" have no published source.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gkfuse::ascend {

/// A core's pipes run independently, and order their work only by flags.
enum class Pipe : uint8_t { kMte2, kMte1, kVector, kCube, kFix, kMte3 };
constexpr size_t kPipeCount = 6;

constexpr std::string_view to_string(Pipe pipe) {
  return std::array{"MTE2", "MTE1", "V", "M", "FIX", "MTE3"}[static_cast<size_t>(pipe)];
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

constexpr int64_t kCubeCores = 24;
constexpr int64_t kVectorCores = 48;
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

/// Assumed: the start of a launch and of a copy, and the least that a separate run of global memory counts as.
constexpr double kLaunchCycles = 3700;
constexpr double kCopyCycles = 16;
constexpr int64_t kLeastBurstBytes = 128;

}  // namespace gkfuse::ascend
