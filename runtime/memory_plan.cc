#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>

#include "ir/memory.h"
#include "ir/type.h"

namespace gkfuse {
namespace {

/// The free parts of an endless arena.
class Gaps {
 public:
  /// The lowest gap that fits.
  int64_t take(int64_t bytes) {
    const auto gap =
        std::ranges::find_if(ends_, [&](const auto& entry) { return entry.second - entry.first >= bytes; });
    const auto [begin, end] = *gap;
    ends_.erase(gap);
    if (begin + bytes < end) ends_[begin + bytes] = end;
    return begin;
  }

  void release(int64_t begin, int64_t bytes) {
    const auto gap = ends_.emplace(begin, begin + bytes).first;
    join_with_next(gap);
    if (gap != ends_.begin()) join_with_next(std::prev(gap));
  }

 private:
  using Ends = std::map<int64_t, int64_t>;

  void join_with_next(Ends::iterator gap) {
    const auto next = std::next(gap);
    if (next == ends_.end() || next->first != gap->second) return;
    gap->second = next->second;
    ends_.erase(next);
  }

  /// By the gap's beginning.
  Ends ends_ = {{0, INT64_MAX}};
};

}  // namespace

MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes) {
  const auto size_of = [&](size_t buffer) {
    return round_up(std::max<int64_t>(lifetimes[buffer].bytes, 1), kCacheLineBytes);
  };
  MemoryPlan plan;
  Gaps gaps;
  std::multimap<size_t, size_t> live_until;
  for (size_t buffer = 0; buffer < lifetimes.size(); ++buffer) {
    for (; !live_until.empty() && live_until.begin()->first < lifetimes[buffer].first;
         live_until.erase(live_until.begin())) {
      gaps.release(plan.offsets[live_until.begin()->second], size_of(live_until.begin()->second));
    }
    plan.offsets.push_back(gaps.take(size_of(buffer)));
    plan.bytes = std::max(plan.bytes, plan.offsets.back() + size_of(buffer));
    live_until.emplace(lifetimes[buffer].last, buffer);
  }
  return plan;
}

}  // namespace gkfuse
