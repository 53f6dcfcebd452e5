// The instructions of one AI core, as the device compiler's built-ins hand them over. Their meanings are our reading of
// Huawei's documents, and have not been compared with a device.
//
// An address on the chip is the low 32 bits of a pointer. Lengths and strides count blocks of 32 bytes, unless their
// names say otherwise.
#pragma once

#include <cstdint>

namespace gkfuse::device {

enum class Pipe : uint8_t { kScalar, kVector, kCube, kMte1, kMte2, kMte3, kFix, kAll };
enum class Element : uint8_t { kFloat16, kBFloat16, kFloat32, kInt8, kUInt8, kInt16, kUInt16, kInt32, kUInt32 };

/// Runs `kernel` on each core in turn.
using Kernel = void (*)(const void* closure);
void launch(uint32_t cores, Kernel kernel, const void* closure);
/// For each group in turn, runs `kernel` on its three cores. Each goes on until it must wait for another.
void launch_groups(uint32_t groups, Kernel kernel, const void* closure);
void signal_partners(int flag);
void await_partners(int flag);
[[noreturn]] void fail(const char* what);

/// Where the scalar unit finds UB. It is a multiple of 4 GiB.
uintptr_t unified_buffer();

/// What an instruction leaves set for later ones, and for later kernels.
struct Registers {
  uint32_t core = 0;
  /// In a group: 0 and 1 for the vector cores, and 2 for the cube core.
  uint32_t place_in_group = 0;
  bool counts_elements = false;
  uint64_t mask_high = 0;
  uint64_t mask_low = 0;
  bool is_atomic = false;
  /// The type in which an atomic store adds, once a kernel has chosen one.
  Element atomic_element = Element::kUInt8;
  uint64_t control = 0;
  /// The address of the bits that a select goes by.
  uint32_t select_bits = 0;
  /// Of the images in L1 from which L0A and L0B are filled.
  uint64_t image_sizes[2] = {};     // NOLINT(modernize-avoid-c-arrays): kernels compile faster without <array>.
  uint64_t row_addresses[64] = {};  // NOLINT(modernize-avoid-c-arrays)
};
Registers& registers();

void signal(Pipe from, Pipe to, int id);
void await(Pipe from, Pipe to, int id);
void barrier(Pipe pipe);

struct Operand {
  const void* start = nullptr;
  Element element = Element::kFloat32;
  int64_t block_stride = 0;
  int64_t repeat_stride = 0;
};

// clang-format off
enum class Operation : uint8_t {
  kAdd, kSub, kMul, kDiv, kMax, kMin, kAbs, kSqrt, kExp, kLog, kCopy, kNot,
  kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual,
};
// clang-format on
enum class Rounding : uint8_t { kToEven, kAway, kDown, kUp, kToZero, kToOdd };

/// `scalar` stands in for an operand that is null.
void compute(Operation operation, const Operand& result, const Operand* a, const Operand* b, double scalar,
             int repeats);
void convert(Rounding rounding, const Operand& result, const Operand& x, int repeats);
void compare(Operation operation, const void* bits, const Operand& a, const Operand& b, int repeats);
void load_select_bits(const void* address);
void select(const Operand& result, const Operand& yes, const Operand& no, int repeats);
/// Each repeat gives one result, or one for each block. The result's repeat stride counts those groups.
void reduce(Operation operation, const Operand& result, const Operand& x, int repeats, bool by_block);
/// Each element fills a block. It ignores the mask.
void fill_blocks(const void* to, const void* from, int element_bytes, int count);
/// Between the sixteen rows that start at each of two pairs of address registers.
void transpose(int element_bytes, int to, int from, int repeats, int to_stride, int from_stride);

/// `count` runs, with gaps between them.
struct Runs {
  int64_t count;
  int64_t bytes;
  int64_t source_gap_bytes;
  int64_t target_gap_bytes;
};
void copy_in_ub(const void* to, const void* from, const Runs& runs);
void copy_to_ub(const void* to, const void* from, const Runs& runs);
void copy_from_ub(void* to, const void* from, const Runs& runs);

/// A matrix in global memory becomes columns of blocks in L1.
struct MatrixLoad {
  int64_t rows;
  int64_t row_bytes;
  int64_t pitch_bytes;
  int64_t column_stride;
  int64_t row_stride;
};
void copy_to_l1(const void* to, const void* from, const MatrixLoad& load);
void fill_l1(const void* to, int64_t blocks, const void* element, int element_bytes);

/// A part of an image of pixels by channels in L1, through a window of one pixel.
struct ImageLoad {
  int element_bytes;
  int64_t first_pixel;
  int64_t pixels;
  int64_t first_channel;
  int64_t channels;
  int64_t image_pixels;
};
void load_left(const void* to, const void* from, const ImageLoad& load, bool transposes);
void load_right(const void* to, const void* from, const ImageLoad& load);
/// Whole fractals of 512 bytes, which the strides count.
void load_right_fractals(const void* to, const void* from, int first, int count, int from_stride, int to_gap);

struct Product {
  Element element;
  int64_t m;
  int64_t k;
  int64_t n;
  /// Whether the left operand's depth is padded to 16 also for float32.
  bool pads_depth;
  bool starts_at_zero;
};
void multiply(const void* sums, const void* left, const void* right, const Product& product);
void copy_from_l0c(void* to, Element element, const void* from, uint64_t sizes, uint64_t settings);

}  // namespace gkfuse::device
