// The floating-point mode in which gkfuse computes, whatever its host has set.
#pragma once

#include <immintrin.h>

namespace gkfuse {

/// While it lives, this thread rounds to nearest and masks exceptions, whatever it was set to.
class FloatMode {
 public:
  explicit FloatMode(bool flushes_subnormals = false) { _mm_setcsr(_MM_MASK_MASK | (flushes_subnormals ? kFlush : 0)); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { _mm_setcsr(saved_); }

  static bool this_thread_flushes() { return (_mm_getcsr() & kFlush) != 0; }

 private:
  static constexpr unsigned kFlush = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

  unsigned saved_ = _mm_getcsr();
};

}  // namespace gkfuse
