#include "region_kernel.h"

#include <algorithm>

#include "kernel/cpu/cpu_kernel.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;
using Tensors = std::vector<kernel::KernelTensor*>;

void run_on_pool(void* pool, int count, void (*work)(void* job, int index), void* job) {
  const auto task = [work](void* content, int index, float, float) {
    work(content, index);
    return 0;
  };
  static_cast<ThreadPool*>(pool)->ParallelLaunch(task, job, count);
}

class RegionKernel : public kernel::NativeCpuKernelMod {
 public:
  explicit RegionKernel(RegionPtr region)
      : region_(std::move(region)), about_(*gkfuse_region_describe(region_.get())) {}

  std::vector<kernel::KernelAttr> GetOpSupport() override {
    kernel::KernelAttr support;
    support.AddSkipCheckAttr(true);
    const int32_t* inputs = about_.inputs.ids;
    for (size_t i = 0; i < about_.updated.count; ++i) {
      support.AddOutInRef(about_.outputs.count + i,
                          std::find(inputs, inputs + about_.inputs.count, about_.updated.ids[i]) - inputs);
    }
    return {support};
  }

  bool Init(const Tensors& /*inputs*/, const Tensors& /*outputs*/) override { return true; }

  int Resize(const Tensors& inputs, const Tensors& outputs) override {
    const int status = KernelMod::Resize(inputs, outputs);
    ThreadPool* pool = pool_ != nullptr ? pool_ : kernel::GetActorMgrInnerThreadPool();
    threads_ = {static_cast<int>(pool->GetKernelThreadNum()), run_on_pool, pool};
    workspace_size_list_.clear();
    if (const int64_t bytes = gkfuse_region_workspace(region_.get(), threads_.count); bytes > 0) {
      workspace_size_list_.push_back(bytes);
    }
    return status;
  }

  using NativeCpuKernelMod::Launch;
  bool Launch(const Tensors& inputs, const Tensors& workspace, const Tensors& outputs) override {
    const int status = gkfuse_region_run(region_.get(), addresses(inputs).data(), addresses(outputs).data(),
                                         workspace.empty() ? nullptr : workspace[0]->device_ptr(), &threads_);
    if (status != GKFUSE_OK) throw std::runtime_error(std::string("gkfuse: ") + gkfuse_last_error());
    return true;
  }

 private:
  static std::vector<void*> addresses(const Tensors& tensors) {
    std::vector<void*> found;
    found.reserve(tensors.size());
    for (const kernel::KernelTensor* tensor : tensors) found.push_back(tensor->device_ptr());
    return found;
  }

  RegionPtr region_;
  const gkfuse_region_description& about_;
  gkfuse_threads threads_{};
};

}  // namespace

PrimitivePtr register_operator(const RegionPtr& region) {
  const std::string name = gkfuse_region_describe(region.get())->name;
  auto primitive = std::make_shared<Primitive>(name);
  // The graph owns the region, so that it goes when the graph does. The factory lives for ever.
  primitive->set_user_data("gkfuse", std::make_shared<RegionPtr>(region));
  kernel::Factory<kernel::NativeCpuKernelMod>::Instance().Register(
      name, [weak = std::weak_ptr(region)] { return std::make_shared<RegionKernel>(RegionPtr(weak)); });
  return primitive;
}

}  // namespace gkfuse::adapter
