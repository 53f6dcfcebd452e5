#include <pthread.h>
#include "formats/dot.h"
#include "plugin/api/boundary.h"
#include "runtime/thread_pool.h"

using namespace gkfuse;

struct gkfuse_region {
  std::shared_ptr<const HostRegion> region;
  /// Null until a dynamic region is bound.
  std::shared_ptr<const SizedProgram> program;
  std::vector<ValueId> updated = {};
  /// Of the inputs, and then of the outputs.
  std::vector<std::pair<DType, Ints>> port_shapes = {};
  std::vector<gkfuse_type> output_types = {};
  gkfuse_region_description description = {};
};

namespace {

struct OwnThreads {
  std::mutex mutex;
  std::map<int, ThreadPool> pools;
};

/// gkfuse's own threads, for a host that lends none. A run that finds them busy does its work alone.
void run_on_own_threads(int threads, int32_t tasks, const Workers::Work& work) {
  // Never destroyed: a forked child could not join them. It starts threads of its own.
  static OwnThreads* own = new OwnThreads;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { own = new OwnThreads; });
  const std::unique_lock lock(own->mutex, std::try_to_lock);
  lock ? own->pools.try_emplace(threads, threads).first->second.run(tasks, work) : work(0, 0, tasks);
}

class HostWorkers : public Workers {
 public:
  HostWorkers(const gkfuse_threads* threads, const HostOptions& options)
      : threads_(threads), shares_(options.limit_threads(threads != nullptr ? threads->count : 1)) {}

  int size() const override { return shares_.size(); }

  void run(int32_t tasks, const Work& work) override {
    if (threads_->run == nullptr) return run_on_own_threads(size(), tasks, work);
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

gkfuse_region* make_handle(const std::shared_ptr<const HostRegion>& region,
                           std::shared_ptr<const SizedProgram> program) {
  auto handle = std::make_unique<gkfuse_region>(gkfuse_region{region, std::move(program)});
  const Subgraph& subgraph = region->subgraph();
  for (size_t i = 0; i < subgraph.inputs.size(); ++i) {
    if (region->is_updated()[i]) handle->updated.push_back(subgraph.inputs[i]);
  }
  for (size_t i = 0; handle->program && i < subgraph.inputs.size() + subgraph.outputs.size(); ++i) {
    const Graph& own = handle->program->program().graph();
    const bool is_input = i < own.inputs().size();
    const TensorType type =
        handle->program->type((is_input ? own.inputs()[i] : own.outputs()[i - own.inputs().size()]).value);
    const Ints& shape = handle->port_shapes.emplace_back(type.dtype, static_shape(type.shape)).second;
    if (!is_input) handle->output_types.push_back({to_string(type.dtype).data(), shape.data(), shape.size()});
  }
  // It only gives a region without outputs something to point at.
  handle->output_types.emplace_back();
  handle->description = {.name = region->name().c_str(),
                         .nodes = ids_of(subgraph.replaced),
                         .predecessors = ids_of(subgraph.predecessors),
                         .inputs = ids_of(subgraph.inputs),
                         .updated = ids_of(handle->updated),
                         .outputs = ids_of(subgraph.outputs),
                         .kernel_count = region->program().launches().size(),
                         .output_types = handle->program ? handle->output_types.data() : nullptr};
  return handle.release();
}

gkfuse_region* make_handle(const std::shared_ptr<const HostRegion>& region) {
  const Variants& variants = region->variants();
  return make_handle(region, variants.is_dynamic() ? nullptr : variants.sized_for(variants.declared()));
}

const SizedProgram& program_of(const gkfuse_region* region) {
  if (!not_null(region, "region")->program)
    throw BadInput("{} has unknown extents; call gkfuse_region_bind", region->region->name());
  return *region->program;
}

}  // namespace

gkfuse_region* gkfuse_region_create(const gkfuse_graph* graph, int index) {
  return guarded([&] {
    if (index < 0 || index >= std::ssize(not_null(graph, "graph")->regions))
      throw BadInput("there is no region {}", index);
    return make_handle(graph->regions[index]);
  });
}

gkfuse_region* gkfuse_compile(const gkfuse_graph* graph) {
  return guarded([&] {
    if (not_null(graph, "graph")->first_error) std::rethrow_exception(graph->first_error);
    return make_handle(graph->compiler->compile(graph->host, graph->options));
  });
}

gkfuse_region* gkfuse_fuse_whole(const gkfuse_graph* graph) {
  return guarded([&] {
    if (not_null(graph, "graph")->first_error) std::rethrow_exception(graph->first_error);
    return make_handle(graph->compiler->fuse_whole(graph->host, graph->options));
  });
}

const char* gkfuse_region_dot(const gkfuse_region* region) {
  return guarded(
      [&] { return lend(to_dot(not_null(region, "region")->region->program().graph(), CutLabels::kAfterLayout)); });
}

gkfuse_region* gkfuse_region_bind(const gkfuse_region* region, const gkfuse_type* inputs) {
  return guarded([&] {
    InputShapes shapes;
    for (const gkfuse_type& type : array_at(inputs, not_null(region, "region")->description.inputs.count, "inputs")) {
      const std::span<const int64_t> shape = array_at(type.shape, type.rank, "shape");
      shapes.emplace_back(shape.begin(), shape.end());
    }
    const HostRegion& compiled = *region->region;
    return make_handle(region->region,
                       in_context(compiled.name(), [&] { return compiled.variants().sized_for(shapes); }));
  });
}

void gkfuse_region_destroy(gkfuse_region* region) { delete region; }

const gkfuse_region_description* gkfuse_region_describe(const gkfuse_region* region) {
  return guarded([&] { return &not_null(region, "region")->description; });
}

int64_t gkfuse_region_workspace(const gkfuse_region* region, int thread_count) {
  return guarded([&] {
    const SizedProgram& program = program_of(region);
    return program.workspace_bytes(region->region->options().limit_threads(thread_count));
  });
}

int gkfuse_region_run(const gkfuse_region* region, void* const* inputs, void* const* outputs, void* workspace,
                      const gkfuse_threads* threads) {
  return gkfuse_region_run_strided(region, inputs, nullptr, outputs, workspace, threads);
}

int gkfuse_region_run_strided(const gkfuse_region* region, void* const* inputs, const int64_t* const* strides,
                              void* const* outputs, void* workspace, const gkfuse_threads* threads) {
  return guarded([&]() -> int {
    const SizedProgram& program = program_of(region);
    const size_t input_count = region->description.inputs.count;
    array_at(inputs, input_count, "inputs");
    array_at(outputs, region->description.outputs.count, "outputs");
    std::vector<HostTensor> ports;
    ports.reserve(region->port_shapes.size());
    for (const auto& [dtype, shape] : region->port_shapes) {
      const size_t i = ports.size();
      const bool is_input = i < input_count;
      const HostTensor& port = ports.emplace_back(dtype, shape, is_input ? inputs[i] : outputs[i - input_count],
                                                  is_input && strides != nullptr ? strides[i] : nullptr);
      if (port.address() == nullptr && !port.reach().empty())
        throw BadInput("one of '{}' is NULL", is_input ? "inputs" : "outputs");
    }
    HostWorkers workers(threads, region->region->options());
    if (program.workspace_bytes(workers.size()) > 0) not_null(workspace, "workspace");
    region->region->run(program, ports, workspace, workers);
    return GKFUSE_OK;
  });
}
