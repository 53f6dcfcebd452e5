// The numbers that the CPU's schedulers choose by. Those that decide the order of a sum are the same on every machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include "ir/memory.h"

namespace gkfuse {

/// Points to a task: a microsecond or two of streaming, so that even small kernels can be shared out.
constexpr int64_t kTaskPoints = 4096;
/// A single task of more points than this runs faster as two kernels on all threads.
constexpr int64_t kLongKernel = int64_t{1} << 20;
/// Rows, or tiles of rows, that keep the threads busy without splitting one among tasks.
constexpr int64_t kEnoughRows = 16;
/// Bytes of data beyond which a kernel waits for memory: the shared cache of a Zen 3.
constexpr double kCachedBytes = 32 << 20;
/// Rows that a loop may cross before the processor's prefetcher loses track of them.
constexpr int64_t kMaxStreams = 32;

/// Elements on each side of a transpose's block. Both tensors' parts of it stay in the first-level cache.
constexpr int64_t kTransposeBlock = 64;
/// Its side across long rows, each of which is work enough: one cache line of float32.
constexpr int64_t kLeastTransposeBlock = 16;
/// Its side along the input's rows, if the next task continues them.
constexpr int64_t kFollowedBlock = 32;

/// Additions in a row into one float32 accumulator. Their totals are added in float64.
constexpr int64_t kMaxSumSteps = 64;
/// Points in a row that is so short that it spends much of its time waiting for its reductions.
constexpr int64_t kShortRow = 256;
/// Reductions that leave room for tiles of four vectors, since each holds a tile of registers. More get two.
constexpr size_t kFewReductions = 2;
/// Rows that a reduction of more than kCachedBytes reads at once.
constexpr int64_t kStreamedRows = 4;
/// An axis that is summed across is cut into about this many blocks, each of at least so many tiles.
constexpr int64_t kPartialBlocks = 8;
constexpr int64_t kLeastPartialSteps = 16;

/// Lines that a scan along contiguous memory takes together, to hide the latency of each addition.
constexpr int64_t kScannedLines = 4;

/// Elements of a scatter's result that one task sums, in 256 KiB of float64, and how many of them may be in one row.
constexpr int64_t kScatteredElements = 32 << 10;
constexpr int64_t kScatteredColumns = 1024;

/// Steps of K that a product sums from zero, so that rounding errors do not grow with the whole of K.
constexpr int64_t kSummedSteps = 256;
/// The most that a block of a product's result may have. The right operand is packed once for each block of rows, in
/// 1.5% of the time. Its copy takes at most half of the second-level cache, which often leaves fewer columns.
constexpr int64_t kBlockRows = 528;
constexpr int64_t kBlockColumns = 1024;
/// Rows that are packed together, and whose outputs are written while their sums are near the core.
constexpr int64_t kStripRows = 48;
/// Each row of a register tile needs a pointer, and x86 has 16 registers for those.
constexpr int64_t kMostTileRows = 8;
constexpr int kMostTileVectors = 4;
/// Points of the largest window that is common in a depthwise convolution, 7 by 7.
constexpr int64_t kMostTaps = 49;
/// An operand of so many bytes stays in the first-level cache, so it needs no copy.
constexpr int64_t kCompactBytes = 16 << 10;
/// So few rows cannot pay for a copy of the right operand. They read it in place, in blocks of this size.
constexpr int64_t kFewRows = 8;
constexpr int64_t kStreamedSteps = 8;
constexpr int64_t kStreamedColumns = 2048;
/// So few rows are dot products, if the other operand runs along K. Their sums fill half the registers.
constexpr int64_t kDottedRows = 4;
/// A product's blocks shrink until there are this many tasks, and an even number if fewer than kUnevenTasks. They stop
/// at so many rows, and at so many cycles.
constexpr int64_t kLeastTasks = 4;
constexpr int64_t kUnevenTasks = 16;
constexpr int64_t kLeastBlockRows = 24;
constexpr double kLeastTaskCycles = 10000;

/// The register tile of a stage's products.
constexpr int64_t kStageTileRows = 6;
constexpr int kStageTileVectors = 2;
/// Rows of a task whose products pack their right operands again for each block, at most and at least.
constexpr int64_t kRepackedRows = 264;
constexpr int64_t kLeastRepackedRows = 48;
/// Rows that go through the stages of a kernel together, if its products keep their right operands packed. On Zen 3,
/// attention over 2,048 keys is 10% slower with 24, and causal attention over 512 is 15% slower with 132.
constexpr int64_t kStageRows = 72;
/// A multiple of kStageTileRows.
constexpr int64_t kStageRowStep = 12;
/// A group of up to this many rows is one block.
constexpr int64_t kWholeGroupRows = 128;
/// Bytes of a block's local tensors, beyond which they no longer stay near the core.
constexpr int64_t kLocalBytes = 1280 << 10;
/// Bytes of one right operand that a task may keep packed, and of a weight, which many rows share however it is packed.
constexpr int64_t kKeptOperandBytes = 6 << 20;
constexpr int64_t kKeptWeightBytes = 256 << 10;
/// Rows of a task that keeps operands packed, at most and at least. Packing then takes 1% to 5% of its time.
constexpr int64_t kStageTaskRows = 576;
constexpr int64_t kLeastStageTaskRows = 96;
/// Tasks that such a kernel should have, since a mask can make some of them much shorter than others.
constexpr int64_t kEnoughStageTasks = 16;

}  // namespace gkfuse
