#include "backends/cpu/peaks.h"

#include <immintrin.h>
#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <algorithm>
#include <cstring>

#include "runtime/thread_pool.h"
#include "schedule/cpu/machine.h"

namespace gkfuse {
namespace {

/// For each peak. New threads may share a core for the first tenth of a second.
constexpr double kSeconds = 0.3;
constexpr int32_t kTasks = 48;
constexpr int64_t kCopiedBytesInTask = 2 << 20;
constexpr int64_t kStepsInTask = 100'000;
/// Enough to hide the latency of two FMA units.
constexpr int kChains = 12;

// The empty assembly keeps each sum in a register of its own, and the compiler from dropping it.
[[gnu::target("avx2,fma")]] void multiply_with_avx2() {
  __m256 sums[kChains] = {};  // NOLINT(*-avoid-c-arrays): a template would drop the vectors' attributes.
  const __m256 half = _mm256_set1_ps(0.5F);
  for (int64_t step = 0; step < kStepsInTask; ++step) {
#pragma GCC unroll 12
    for (__m256& sum : sums) {
      sum = _mm256_fmadd_ps(sum, half, half);
      asm volatile("" : "+x"(sum));
    }
  }
}

[[gnu::target("avx512f")]] void multiply_with_avx512() {
  __m512 sums[kChains] = {};  // NOLINT(*-avoid-c-arrays)
  const __m512 half = _mm512_set1_ps(0.5F);
  for (int64_t step = 0; step < kStepsInTask; ++step) {
#pragma GCC unroll 12
    for (__m512& sum : sums) {
      sum = _mm512_fmadd_ps(sum, half, half);
      asm volatile("" : "+v"(sum));
    }
  }
}

double best_tasks_per_second(ThreadPool& pool, const std::function<void(int32_t task)>& work) {
  double best = 0;
  for (const spdlog::stopwatch whole; whole.elapsed().count() < kSeconds;) {
    const spdlog::stopwatch watch;
    pool.run(kTasks, [&](int /*thread*/, int32_t first, int32_t count) {
      for (int32_t task = first; task < first + count; ++task) work(task);
    });
    best = std::max(best, kTasks / watch.elapsed().count());
  }
  return best;
}

}  // namespace

Peaks measure_peaks(int threads) {
  ThreadPool pool(threads);
  std::vector<char> memory(2 * kCopiedBytesInTask * kTasks, 1);
  const double copies = best_tasks_per_second(pool, [&](int32_t task) {
    char* from = &memory[2 * kCopiedBytesInTask * task];
    std::memcpy(from + kCopiedBytesInTask, from, kCopiedBytesInTask);
  });
  const Machine machine = Machine::named("native");
  const double products = best_tasks_per_second(pool, [&](int32_t /*task*/) {
    machine.isa == Machine::Isa::kAvx512 ? multiply_with_avx512() : multiply_with_avx2();
  });
  return {copies * 2 * kCopiedBytesInTask, products * 2 * kStepsInTask * kChains * machine.lanes()};
}

}  // namespace gkfuse
