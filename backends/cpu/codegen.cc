#include "backends/cpu/codegen.h"

#include <array>
#include <cstring>
#include <sstream>

#include "ir/errors.h"
#include "schedule/halide/function.h"

namespace gkfuse {
namespace {

using HalideTarget = Halide::Target;

HalideTarget target_of(const Machine& machine) {
  HalideTarget target(std::array{"x86-64-linux-sse41-avx-avx2-fma-f16c",
                                 "x86-64-linux-sse41-avx-avx2-fma-f16c-avx512-avx512_skylake",
                                 "arm-64-linux-arm_fp16"}[static_cast<size_t>(machine.isa)]);
  // Without StrictFloat even casts get LLVM's fast-math flags. It costs no FMA, since each of those is written out.
  target.set_features(
      {HalideTarget::NoRuntime, HalideTarget::NoAsserts, HalideTarget::LargeBuffers, HalideTarget::StrictFloat});
  return target;
}

}  // namespace

std::string entry_symbol(std::string_view kernel, size_t function) { return fmt::format("{}_{}", kernel, function); }

std::string generate_cpu_object(const std::map<std::string, const CpuPlan*>& kernels, const Machine& machine,
                                const std::map<std::string, Tensor>& constants) try {
  Halide::Module module("kernels", target_of(machine));
  module.set_any_strict_float(true);
  for (const auto& [name, plan] : kernels) {
    for (size_t i = 0; i < plan->demands.size(); ++i) {
      module.append(lower_function(*plan, i, entry_symbol(name, i)));
    }
  }
  for (const auto& [name, tensor] : constants) module.append(lower_constant(tensor.chars(), name));
  const Halide::Buffer<uint8_t> code = module.compile_to_buffer();
  return {code.begin(), code.end()};
} catch (const Halide::Error& error) {  // It is no std::exception.
  // Halide compiles on a stack that it maps, and this is how it reports that there was no room for one.
  for (const char* failure : {"mmap failed", "mprotect failed"}) {
    if (std::strstr(error.what(), failure) != nullptr) throw std::bad_alloc();
  }
  throw std::logic_error(error.what());
}

std::string describe_schedules(const CpuPlan& plan) {
  std::string text = plan.staged ? to_string(*plan.staged) : "";
  for (const LoopNest& nest : plan.staged ? plan.staged->nests : plan.nests) text += to_string(nest.schedule);
  return text;
}

std::string to_string(const CpuPlan& plan) {
  std::ostringstream text;
  if (plan.staged) text << to_string(*plan.staged);
  for (const LoopNest& nest : plan.staged ? plan.staged->nests : plan.nests)
    text << to_string(nest.space) << to_string(nest.schedule);
  for (size_t i = 0; i < plan.demands.size(); ++i) text << lower_function(plan, i, "function").body << '\n';
  return text.str();
}

}  // namespace gkfuse
