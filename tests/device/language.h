// The words and types that Huawei's device compiler adds to C++. Both of its passes over a file know them.
#pragma once

#include <cstdint>
#include <cstring>

#define __global__
#define __tf__
#define __in__
#define __out__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __biasbuf__

using half = _Float16;
using float16_t = half;
using float32_t = float;

struct bfloat16_t {
  bfloat16_t() = default;
  /// For numbers that it holds exactly.
  bfloat16_t(float number) : bits(__builtin_bit_cast(uint32_t, number) >> 16) {}
  explicit operator float() const { return __builtin_bit_cast(float, uint32_t{bits} << 16); }

  uint16_t bits;
};

// PTO's AICORE is `[aicore]`, which this makes an empty attribute until it can be defined away.
#define aicore []
