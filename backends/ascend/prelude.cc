#include "backends/ascend/prelude.h"

namespace gkfuse::ascend {

std::string_view pto_prelude() {
  return R"(// Written by gkfuse. C++17 for the device; with -D__CPU_SIM, C++20 for the simulator in Huawei's PTO headers.
#ifndef GKFUSE_PTO_PRELUDE
#define GKFUSE_PTO_PRELUDE
#include <stddef.h>
#include <stdint.h>

#include <pto/pto-inst.hpp>

// The device compiler reads this file for the host too, and PTO then declares no tiles.
#if defined(__CCE_AICORE__) || defined(__CPU_SIM)
#define GKFUSE_HAS_TILES
#if defined(__DAV_CUBE__) || defined(__CPU_SIM)
#define GKFUSE_HAS_CUBE
#endif
#if defined(__DAV_VEC__) || defined(__CPU_SIM)
#define GKFUSE_HAS_VECTOR
#endif
using namespace pto;

// A tile has room for R by C elements, and is told how many of them are in use.
template <class T, int R, int C>
using UbTile = Tile<TileType::Vec, T, R, C, BLayout::RowMajor, DYNAMIC, DYNAMIC>;
template <class T, int R, int C>
using L1Rows = Tile<TileType::Mat, T, R, C, BLayout::ColMajor, DYNAMIC, DYNAMIC, SLayout::RowMajor, 512>;
template <class T, int R, int C>
using L1Columns = Tile<TileType::Mat, T, R, C, BLayout::RowMajor, DYNAMIC, DYNAMIC, SLayout::ColMajor, 512>;
// The cube unit has no strides, so in L0 the fractals in use must be packed.
template <class T, int R, int C>
using L0ATile = TileLeftCompact<T, R, C, DYNAMIC, DYNAMIC>;
template <class T, int R, int C>
using L0BTile = TileRightCompact<T, R, C, DYNAMIC, DYNAMIC>;
template <class T, int R, int C>
using L0CTile = TileAccCompact<T, R, C, DYNAMIC, DYNAMIC>;

// A matrix in global memory, whose rows or columns lie P elements apart. P may be DYNAMIC.
using Size = pto::Shape<1, 1, 1, DYNAMIC, DYNAMIC>;
template <class T, int P>
using GlobalRows = GlobalTensor<T, Size, pto::Stride<1, 1, 1, P, 1>, Layout::ND>;
template <class T, int P>
using GlobalColumns = GlobalTensor<T, Size, pto::Stride<1, 1, 1, 1, P>, Layout::DN>;

AICORE inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
AICORE inline int64_t most(int64_t a, int64_t b) { return a < b ? b : a; }
AICORE inline int64_t parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

// The size of tile, at most `room`, that gives each core the same number of tasks if it can.
AICORE inline int64_t shared_tile(int64_t extent, int64_t room, int64_t grain, int64_t others, int64_t cores) {
  if (extent < 1 || others < 1) return room;
  const int64_t rounds = parts(parts(extent, room) * others, cores);
  return least(room, parts(parts(extent, rounds * cores / others), grain) * grain);
}

// Repeats each of N elements to fill a block. With static sizes, TROWEXPAND does that in the vector unit alone.
template <class T, int N>
AICORE inline void fill_blocks(uint32_t target, uint32_t source) {
  Tile<TileType::Vec, T, N, 32 / sizeof(T)> blocks;
  Tile<TileType::Vec, T, N, 1, BLayout::ColMajor> elements;
  TASSIGN(blocks, target);
  TASSIGN(elements, source);
  TROWEXPAND(blocks, elements);
}

// Fills a part of a tile in L1. The simulator's TLOAD would clear the rest.
template <class Whole, class Global>
AICORE inline void load_piece(Whole& whole, uint32_t address, Global& source, int64_t row, int64_t column) {
  const int64_t rows = source.GetShape(GlobalTensorDim::DIM_3), columns = source.GetShape(GlobalTensorDim::DIM_4);
#ifdef __CPU_SIM
  for (int64_t y = 0; y < rows; ++y)
    for (int64_t x = 0; x < columns; ++x)
      whole.data()[GetTileElementOffset<Whole>(row + y, column + x)] =
          source.data()[y * source.GetStride(GlobalTensorDim::DIM_3) + x * source.GetStride(GlobalTensorDim::DIM_4)];
#else
  constexpr int64_t size = sizeof(typename Whole::DType);
  Whole piece(rows, columns);
  TASSIGN(piece, address + (Whole::isRowMajor ? column * 32 + row * Whole::Cols * size : row * 32 + column * Whole::Rows * size));
  TLOAD(piece, source);
#endif
}

// The simulator's TSTORE ignores the mode.
template <class Global, class Sums>
AICORE inline void store_rectified(Global& target, Sums& sums) {
#ifdef __CPU_SIM
  for (int i = 0; i < Sums::Rows * Sums::Cols; ++i) sums.data()[i] = sums.data()[i] <= 0 ? 0 : sums.data()[i];
#endif
  TSTORE<Sums, Global, AtomicType::AtomicNone, ReluPreMode::NormalRelu>(target, sums);
}

// Integers wrap, and a division by 0 gives 0.
template <class T>
AICORE inline T quotient(T a, T b) { return b == 0 ? 0 : T(-1) < 0 && b == T(-1) ? T(0 - uint64_t(a)) : T(a / b); }
template <class T>
AICORE inline T floor_quotient(T a, T b) {
  const T whole = quotient(a, b);
  return b != 0 && T(uint64_t(whole) * uint64_t(b)) != a && (a < 0) != (b < 0) ? whole - 1 : whole;
}
template <class T>
AICORE inline T floor_remainder(T a, T b) { return b == 0 ? 0 : T(uint64_t(a) - uint64_t(floor_quotient(a, b)) * uint64_t(b)); }
template <class T>
AICORE inline T power(T base, T exponent) {
  if (exponent < 0 && base != 1 && base != T(-1)) return 0;
  uint64_t result = 1, square = base;
  for (uint64_t rest = exponent; rest != 0; rest >>= 1, square *= square) result *= rest & 1 ? square : 1;
  return T(result);
}
// The scalar unit holds a float as its bits, of which E are the exponent and M the mantissa.
template <int E, int M>
AICORE inline uint64_t truncated(uint32_t bits, uint64_t low, uint64_t high) {
  const bool is_negative = bits >> (E + M);
  const int64_t field = bits >> M & ((1 << E) - 1), exponent = field - ((1 << (E - 1)) - 1);
  const uint64_t digits = (bits & ((1 << M) - 1)) | 1 << M, limit = is_negative ? 0 - low : high;
  const bool is_special = field == (1 << E) - 1;
  if (exponent < 0 || (is_special && digits != 1 << M)) return 0;
  const uint64_t size = is_special || exponent > 63 ? limit : exponent < M ? digits >> (M - exponent) : digits << (exponent - M);
  return size >= limit ? (is_negative ? low : high) : is_negative ? 0 - size : size;
}
template <int E, int M, class T>
AICORE inline uint32_t rounded(T x) {
  const uint64_t size = x < 0 ? 0 - uint64_t(x) : uint64_t(x);
  if (size == 0) return 0;
  int top = 63;
  while (size >> top == 0) --top;
  uint64_t digits = top <= M ? size << (M - top) : size >> (top - M);
  if (top > M) digits += (size << (64 - top + M) | (digits & 1)) > uint64_t(1) << 63;
  const int64_t bits = (int64_t(top + (1 << (E - 1)) - 2) << M) + digits;
  return uint32_t(x < 0) << (E + M) | least(bits, int64_t((1 << E) - 1) << M);
}
AICORE inline void report_bad_index(__gm__ uint8_t* status) {
  *(__gm__ int32_t*)status = 1;
#ifndef __CPU_SIM
  dcci((__gm__ int32_t*)status, SINGLE_CACHE_LINE);
#endif
}
#endif

// A relay's cube core signals both its vector cores, and waits for both.
#ifdef __CPU_SIM
#include <semaphore>
#include <thread>
#define GKFUSE_LAUNCH(kernel, cores, stream, ...)          \
  for (uint32_t core = 0; core < cores; ++core) {          \
    pto::cpu_sim::ScopedExecutionContext context(core, 0); \
    kernel(__VA_ARGS__);                                   \
  }
struct Signals : std::counting_semaphore<> {
  Signals() : counting_semaphore(0) {}
};
// By flag and vector core, from the cube core and to it. Of the three threads of a group, the cube core's is the last.
inline Signals signals[16][2][2];
inline thread_local int core_in_group;
inline void with_partners(int flag, bool sends) {
  for (int half = 0; half < 2; ++half) {
    Signals& line = signals[flag][half][(core_in_group == 2) != sends];
    if (core_in_group == 2 || core_in_group == half) sends ? line.release() : line.acquire();
  }
}
#define GKFUSE_JOIN_GROUP(flags)
#define GKFUSE_SIGNAL(pipe, flag) with_partners(flag, true)
#define GKFUSE_AWAIT(flag) with_partners(flag, false)
#define GKFUSE_HALF core_in_group
#define GKFUSE_LAUNCH_RELAY(name, groups, stream, ...)                                       \
  for (uint32_t group = 0; group < groups; ++group) {                                        \
    std::jthread cores[3];                                                                   \
    for (int core = 0; core < 3; ++core) cores[core] = std::jthread([&, core] {              \
      pto::cpu_sim::ScopedExecutionContext context(group, 0);                                \
      (core_in_group = core) == 2 ? name##_cube(__VA_ARGS__) : name##_vector(__VA_ARGS__);   \
    });                                                                                      \
  }
#else
#define GKFUSE_JOIN_GROUP(flags) set_ffts_base_addr(flags)
#define GKFUSE_SIGNAL(pipe, flag) ffts_cross_core_sync(pipe, getFFTSMsg(FFTS_MODE_VAL, flag))
#define GKFUSE_AWAIT(flag) wait_flag_dev(flag)
#define GKFUSE_HALF get_subblockid()
#ifndef GKFUSE_LAUNCH
#define GKFUSE_LAUNCH(kernel, cores, stream, ...) kernel<<<cores, nullptr, stream>>>(__VA_ARGS__)
#endif
#ifndef GKFUSE_LAUNCH_RELAY
extern "C" int rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length);
#define GKFUSE_LAUNCH_RELAY(name, groups, stream, ...) \
  uint64_t flags = 0;                                  \
  uint32_t length = 0;                                 \
  if (rtGetC2cCtrlAddr(&flags, &length)) return -1;    \
  GKFUSE_LAUNCH(name##_kernel, groups, stream, flags, __VA_ARGS__)
#endif
#endif
#endif
)";
}

}  // namespace gkfuse::ascend
