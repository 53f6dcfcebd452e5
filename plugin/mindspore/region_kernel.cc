#include "region_kernel.h"

#include <algorithm>
#include <list>

#include "abstract/utils.h"
#include "kernel/cpu/cpu_kernel.h"
#include "runtime/hardware_abstract/kernel_base/graph_fusion/graph_kernel/infershape_functor.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;
using Tensors = std::vector<kernel::KernelTensor*>;

bool is_dynamic(const RegionPtr& region) { return gkfuse_region_describe(region.get())->output_types == nullptr; }

/// Which of the region's inputs is the `i`th that it updates.
size_t updated_input(const gkfuse_region_description& about, size_t i) {
  return std::find(about.inputs.ids, about.inputs.ids + about.inputs.count, about.updated.ids[i]) - about.inputs.ids;
}

/// The region for the shapes of `inputs`, which a monad may follow.
template <typename Inputs>
RegionPtr bound_to(const RegionPtr& region, const Inputs& inputs) {
  std::vector<Type> types(gkfuse_region_describe(region.get())->inputs.count);
  std::vector<gkfuse_type> views(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    types[i].shape = inputs[i]->GetShape()->GetShapeVector();
    views[i] = types[i].view();
  }
  RegionPtr bound(gkfuse_region_bind(region.get(), views.data()), gkfuse_region_destroy);
  // As its own operators do. Some of its paths to Python lose the message of any other kind of exception.
  if (bound == nullptr) MS_EXCEPTION(ValueError) << "gkfuse: " << gkfuse_last_error();
  return bound;
}

class RegionShapes : public opt::dynamic_shape::InferShapeFunctor {
 public:
  explicit RegionShapes(RegionPtr region) : InferShapeFunctor("gkfuse"), region_(std::move(region)) {}

  BaseShapePtr InferShape(const AbstractBasePtrList& inputs) override {
    const RegionPtr bound = bound_to(region_, inputs);
    const gkfuse_region_description& about = *gkfuse_region_describe(bound.get());
    abstract::BaseShapePtrList shapes;
    for (size_t i = 0; i < about.outputs.count; ++i) {
      const gkfuse_type& type = about.output_types[i];
      shapes.push_back(std::make_shared<abstract::TensorShape>(Ints(type.shape, type.shape + type.rank)));
    }
    for (size_t i = 0; i < about.updated.count; ++i)
      shapes.push_back(inputs[updated_input(about, i)]->GetShape()->Clone());
    return shapes.size() == 1 ? shapes[0] : std::make_shared<abstract::TupleShape>(shapes);
  }

 private:
  RegionPtr region_;
};

class RegionKernel : public kernel::NativeCpuKernelMod {
 public:
  RegionKernel(RegionPtr region, std::vector<size_t> strided_inputs)
      : region_(std::move(region)),
        strided_inputs_(std::move(strided_inputs)),
        about_(*gkfuse_region_describe(region_.get())) {}

  std::vector<kernel::KernelAttr> GetOpSupport() override {
    kernel::KernelAttr support;
    support.AddSkipCheckAttr(true);
    for (size_t i = 0; i < about_.updated.count; ++i)
      support.AddOutInRef(about_.outputs.count + i, updated_input(about_, i));
    return {support};
  }

  /// MindSpore then hands over such an input as it lies, and makes no dense copy of a view.
  std::vector<size_t> GetLaunchIgnoredInputAddressIdx() const override { return strided_inputs_; }

  bool Init(const Tensors& /*inputs*/, const Tensors& /*outputs*/) override { return true; }

  int Resize(const Tensors& inputs, const Tensors& outputs) override {
    const int status = KernelMod::Resize(inputs, outputs);
    if (status != kernel::KRET_OK) return status;
    bound_ = is_dynamic(region_) ? bound_to(region_, inputs) : region_;
    ThreadPool* pool = pool_ != nullptr ? pool_ : kernel::GetActorMgrInnerThreadPool();
    // As many as MindSpore's pool has, but not those: it waits for each of them, also for one that has lost its core to
    // the Python thread, which spins until the step ends.
    threads_ = {static_cast<int>(pool->GetKernelThreadNum()), nullptr, nullptr};
    workspace_size_list_.clear();
    if (const int64_t bytes = gkfuse_region_workspace(bound_.get(), threads_.count); bytes > 0) {
      workspace_size_list_.push_back(bytes);
    }
    return status;
  }

  using NativeCpuKernelMod::Launch;
  bool Launch(const Tensors& inputs, const Tensors& workspace, const Tensors& outputs) override {
    std::vector<void*> starts = addresses(inputs);
    std::vector<const int64_t*> strides(inputs.size());
    std::list<Ints> steps;
    for (const size_t input : strided_inputs_) {
      const TensorStorageInfoPtr view = inputs[input]->tensor_storage_info();
      if (view == nullptr) continue;
      const size_t element = abstract::TypeIdSize(inputs[input]->dtype_id());
      starts[input] = static_cast<char*>(starts[input]) + view->storage_offset * element;
      for (int64_t& step : steps.emplace_back(view->strides)) step *= static_cast<int64_t>(element);
      strides[input] = steps.back().data();
    }
    const int status = gkfuse_region_run_strided(bound_.get(), starts.data(), strides.data(), addresses(outputs).data(),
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
  std::vector<size_t> strided_inputs_;
  RegionPtr bound_;
  const gkfuse_region_description& about_;
  gkfuse_threads threads_{};
};

}  // namespace

PrimitivePtr register_operator(const RegionPtr& region, std::vector<size_t> arguments) {
  const std::string name = gkfuse_region_describe(region.get())->name;
  auto primitive = std::make_shared<Primitive>(name);
  // The graph owns the region, so that it goes when the graph does. The factory lives for ever.
  primitive->set_user_data("gkfuse", std::make_shared<RegionPtr>(region));
  // So MindSpore refuses a weight that is a view, as it does for its own kernels, and does not update a copy of it.
  const gkfuse_region_description& about = *gkfuse_region_describe(region.get());
  std::vector<size_t> written(about.updated.count);
  for (size_t i = 0; i < written.size(); ++i) written[i] = updated_input(about, i);
  primitive->set_rw_write_input_indexes(written);
  // The caller may pass a view of what the region updates, and a dense copy of it would hide that.
  const auto is_plain = [&](size_t input) {
    return written.empty() || std::count(written.begin(), written.end(), input) != 0;
  };
  arguments.erase(std::remove_if(arguments.begin(), arguments.end(), is_plain), arguments.end());
  if (is_dynamic(region))
    primitive->AddAttr(opt::dynamic_shape::kAttrInferShapeFunctor, std::make_shared<RegionShapes>(region));
  kernel::Factory<kernel::NativeCpuKernelMod>::Instance().Register(name, [weak = std::weak_ptr(region), arguments] {
    return std::make_shared<RegionKernel>(RegionPtr(weak), arguments);
  });
  return primitive;
}

}  // namespace gkfuse::adapter
