// The pass, and the symbols that MindSpore and the Python package look for.
#include <atomic>

#include "replace.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;

constexpr const char* kName = "gkfuse";

/// MindSpore's plugins take no options, so the Python package leaves them here. Null while gkfuse is disabled.
std::atomic<gkfuse_compiler*> current_compiler = nullptr;
std::atomic<int64_t> graphs_seen = 0;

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
      if (device != "CPU") throw Declined("this job runs on " + device + ", and gkfuse runs kernels only on the CPU");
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
#pragma GCC visibility pop
