#include "schedule/cpu/scheduler.h"

#include <algorithm>
#include <array>

namespace gkfuse {

std::variant<Schedule, Reason> choose_schedule(const Problem& problem) {
  constexpr std::array kSchedulers = {&kScatterScheduler,    &kScanScheduler,     &kConvolutionScheduler,
                                      &kDotProductScheduler, &kMatmulScheduler,   &kNormalizeScheduler,
                                      &kReduceScheduler,     &kPointwiseScheduler};
  const Scheduler* scheduler =
      *std::ranges::find_if(kSchedulers, [&](const Scheduler* some) { return some->accepts(problem); });
  std::variant<Schedule, Reason> choice = scheduler->choose(problem);
  if (Schedule* schedule = std::get_if<Schedule>(&choice)) schedule->scheduler = scheduler;
  return choice;
}

}  // namespace gkfuse
