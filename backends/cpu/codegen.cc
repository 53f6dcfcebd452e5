#include "backends/cpu/codegen.h"

#include <sstream>

#include "ir/errors.h"
#include "schedule/cpu/target.h"
#include "schedule/halide/stage_function.h"

namespace gkfuse {
namespace {

using HalideTarget = Halide::Target;

HalideTarget machine() {
  const std::vector needed = {HalideTarget::SSE41, HalideTarget::AVX, HalideTarget::AVX2, HalideTarget::FMA,
                              HalideTarget::F16C};
  const HalideTarget host = Halide::get_host_target();
  if (!host.features_all_of(needed))
    throw Unsupported("CPU kernels need AVX2, FMA and F16C, which this processor lacks");
  HalideTarget target(host.os, host.arch, host.bits, host.processor_tune, needed);
  // Without StrictFloat even casts get LLVM's fast-math flags. It costs no FMA, since each of those is written out.
  target.set_features(
      {HalideTarget::NoRuntime, HalideTarget::NoAsserts, HalideTarget::LargeBuffers, HalideTarget::StrictFloat});
  return target;
}

template <typename Result>
Result or_refuse(std::variant<Result, Reason> outcome) {
  if (const Reason* reason = std::get_if<Reason>(&outcome))
    throw Unsupported("it is not one kernel: {}", to_string(*reason));
  return std::get<Result>(std::move(outcome));
}

/// Clustering makes only bodies that pass, but a saved graph may hold any.
std::vector<Stage> stages_of(const Graph& body) {
  const Region region = Region::of_body(body);
  if (region.nodes.size() > CpuTarget().max_kernel_ops()) throw Unsupported("{}", to_string(Reason::kTooLarge));
  for (ValueId value = 0; value < body.value_count(); ++value) {
    if (body.type(value).stored_count() == 0) throw Unsupported("a kernel can hold no empty tensor");
  }
  return or_refuse(plan_stages(or_refuse(build_loop_space(region))));
}

}  // namespace

CpuObject generate_cpu_object(const Graph& body) try {
  const std::vector<Stage> stages = stages_of(body);
  CpuObject object{.buffers = stages[0].space.buffers};
  Halide::Module module("kernel", machine());
  module.set_any_strict_float(true);
  for (const Stage& stage : stages) {
    const std::string symbol = fmt::format("stage{}", object.stages.size());
    const StageFunction lowered = lower_stage(stage, symbol);
    module.append(lowered.function);
    const int64_t tasks = stage.schedule.block_count(stage.space, stage.schedule.task_axes(stage.space));
    if (tasks > INT32_MAX) throw Unsupported("the kernel has {} tasks, which is too many", tasks);
    object.stages.push_back({symbol, static_cast<int32_t>(tasks), lowered.scratch_bytes, nanoseconds_of(stage)});
  }
  const Halide::Buffer<uint8_t> code = module.compile_to_buffer();
  object.bytes.assign(code.begin(), code.end());
  return object;
} catch (const Halide::Error& error) {  // It is no std::exception.
  throw std::logic_error(error.what());
}

std::string describe_cpu_kernel(const Graph& body) {
  std::ostringstream text;
  for (const Stage& stage : stages_of(body)) {
    text << to_string(stage.space) << to_string(stage.schedule) << lower_stage(stage, "stage").function.body << '\n';
  }
  return text.str();
}

}  // namespace gkfuse
