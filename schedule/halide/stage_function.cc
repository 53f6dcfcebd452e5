#include "schedule/halide/stage_function.h"

#include "ir/memory.h"
#include "schedule/halide/access.h"
#include "schedule/halide/task.h"

namespace gkfuse {
namespace {

using Halide::Handle;
using Halide::Int;
using Halide::UInt;

/// Consecutive tasks move along the innermost axis first, so that a thread's range of them is contiguous in memory.
Block block_of(const Stage& stage, Scope& scope, Expr task) {
  const Schedule& schedule = stage.schedule;
  Block block(stage.space.axes.size());
  for (auto axis = schedule.tiling.order.rbegin(); axis != schedule.tiling.order.rend(); ++axis) {
    block[*axis] = {position(0), position(0), position(stage.space.axes[*axis].value())};
    if (!has_axis(schedule.task_axes(stage.space), *axis)) continue;
    const Expr count = position(schedule.block_count(stage.space, axis_bit(*axis)));
    const Interval part =
        part_of(block[*axis], scope.bind(Halide::mod_round_to_zero(task, count)), schedule.block[*axis]);
    block[*axis] = {part.number, scope.bind(part.begin), scope.bind(part.length)};
    task = scope.bind(Halide::div_round_to_zero(task, count));
  }
  return block;
}

}  // namespace

std::string Scratch::take(DType dtype, int64_t count) {
  std::string name = hl::unique_name("scratch_piece");
  function_.bind(name, Halide::reinterpret(Handle(), base_ + hl::make_const(UInt(64), bytes_)));
  bytes_ += round_up(count * byte_size(dtype), kCacheLineBytes);
  return name;
}

std::vector<size_t> only(AxisSet axes, std::vector<size_t> order) {
  std::erase_if(order, [&](size_t axis) { return !has_axis(axes, axis); });
  return order;
}

StageFunction lower_stage(const Stage& stage, const std::string& name) {
  std::vector<hl::LoweredArgument> arguments;
  const auto argument = [&](const char* argument_name, Halide::Type type) {
    arguments.emplace_back(argument_name, Halide::Argument::InputScalar, type, 0, Halide::ArgumentEstimates{});
    return hl::Variable::make(type, argument_name);
  };
  Scope function(stage.space);
  argument("buffers", Handle());
  Scratch scratch(function, Halide::reinterpret(UInt(64), argument("scratch", Handle())));
  const Expr first_task = converted(Int(64), argument("first_task", Int(32)));
  const Expr task_count = argument("task_count", Int(32));
  for (BufferId id = 0; id < stage.space.buffers.size(); ++id) {
    function.bind(buffer_name(id), Halide::reinterpret(Handle(), load("buffers", UInt(64), position(id))));
  }
  function.repeat(task_count, [&](Scope& task, const Expr& number) {
    task.keep_terms_inside();  // A term without axes may still depend on the task's reductions.
    const Block block = block_of(stage, task, task.bind(first_task + number));
    (stage.schedule.pattern == Pattern::kMatmul ? emit_matmul_task : emit_loop_task)(stage, task, block, scratch);
  });
  return {{name, arguments, function.finish(), Halide::LinkageType::External, Halide::NameMangling::C},
          scratch.bytes()};
}

}  // namespace gkfuse
