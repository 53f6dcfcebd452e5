#include "formats/dot.h"
#include "plugin/api/boundary.h"
#include "plugin/thread_pool.h"

using namespace gkfuse;

struct gkfuse_region {
  std::shared_ptr<const HostRegion> region;
  /// Null until a dynamic region is bound.
  std::shared_ptr<const SizedProgram> program;
  std::vector<ValueId> updated = {};
  std::vector<Ints> output_shapes = {};
  std::vector<gkfuse_type> output_types = {};
  gkfuse_region_description description = {};
};

namespace {

/// gkfuse's own threads, for a host that lends none. A run that finds them busy does its work alone.
void run_on_own_threads(int threads, int32_t tasks, const Workers::Work& work) {
  static std::mutex mutex;
  // Never destroyed: a forked child could not join them.
  static auto& pools = *new std::map<int, ThreadPool>();
  const std::unique_lock lock(mutex, std::try_to_lock);
  lock ? pools.try_emplace(threads, threads).first->second.run(tasks, work) : work(0, 0, tasks);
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
  for (const size_t input : region->updated()) handle->updated.push_back(subgraph.inputs[input]);
  // The last one only gives a region without outputs something to point at.
  handle->output_types.resize(subgraph.outputs.size() + 1);
  for (size_t i = 0; handle->program && i < subgraph.outputs.size(); ++i) {
    const TensorType type = handle->program->type(handle->program->program().graph().outputs()[i].value);
    const Ints& shape = handle->output_shapes.emplace_back(static_shape(type.shape));
    handle->output_types[i] = {to_string(type.dtype).data(), shape.data(), shape.size()};
  }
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
  return make_handle(region, variants.is_dynamic() ? nullptr : variants.sized_for(region->subgraph().input_shapes));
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
    return make_handle(graph->compiler->compile(graph->host));
  });
}

const char* gkfuse_region_dot(const gkfuse_region* region) {
  return guarded([&] { return lend(to_dot(not_null(region, "region")->region->program().graph())); });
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
  return guarded([&]() -> int {
    const SizedProgram& program = program_of(region);
    const Graph& graph = program.program().graph();
    std::vector<void*> ports;
    ports.reserve(graph.inputs().size() + graph.outputs().size());
    const auto add = [&](const std::vector<Port>& described, void* const* given, const char* argument) {
      auto port = described.begin();
      for (void* address : array_at(given, described.size(), argument)) {
        const ValueId value = port++->value;
        if (address == nullptr && program.type(value).stored_count() != 0)
          throw BadInput("one of '{}' is NULL", argument);
        ports.push_back(address);
      }
    };
    add(graph.inputs(), inputs, "inputs");
    add(graph.outputs(), outputs, "outputs");
    HostWorkers workers(threads, region->region->options());
    if (program.workspace_bytes(workers.size()) > 0) not_null(workspace, "workspace");
    region->region->run(program, ports, workspace, workers);
    return GKFUSE_OK;
  });
}
