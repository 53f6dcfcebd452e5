// Built-ins that PTO's headers name and no kernel of gkfuse's reaches. One that is reached fails the test by its name.
#pragma once

#include "instructions.h"

enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum { DSB_DDR, DSB_UB, ATOMIC_S32, ATOMIC_SUM };

template <typename T>
T max(T a, T b) {
  return a < b ? b : a;
}
template <typename T>
T min(T a, T b) {
  return b < a ? b : a;
}

#define GKFUSE_LACKS(name)                          \
  template <typename = void, typename... Operands>  \
  int64_t name(Operands...) {                       \
    gkfuse::device::fail(#name " is not modelled"); \
  }

// Pipes across a grid of chips, which PTO declares only for its own compiler.
GKFUSE_LACKS(GRID_TPOP_IMPL)
GKFUSE_LACKS(GRID_TPUSH_IMPL)
GKFUSE_LACKS(GRID_TPUSH_BCAST_IMPL)

// clang-format off
GKFUSE_LACKS(copy_cbuf_to_gm) GKFUSE_LACKS(copy_gm_to_ubuf) GKFUSE_LACKS(copy_ubuf_to_gm)
GKFUSE_LACKS(dsb)
GKFUSE_LACKS(get_block_num) GKFUSE_LACKS(get_rsvd_cnt) GKFUSE_LACKS(get_subblockdim)
GKFUSE_LACKS(get_vms4_sr) GKFUSE_LACKS(ld_dev) GKFUSE_LACKS(scatter_vnchwconv_b8)
GKFUSE_LACKS(set_atomic_bf16) GKFUSE_LACKS(set_atomic_f16) GKFUSE_LACKS(set_atomic_s16)
GKFUSE_LACKS(set_atomic_s8) GKFUSE_LACKS(set_deqscale) GKFUSE_LACKS(set_ffts_base_addr)
GKFUSE_LACKS(set_fpc) GKFUSE_LACKS(set_l3d_rpt) GKFUSE_LACKS(set_mov_pad_val) GKFUSE_LACKS(set_padding)
GKFUSE_LACKS(set_quant_pre) GKFUSE_LACKS(set_st_atomic_cfg) GKFUSE_LACKS(st_atomic) GKFUSE_LACKS(vand)
GKFUSE_LACKS(vcmpvs_lt) GKFUSE_LACKS(vconv_deq) GKFUSE_LACKS(vconv_f162s16r)
GKFUSE_LACKS(vconv_f162s16z) GKFUSE_LACKS(vconv_f162s32a) GKFUSE_LACKS(vconv_f162s32c) GKFUSE_LACKS(vconv_f162s32f)
GKFUSE_LACKS(vconv_f162s32r) GKFUSE_LACKS(vconv_f162s32z) GKFUSE_LACKS(vconv_f162s4) GKFUSE_LACKS(vconv_f162s4a)
GKFUSE_LACKS(vconv_f162s4c) GKFUSE_LACKS(vconv_f162s4f) GKFUSE_LACKS(vconv_f162s4r) GKFUSE_LACKS(vconv_f162s4z)
GKFUSE_LACKS(vconv_s162f16) GKFUSE_LACKS(vconv_s162f16a) GKFUSE_LACKS(vconv_s162f32) GKFUSE_LACKS(vconv_s322s16)
GKFUSE_LACKS(vconv_s42f16) GKFUSE_LACKS(vgather) GKFUSE_LACKS(vreducev2)
    // clang-format on
