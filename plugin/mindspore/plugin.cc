// The pass, and the symbols that MindSpore and the Python package look for.
#include <atomic>
#include <set>

#include "host_times.h"
#include "ir/graph_utils.h"
#include "ir/scope.h"
#include "replace.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;

constexpr const char* kName = "gkfuse";

/// MindSpore's plugins take no options, so the Python package leaves them here. Null while gkfuse is disabled.
std::atomic<gkfuse_compiler*> current_compiler = nullptr;
std::atomic<int64_t> graphs_seen = 0;
std::atomic<bool> has_seen_lone_optimizer = false;
std::atomic<bool> has_seen_backward_pass = false;

bool has_backward_pass(const FuncGraphPtr& graph) {
  const AnfNodePtrList nodes = TopoSort(graph->get_return());
  return std::any_of(nodes.begin(), nodes.end(), [](const AnfNodePtr& node) {
    return node->isa<CNode>() && node->scope()->name().find("Gradients") != std::string::npos;
  });
}

/// Whether the graph updates weights, and is given nothing else but scalars and what can be their gradients.
bool is_only_an_optimizer(const FuncGraphPtr& graph) {
  std::set<Ints> updated;
  for (const AnfNodePtr& node : TopoSort(graph->get_return())) {
    if (!node->isa<CNode>() || node == graph->get_return()) continue;
    const AnfNodePtrList inputs = inputs_of(node->cast<CNodePtr>());
    for (const size_t place : written_inputs(node->cast<CNodePtr>())) {
      if (is_reference(inputs.at(place))) updated.insert(type_of(inputs[place]->abstract()).shape);
    }
  }
  const auto is_data = [&](const AnfNodePtr& parameter) {
    const Ints shape = type_of(parameter->abstract()).shape;
    return !is_reference(parameter) && !shape.empty() && updated.count(shape) == 0;
  };
  return !updated.empty() && std::none_of(graph->parameters().begin(), graph->parameters().end(), is_data);
}

void fuse(const KernelGraphPtr& target, gkfuse_compiler* compiler) {
  const std::shared_ptr<gkfuse_graph> graph(gkfuse_graph_create(compiler, target->ToString().c_str()),
                                            gkfuse_graph_destroy);
  Imported imported = import_graph(target, graph.get());
  const int count = gkfuse_fuse(graph.get());
  if (count < 0) throw std::runtime_error(gkfuse_last_error());
  std::vector<RegionPtr> regions(count);
  for (int i = 0; i < count; ++i) {
    regions[i].reset(gkfuse_region_create(graph.get(), i), gkfuse_region_destroy);
    if (regions[i] == nullptr) throw std::runtime_error(gkfuse_last_error());
  }
  replace_regions(target, graph.get(), std::move(imported), regions);
  watch_host_kernels(target);
}

class FusionPass : public opt::Pass {
 public:
  FusionPass() : Pass(kName) {}

  bool Run(const FuncGraphPtr& graph) override {
    gkfuse_compiler* compiler = current_compiler;
    if (compiler == nullptr) return false;
    ++graphs_seen;
    try {
      const std::string device = MsContext::GetInstance()->get_param<std::string>(MS_CTX_DEVICE_TARGET);
      if (device != "CPU")
        throw std::runtime_error("this job runs on " + device + ", and gkfuse runs kernels only on the CPU");
      if (is_only_an_optimizer(graph)) has_seen_lone_optimizer = true;
      if (has_backward_pass(graph)) has_seen_backward_pass = true;
      fuse(graph->cast<KernelGraphPtr>(), compiler);
      return true;
    } catch (const std::exception& error) {
      gkfuse_compiler_warn(compiler, (std::string("a graph is left unchanged: ") + error.what()).c_str());
      return false;
    }
  }
};

class Plugin : public opt::CustomPassPlugin {
 public:
  std::string GetPluginName() const override { return kName; }
  std::vector<std::string> GetAvailablePassNames() const override { return {kName}; }
  std::shared_ptr<opt::Pass> CreatePass(const std::string& /*name*/) const override {
    return std::make_shared<FusionPass>();
  }
};

}  // namespace
}  // namespace gkfuse::adapter

#pragma GCC visibility push(default)
EXPORT_CUSTOM_PASS_PLUGIN(gkfuse::adapter::Plugin)

extern "C" void gkfuse_mindspore_use(gkfuse_compiler* compiler) { gkfuse::adapter::current_compiler = compiler; }
extern "C" int64_t gkfuse_mindspore_graphs_seen() { return gkfuse::adapter::graphs_seen; }
extern "C" void gkfuse_mindspore_time_kernels(int is_on) { gkfuse::adapter::time_host_kernels(is_on != 0); }
extern "C" void gkfuse_mindspore_times(void (*visit)(const char* op, double seconds)) {
  for (const auto& [op, seconds] : gkfuse::adapter::host_seconds()) visit(op.c_str(), seconds);
}
extern "C" int gkfuse_mindspore_lacks_model() {
  return gkfuse::adapter::has_seen_lone_optimizer && !gkfuse::adapter::has_seen_backward_pass ? 1 : 0;
}
#pragma GCC visibility pop
