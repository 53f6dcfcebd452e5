// The device compiler's built-ins that gkfuse's kernels reach, as calls of the instructions in instructions.h. Their
// parameters have the widths of the real ones, so a count that overflows does so here too.
#pragma once

#include <cstdio>
#include <type_traits>

#include "enumerations.h"
#include "instructions.h"
#include "language.h"

namespace gkfuse::device {

template <typename T>
constexpr Element element_of() {
  if (std::is_same_v<T, half>) return Element::kFloat16;
  if (std::is_same_v<T, bfloat16_t>) return Element::kBFloat16;
  if (std::is_same_v<T, float>) return Element::kFloat32;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? Element::kInt8 : Element::kUInt8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? Element::kInt16 : Element::kUInt16;
  return std::is_signed_v<T> ? Element::kInt32 : Element::kUInt32;
}

template <typename T>
Operand operand(const T* start, int64_t block_stride, int64_t repeat_stride) {
  return {start, element_of<T>(), block_stride, repeat_stride};
}

template <typename Closure>
void call(const void* closure) {
  (*static_cast<const Closure*>(closure))();
}

template <typename Closure>
void launch(void (*how)(uint32_t, Kernel, const void*), uint32_t count, const Closure& closure) {
  how(count, call<Closure>, &closure);
}

template <typename T>
struct Same {
  using Type = T;
};

inline void require(bool is_modelled) {
  if (!is_modelled) fail("a built-in is used in a way that is not modelled");
}

}  // namespace gkfuse::device

namespace npu = gkfuse::device;

