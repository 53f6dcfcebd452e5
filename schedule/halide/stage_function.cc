#include "schedule/halide/stage_function.h"

#include "schedule/cpu/scratch.h"
#include "schedule/halide/access.h"
#include "schedule/halide/intrinsics.h"
#include "schedule/halide/task.h"
#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

using Halide::Handle;
using Halide::Int;
using Halide::UInt;

/// Tasks are counted in 32 bits, in which division is several times as fast.
Block block_of(const Stage& stage, Scope& scope, Expr task) {
  const Schedule& schedule = stage.schedule;
  Block block;
  for (const Extent& extent : stage.space.axes) block.push_back({position(0), position(0), position(extent)});
  const std::vector<size_t> axes = schedule.task_order(stage.space);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const Expr count = converted(UInt(32), position(schedule.block_count(stage.space, axis_bit(*axis))));
    const Expr number = *axis == axes[0] ? task : Halide::mod_round_to_zero(task, count);
    const Interval part = part_of(block[*axis], scope.bind(converted(Int(64), number)), schedule.block[*axis]);
    block[*axis] = {part.number, scope.bind(part.begin), scope.bind(part.length)};
    task = scope.bind(Halide::div_round_to_zero(task, count));
  }
  return block;
}

/// A task of short dynamic rows is over before a prefetch has arrived, so it looks further ahead.
Expr tasks_ahead(const Stage& stage) {
  if (stage.space.count(stage.space.all_axes()).is_static()) return hl::make_one(UInt(32));
  Expr points = position(1);
  for (size_t axis = 0; axis < stage.space.axes.size(); ++axis)
    points *= Halide::min(position(stage.space.axes[axis]), position(stage.schedule.block[axis]));
  points = Halide::clamp(points, position(1), position(kTaskPoints));
  return converted(UInt(32), Halide::div_round_to_zero(position(kTaskPoints), points));
}

}  // namespace

hl::LoweredFunc lower_stage(const Stage& stage, const std::vector<std::string>& symbols, const std::string& name) {
  std::vector<hl::LoweredArgument> arguments;
  const auto argument = [&](const char* argument_name, Halide::Type type) {
    arguments.emplace_back(argument_name, Halide::Argument::InputScalar, type, 0, Halide::ArgumentEstimates{});
    return hl::Variable::make(type, argument_name);
  };
  for (const char* pointer : {"buffers", "sizes", "scratch"}) argument(pointer, Handle());
  const Expr first_task = argument("first_task", Int(32));
  const Expr task_count = argument("task_count", Int(32));

  Scope function(stage.space, stage.machine);
  function.bind(kHiddenZero, first_task >> 31);
  for (size_t i = 0; i < symbols.size(); ++i) function.bind(symbols[i], load("sizes", Int(64), position(i)));
  for (BufferId id = 0; id < stage.space.buffers.size(); ++id) {
    function.bind(buffer_name(id), Halide::reinterpret(Handle(), load("buffers", UInt(64), position(id))));
  }
  const std::vector<Extent> offsets = scratch_offsets(stage);
  for (size_t piece = 0; piece + 1 < offsets.size(); ++piece) {
    function.bind(scratch_name(piece),
                  Halide::reinterpret(Handle(), byte_address("scratch", position(offsets[piece]))));
  }

  const bool is_matmul = stage.schedule.pattern == Pattern::kMatmul;
  const Streaming streaming = plan_streaming(stage);
  LineWriters writers;
  for (const Streaming::Stream& stream : streaming.joined)
    writers.try_emplace(stream.buffer, function, buffer_name(stream.buffer));
  const Expr lead = function.bind(tasks_ahead(stage));
  function.repeat(task_count, [&](Scope& task, const Expr& iteration) {
    task.keep_terms_inside();  // A term without axes may still depend on the task's reductions.
    const Expr number = task.bind(converted(UInt(32), first_task) + converted(UInt(32), iteration));
    const Block block = block_of(stage, task, number);
    if (is_matmul) return emit_matmul_task(stage, task, block);
    emit_loop_task(stage, streaming, writers, task, block,
                   streaming.looks_to_next_task ? block_of(stage, task, number + lead) : block);
  });
  for (const auto& [buffer, writer] : writers) writer.end_run(function);
  if (!streaming.bypassing.empty() || !writers.empty()) function.add(intrinsics::fence());
  return {name, arguments, function.finish(), Halide::LinkageType::External, Halide::NameMangling::C};
}

}  // namespace gkfuse
