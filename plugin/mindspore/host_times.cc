#include "host_times.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <shared_mutex>

#include "tools/profiler/profiling.h"

namespace gkfuse::adapter {
namespace {

using mindspore::profiler::Profiler;

/// MindSpore itself hands out the times only as files, and stops measuring when it does.
struct Records : Profiler {
  static constexpr auto kByKernel = &Records::op_info_map_;
  static constexpr auto kMutex = &Records::op_map_mutex_;
};

std::mutex graphs_mutex;
std::vector<std::weak_ptr<mindspore::session::KernelGraph>> graphs;

}  // namespace

void time_host_kernels(bool is_on) {
  const std::shared_ptr<Profiler> profiler = Profiler::GetInstance("CPU");
  if (profiler == nullptr) return;  // The process is ending.
  profiler->EnableOpTime();
  profiler->StepProfilingEnable(is_on);
}

void watch_host_kernels(const mindspore::KernelGraphPtr& graph) {
  const std::scoped_lock lock(graphs_mutex);
  graphs.erase(std::remove_if(graphs.begin(), graphs.end(), [](const auto& old) { return old.expired(); }),
               graphs.end());
  graphs.push_back(graph);
}

std::map<std::string, double> host_seconds() {
  const std::shared_ptr<Profiler> profiler = Profiler::GetInstance("CPU");
  if (profiler == nullptr) return {};
  const std::scoped_lock lock(graphs_mutex, (*profiler).*Records::kMutex);
  const auto& records = (*profiler).*Records::kByKernel;
  std::map<std::string, double> seconds;
  std::set<std::string> counted;
  for (const auto& watched : graphs) {
    const mindspore::KernelGraphPtr graph = watched.lock();
    for (const CNodePtr& kernel : graph != nullptr ? graph->execution_order() : std::vector<CNodePtr>()) {
      const auto record = records.find(kernel->fullname_with_scope());
      // Kernels of two graphs may have one name, and then one record.
      if (record != records.end() && counted.insert(record->first).second)
        seconds[op_of(kernel)] += record->second.op_host_cost_time / 1e3;
    }
  }
  return seconds;
}

}  // namespace gkfuse::adapter
