#include "runtime/fork_guard.h"

#include <pthread.h>

namespace gkfuse {
namespace {

pthread_rwlock_t guards = PTHREAD_RWLOCK_INITIALIZER;

}  // namespace

ForkGuard::ForkGuard() {
  // The child's thread has another id than the one that locked, so it could not unlock.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { pthread_rwlock_wrlock(&guards); }, [] { pthread_rwlock_unlock(&guards); },
                     [] { pthread_rwlock_init(&guards, nullptr); });
  pthread_rwlock_rdlock(&guards);
}

ForkGuard::~ForkGuard() { pthread_rwlock_unlock(&guards); }

}  // namespace gkfuse
