// Lends PyTorch's threads to gkfuse's kernels. Python could do the same, but each thread would then wait for its lock.
#include <cstdint>

namespace {

/// torch_parallel_for, of PyTorch's stable C interface.
using ParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain, void (*body)(int64_t, int64_t, void*),
                                void* context);

struct Job {
  void (*work)(void* job, int index);
  void* job;
};

void do_range(int64_t begin, int64_t end, void* context) {
  const Job& job = *static_cast<Job*>(context);
  for (int64_t index = begin; index < end; ++index) job.work(job.job, static_cast<int>(index));
}

}  // namespace

/// The `run` of a gkfuse_threads whose context is the address of torch_parallel_for.
extern "C" [[gnu::visibility("default")]] void gkfuse_torch_run(void* context, int count, void (*work)(void*, int),
                                                                void* job) {
  Job whole{work, job};
  reinterpret_cast<ParallelFor>(context)(0, count, 1, do_range, &whole);
}
