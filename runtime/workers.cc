#include "runtime/workers.h"

#include <algorithm>

#include "ir/type.h"

namespace gkfuse {
namespace {

/// A share is taken in this many pieces, so that a thread that is done can help a late one.
constexpr int64_t kChunksPerShare = 8;

}  // namespace

void TaskShares::deal(int32_t tasks, const Workers::Work& work) {
  for (int thread = 0; thread < size(); ++thread) {
    shares_[thread].next.store(int64_t{tasks} * thread / size(), std::memory_order_relaxed);
    shares_[thread].end = int64_t{tasks} * (thread + 1) / size();
  }
  work_ = &work;
  chunk_ = ceil_div(tasks, size() * kChunksPerShare);
}

void TaskShares::take(int thread) {
  for (int turn = 0; turn < size(); ++turn) {
    Share& share = shares_[(thread + turn) % size()];
    for (int64_t first = 0; (first = share.next.fetch_add(chunk_, std::memory_order_relaxed)) < share.end;) {
      (*work_)(thread, static_cast<int32_t>(first), static_cast<int32_t>(std::min(chunk_, share.end - first)));
    }
  }
}

}  // namespace gkfuse
