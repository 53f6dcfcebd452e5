#include "schedule/halide/function.h"

#include "schedule/cpu/scratch.h"
#include "schedule/halide/access.h"
#include "schedule/halide/intrinsics.h"
#include "schedule/halide/task.h"
#include "schedule/halide/task_grid.h"
#include "schedule/halide/terms.h"

namespace gkfuse {

using Halide::Handle;
using Halide::Int;
using Halide::UInt;

hl::LoweredFunc lower_nest(const LoopNest& nest, const std::vector<std::string>& symbols, const std::string& name) {
  std::vector<hl::LoweredArgument> arguments;
  const auto argument = [&](const char* argument_name, Halide::Type type) {
    arguments.emplace_back(argument_name, Halide::Argument::InputScalar, type, 0, Halide::ArgumentEstimates{});
    return hl::Variable::make(type, argument_name);
  };
  for (const char* pointer : {"buffers", "sizes", "scratch"}) argument(pointer, Handle());
  const Expr first_task = argument("first_task", Int(32));
  const Expr task_count = argument("task_count", Int(32));

  Scope function(nest.space, nest.machine);
  function.bind(kHiddenZero, first_task >> 31);
  for (size_t i = 0; i < symbols.size(); ++i) function.bind(symbols[i], load("sizes", Int(64), position(i)));
  for (BufferId id = 0; id < nest.space.buffers.size(); ++id) {
    function.bind(buffer_name(id), Halide::reinterpret(Handle(), load("buffers", UInt(64), position(id))));
  }
  const std::vector<Extent> offsets = scratch_offsets(nest);
  for (size_t piece = 0; piece + 1 < offsets.size(); ++piece) {
    function.bind(scratch_name(piece),
                  Halide::reinterpret(Handle(), byte_address("scratch", position(offsets[piece]))));
  }

  const bool is_matmul = nest.schedule.pattern == Pattern::kMatmul;
  const Streaming streaming = plan_streaming(nest);
  LineWriters writers;
  for (const Streaming::Stream& stream : streaming.joined)
    writers.try_emplace(stream.buffer, function, buffer_name(stream.buffer));
  const TaskGrid grid(nest, function);
  const Expr lead = function.bind(grid.blocks_ahead());
  const TaskGrid::Range blocks = grid.blocks_of(function, {first_task, task_count});
  function.repeat(blocks.count, [&](Scope& task, const Expr& iteration) {
    task.keep_terms_inside();  // A term without axes may still depend on the task's reductions.
    const Expr number = task.bind(converted(UInt(32), blocks.first) + converted(UInt(32), iteration));
    const Block block = grid.block(task, number);
    if (is_matmul) return emit_matmul_task(nest, task, block);
    emit_loop_task(nest, streaming, writers, task, block,
                   streaming.looks_to_later_task ? grid.block(task, number + lead) : block);
  });
  for (const auto& [buffer, writer] : writers) writer.end_run(function);
  if (!streaming.non_temporal.empty() || !writers.empty()) function.add(intrinsics::fence());
  return {name, arguments, function.finish(), Halide::LinkageType::External, Halide::NameMangling::C};
}

}  // namespace gkfuse