#define GKFUSE_LAUNCH(kernel, cores, stream, ...) npu::launch(npu::launch, cores, [&] { kernel(__VA_ARGS__); })
#define GKFUSE_LAUNCH_RELAY(name, groups, stream, ...) \
  npu::launch(npu::launch_groups, groups, [&] { (get_subblockid() == 2 ? name##_cube : name##_vector)(__VA_ARGS__); })

namespace cce {
using std::printf;
}
[[noreturn]] inline void trap() { npu::fail("an assertion of PTO's does not hold"); }

template <typename T>
T* __cce_get_tile_ptr(T* address) {
  return reinterpret_cast<T*>(npu::unified_buffer() | reinterpret_cast<uintptr_t>(address));
}
inline uintptr_t get_imm(uintptr_t address) { return npu::unified_buffer() | address; }

// The registers.
inline uint32_t get_block_idx() { return npu::registers().core; }
inline uint32_t get_subblockid() { return npu::registers().place_in_group; }
inline void set_atomic_add() { npu::registers().is_atomic = true; }
inline void set_atomic_f32() { npu::registers().atomic_element = npu::Element::kFloat32; }
inline void set_atomic_s32() { npu::registers().atomic_element = npu::Element::kInt32; }
inline void set_mask_norm() { npu::registers().counts_elements = false; }
inline void set_mask_count() { npu::registers().counts_elements = true; }
inline void set_vector_mask(uint64_t high, uint64_t low) {
  npu::registers().mask_high = high;
  npu::registers().mask_low = low;
}
inline void set_atomic_none() { npu::registers().is_atomic = false; }
inline uint64_t get_ctrl() { return npu::registers().control; }
inline void set_ctrl(uint64_t bits) { npu::registers().control = bits; }
inline uint64_t sbitset0(uint64_t bits, int which) { return bits & ~(uint64_t{1} << which); }
inline uint64_t sbitset1(uint64_t bits, int which) { return bits | uint64_t{1} << which; }
inline void set_fmatrix(uint64_t sizes) { npu::registers().image_sizes[0] = sizes; }
inline void set_fmatrix_b(uint64_t sizes) { npu::registers().image_sizes[1] = sizes; }
inline void set_nd_para(uint64_t settings) { npu::require(static_cast<uint16_t>(settings) == 1); }
inline void set_cmpmask(const void* address) { npu::load_select_bits(address); }
inline void set_va_reg_sb(ub_addr8_t which, const uint64_t* addresses) {
  std::memcpy(&npu::registers().row_addresses[8 * which], addresses, 8 * sizeof(*addresses));
}

// The order between pipes.
inline void set_flag(pipe_t from, pipe_t to, int id) { npu::signal(npu::Pipe(from), npu::Pipe(to), id); }
inline void wait_flag(pipe_t from, pipe_t to, int id) { npu::await(npu::Pipe(from), npu::Pipe(to), id); }
inline void pipe_barrier(pipe_t pipe) { npu::barrier(npu::Pipe(pipe)); }

// Between the cores of a group. The scalar unit has no cache here, so there is nothing to write back.
inline void ffts_cross_core_sync(pipe_t, uint64_t message) {
  constexpr uint64_t kWithinGroup = 0x21;
  npu::require(message % 256 == kWithinGroup);
  npu::signal_partners(message / 256);
}
inline void wait_flag_dev(int flag) { npu::await_partners(flag); }
template <typename... Operands>
void dcci(Operands...) {}

// The vector unit. After the repeats come each operand's block stride, and then each one's repeat stride.
#define GKFUSE_BINARY(name, operation)                                                                                 \
  template <typename T>                                                                                                \
  void name(T* to, T* a, T* b, uint8_t repeats, uint8_t to_block, uint8_t a_block, uint8_t b_block, uint8_t to_repeat, \
            uint8_t a_repeat, uint8_t b_repeat) {                                                                      \
    const npu::Operand first = npu::operand(a, a_block, a_repeat), second = npu::operand(b, b_block, b_repeat);        \
    npu::compute(npu::Operation::operation, npu::operand(to, to_block, to_repeat), &first, &second, 0, repeats);       \
  }
#define GKFUSE_WITH_SCALAR(name, operation)                                                                           \
  template <typename T>                                                                                               \
  void name(T* to, T* a, typename npu::Same<T>::Type scalar, uint8_t repeats, uint16_t to_block, uint16_t a_block,    \
            uint16_t to_repeat, uint16_t a_repeat) {                                                                  \
    const npu::Operand first = npu::operand(a, a_block, a_repeat);                                                    \
    npu::compute(npu::Operation::operation, npu::operand(to, to_block, to_repeat), &first, nullptr, scalar, repeats); \
  }
#define GKFUSE_UNARY(name, operation)                                                                            \
  template <typename T>                                                                                          \
  void name(T* to, T* a, uint8_t repeats, uint16_t to_block, uint16_t a_block, uint16_t to_repeat,               \
            uint16_t a_repeat) {                                                                                 \
    const npu::Operand first = npu::operand(a, a_block, a_repeat);                                               \
    npu::compute(npu::Operation::operation, npu::operand(to, to_block, to_repeat), &first, nullptr, 0, repeats); \
  }
#define GKFUSE_COMPARISON(name, operation)                                                                  \
  template <typename T>                                                                                     \
  void name(uint8_t* bits, T* a, T* b, uint8_t repeats, uint8_t, uint8_t a_block, uint8_t b_block, uint8_t, \
            uint8_t a_repeat, uint8_t b_repeat) {                                                           \
    npu::compare(npu::Operation::operation, bits, npu::operand(a, a_block, a_repeat),                       \
                 npu::operand(b, b_block, b_repeat), repeats);                                              \
  }
#define GKFUSE_REDUCTIONS(of_repeat, of_block, operation, plain_mode)                                               \
  template <typename T>                                                                                             \
  void of_repeat(T* to, T* a, uint8_t repeats, uint16_t to_repeat, uint16_t a_block, uint16_t a_repeat, int mode) { \
    npu::require(mode == (plain_mode));                                                                             \
    npu::reduce(npu::Operation::operation, npu::operand(to, 0, to_repeat), npu::operand(a, a_block, a_repeat),      \
                repeats, false);                                                                                    \
  }                                                                                                                 \
  template <typename T>                                                                                             \
  void of_block(T* to, T* a, uint8_t repeats, uint16_t to_repeat, uint16_t a_block, uint16_t a_repeat) {            \
    npu::reduce(npu::Operation::operation, npu::operand(to, 0, to_repeat), npu::operand(a, a_block, a_repeat),      \
                repeats, true);                                                                                     \
  }
#define GKFUSE_CONVERSION(name, To, From, rounding)                                                                  \
  inline void name(To* to, From* a, uint8_t repeats, uint16_t to_block, uint16_t a_block, uint16_t to_repeat,        \
                   uint16_t a_repeat) {                                                                              \
    npu::convert(npu::Rounding::rounding, npu::operand(to, to_block, to_repeat), npu::operand(a, a_block, a_repeat), \
                 repeats);                                                                                           \
  }
#define GKFUSE_CONVERSIONS(name, To, From)      \
  GKFUSE_CONVERSION(name, To, From, kToEven)    \
  GKFUSE_CONVERSION(name##r, To, From, kToEven) \
  GKFUSE_CONVERSION(name##a, To, From, kAway)   \
  GKFUSE_CONVERSION(name##f, To, From, kDown)   \
  GKFUSE_CONVERSION(name##c, To, From, kUp)     \
  GKFUSE_CONVERSION(name##z, To, From, kToZero) \
  GKFUSE_CONVERSION(name##o, To, From, kToOdd)

GKFUSE_BINARY(vadd, kAdd)
GKFUSE_BINARY(vsub, kSub)
GKFUSE_BINARY(vmul, kMul)
GKFUSE_BINARY(vdiv, kDiv)
GKFUSE_BINARY(vmax, kMax)
GKFUSE_BINARY(vmin, kMin)
GKFUSE_WITH_SCALAR(vadds, kAdd)
GKFUSE_WITH_SCALAR(vmuls, kMul)
GKFUSE_WITH_SCALAR(vmaxs, kMax)
GKFUSE_WITH_SCALAR(vmins, kMin)
GKFUSE_UNARY(vabs, kAbs)
GKFUSE_UNARY(vsqrt, kSqrt)
GKFUSE_UNARY(vexp, kExp)
GKFUSE_UNARY(vln, kLog)
GKFUSE_UNARY(vcopy, kCopy)
GKFUSE_UNARY(vnot, kNot)
GKFUSE_COMPARISON(vcmpv_eq, kEqual)
GKFUSE_COMPARISON(vcmpv_ne, kNotEqual)
GKFUSE_COMPARISON(vcmpv_lt, kLess)
GKFUSE_COMPARISON(vcmpv_le, kLessEqual)
GKFUSE_COMPARISON(vcmpv_gt, kGreater)
GKFUSE_COMPARISON(vcmpv_ge, kGreaterEqual)
GKFUSE_REDUCTIONS(vcadd, vcgadd, kAdd, 0)
GKFUSE_REDUCTIONS(vcmax, vcgmax, kMax, ONLY_VALUE)
GKFUSE_REDUCTIONS(vcmin, vcgmin, kMin, ONLY_VALUE)
GKFUSE_CONVERSIONS(vconv_f322f32, float, float)
GKFUSE_CONVERSIONS(vconv_f322f16, half, float)
GKFUSE_CONVERSIONS(vconv_f322bf16, bfloat16_t, float)
GKFUSE_CONVERSIONS(vconv_f322s32, int32_t, float)
GKFUSE_CONVERSIONS(vconv_s322f32, float, int32_t)
GKFUSE_CONVERSIONS(vconv_f162s8, int8_t, half)
GKFUSE_CONVERSIONS(vconv_f162u8, uint8_t, half)
GKFUSE_CONVERSION(vconv_f162f32, float, half, kToEven)
GKFUSE_CONVERSION(vconv_bf162f32, float, bfloat16_t, kToEven)
GKFUSE_CONVERSION(vconv_s82f16, half, int8_t, kToEven)
GKFUSE_CONVERSION(vconv_u82f16, half, uint8_t, kToEven)

template <typename T>
void vector_dup(T* to, typename npu::Same<T>::Type scalar, uint8_t repeats, uint16_t to_block, uint16_t,
                uint16_t to_repeat, uint16_t) {
  double number = 0;
  if constexpr (std::is_same_v<T, bfloat16_t>) {
    number = static_cast<float>(scalar);
  } else {
    number = scalar;
  }
  npu::compute(npu::Operation::kCopy, npu::operand(to, to_block, to_repeat), nullptr, nullptr, number, repeats);
}

template <typename T, typename Mode>
void vsel(T* to, T* yes, T* no, uint8_t repeats, uint8_t to_block, uint8_t yes_block, uint8_t no_block,
          uint8_t to_repeat, uint8_t yes_repeat, uint8_t no_repeat, Mode mode) {
  constexpr int kBitsInMemory = 2;
  npu::require(static_cast<int>(mode) == kBitsInMemory);
  npu::select(npu::operand(to, to_block, to_repeat), npu::operand(yes, yes_block, yes_repeat),
              npu::operand(no, no_block, no_repeat), repeats);
}

inline void scatter_vnchwconv_b16(ub_addr8_t to, ub_addr8_t from, uint8_t repeats, uint16_t to_step,
                                  uint16_t from_step) {
  npu::transpose(2, to, from, repeats, to_step, from_step);
}
inline void scatter_vnchwconv_b32(ub_addr8_t to, ub_addr8_t from, uint8_t repeats, uint16_t to_step,
                                  uint16_t from_step) {
  npu::transpose(4, to, from, repeats, to_step, from_step);
}

// Copies. A gap on the chip counts blocks, and one in global memory counts bytes.
inline void copy_ubuf_to_ubuf(void* to, void* from, uint8_t, uint16_t runs, uint16_t blocks, uint16_t from_gap,
                              uint16_t to_gap) {
  npu::copy_in_ub(to, from, {runs, 32 * blocks, 32 * from_gap, 32 * to_gap});
}

#define GKFUSE_COPIES(bits, l1_suffix)                                                                                 \
  inline void copy_gm_to_ubuf_align_b##bits(void* to, void* from, uint8_t, uint16_t runs, uint32_t bytes,              \
                                            uint8_t left_pad, uint8_t right_pad, uint32_t from_gap, uint32_t to_gap) { \
    npu::require(left_pad == 0 && right_pad == 0);                                                                     \
    npu::copy_to_ub(to, from, {runs, bytes, from_gap, int64_t{32} * to_gap});                                          \
  }                                                                                                                    \
  inline void copy_ubuf_to_gm_align_b##bits(void* to, void* from, uint8_t, uint16_t runs, uint32_t bytes, uint8_t,     \
                                            uint8_t, uint32_t from_gap, uint32_t to_gap) {                             \
    npu::copy_from_ub(to, from, {runs, bytes, int64_t{32} * from_gap, to_gap});                                        \
  }                                                                                                                    \
  inline void copy_gm_to_cbuf_multi_nd2nz_b##l1_suffix(void* to, void* from, uint8_t, uint16_t matrices,               \
                                                       uint16_t rows, uint16_t columns, uint16_t, uint16_t pitch,      \
                                                       uint16_t column_stride, uint16_t row_stride, uint16_t) {        \
    npu::require(matrices == 1);                                                                                       \
    npu::copy_to_l1(to, from, {rows, columns * (bits) / 8, pitch * (bits) / 8, column_stride, row_stride});            \
  }
GKFUSE_COPIES(8, 8)
GKFUSE_COPIES(16, 16)
GKFUSE_COPIES(32, 32s)

template <typename T>
void vbrcb(T* to, T* from, uint16_t block_stride, uint16_t repeat_stride, uint8_t repeats) {
  npu::require(block_stride == 1 && repeat_stride == 8);
  npu::fill_blocks(to, from, sizeof(T), 8 * repeats);
}

// The cube unit.
template <typename T, typename Bits>
void create_cbuf_matrix(T* to, int64_t repeats, Bits value) {
  npu::require(repeats >> 16 == 1);  // Each is one block, and they have no gaps.
  npu::fill_l1(to, static_cast<uint16_t>(repeats), &value, sizeof value);
}

#define GKFUSE_IMAGE_LOAD(name, call)                                                                                  \
  template <typename T>                                                                                                \
  void name(T* to, T* from, uint16_t channels, uint16_t pixels, uint16_t first_channel, uint16_t first_pixel, uint8_t, \
            uint8_t, uint8_t window_width, uint8_t window_height, uint8_t, uint8_t, bool, bool, bool transposes,       \
            bool has_second_sizes, uint16_t) {                                                                         \
    npu::require(window_width == 1 && window_height == 1);                                                             \
    const uint64_t sizes = npu::registers().image_sizes[has_second_sizes];                                             \
    const int64_t all = int64_t{static_cast<uint16_t>(sizes)} * static_cast<uint16_t>(sizes >> 16);                    \
    const npu::ImageLoad load{sizeof(T), first_pixel, pixels, first_channel, channels, all};                           \
    call;                                                                                                              \
  }
GKFUSE_IMAGE_LOAD(img2colv2_cbuf_to_ca, npu::load_left(to, from, load, transposes))
GKFUSE_IMAGE_LOAD(img2colv2_cbuf_to_cb, (npu::require(!transposes), npu::load_right(to, from, load)))

inline void load_cbuf_to_cb(void* to, void* from, uint16_t first, uint8_t count, uint16_t from_stride, uint16_t to_gap,
                            uint8_t, bool transposes, addr_cal_mode_t) {
  npu::require(!transposes);
  npu::load_right_fractals(to, from, first, count, from_stride, to_gap);
}

template <typename T>
void mad(float* sums, T* left, T* right, uint16_t m, uint16_t k, uint16_t n, uint8_t phase, bool pads_depth,
         bool starts_at_bias, bool starts_at_zero) {
  npu::require(phase == 0 && !starts_at_bias && m > 1);
  npu::multiply(sums, left, right, {npu::element_of<T>(), m, k, n, pads_depth, starts_at_zero});
}

template <typename T>
void copy_matrix_cc_to_gm(T* to, float* from, uint64_t sizes, uint64_t settings) {
  npu::copy_from_l0c(to, npu::element_of<T>(), from, sizes, settings);
}
