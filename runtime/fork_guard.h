// A child that is forked while another thread compiles would find our locks, and LLVM's, held for good.
#pragma once

namespace gkfuse {

/// While one lives, `fork` waits. They may be nested.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

}  // namespace gkfuse
