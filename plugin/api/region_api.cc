#include "plugin/api/boundary.h"

using namespace gkfuse;

struct gkfuse_region {
  std::shared_ptr<const HostRegion> region;
  std::vector<ValueId> updated = {};
  gkfuse_region_description description = {};
};

namespace {

class HostWorkers : public Workers {
 public:
  HostWorkers(const gkfuse_threads* threads, const HostOptions& options)
      : threads_(threads), shares_(options.limit_threads(threads != nullptr ? threads->count : 1)) {
    if (size() > 1) not_null(threads->run, "run");
  }

  int size() const override { return shares_.size(); }

  void run(int32_t tasks, const Work& work) override {
    shares_.deal(tasks, work);
    const auto take = [](void* shares, int index) { static_cast<TaskShares*>(shares)->take(index); };
    threads_->run(threads_->context, std::min(size(), tasks), take, &shares_);
  }

 private:
  const gkfuse_threads* threads_;
  TaskShares shares_;
};

gkfuse_ids ids_of(const std::vector<uint32_t>& ids) {
  return {reinterpret_cast<const int32_t*>(ids.data()), ids.size()};
}

}  // namespace

gkfuse_region* gkfuse_region_create(const gkfuse_graph* graph, int index) {
  return guarded([&] {
    if (index < 0 || index >= std::ssize(not_null(graph, "graph")->regions))
      throw BadInput("there is no region {}", index);
    auto handle = std::make_unique<gkfuse_region>(gkfuse_region{graph->regions[index]});
    const HostRegion& region = *handle->region;
    const Subgraph& subgraph = region.subgraph();
    for (const size_t input : region.updated()) handle->updated.push_back(subgraph.inputs[input]);
    handle->description = {.name = region.name().c_str(),
                           .nodes = ids_of(subgraph.replaced),
                           .predecessors = ids_of(subgraph.predecessors),
                           .inputs = ids_of(subgraph.inputs),
                           .updated = ids_of(handle->updated),
                           .outputs = ids_of(subgraph.outputs),
                           .kernel_count = region.program().launches().size()};
    return handle.release();
  });
}

void gkfuse_region_destroy(gkfuse_region* region) { delete region; }

const gkfuse_region_description* gkfuse_region_describe(const gkfuse_region* region) {
  return guarded([&] { return &not_null(region, "region")->description; });
}

int64_t gkfuse_region_workspace(const gkfuse_region* region, int thread_count) {
  return guarded([&] {
    const HostRegion& compiled = *not_null(region, "region")->region;
    return compiled.program().workspace_bytes(compiled.options().limit_threads(thread_count));
  });
}

int gkfuse_region_run(const gkfuse_region* region, void* const* inputs, void* const* outputs, void* workspace,
                      const gkfuse_threads* threads) {
  return guarded([&]() -> int {
    const HostRegion& compiled = *not_null(region, "region")->region;
    std::vector<void*> ports;
    ports.reserve(region->description.inputs.count + region->description.outputs.count);
    for (void* input : array_at(inputs, region->description.inputs.count, "inputs")) {
      ports.push_back(not_null(input, "inputs[i]"));
    }
    for (void* output : array_at(outputs, region->description.outputs.count, "outputs")) {
      ports.push_back(not_null(output, "outputs[i]"));
    }
    HostWorkers workers(threads, compiled.options());
    if (compiled.program().workspace_bytes(workers.size()) > 0) not_null(workspace, "workspace");
    compiled.run(std::move(ports), workspace, workers);
    return GKFUSE_OK;
  });
}
