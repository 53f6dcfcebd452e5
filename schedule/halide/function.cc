#include "schedule/halide/function.h"

#include "schedule/cpu/scratch.h"
#include "schedule/halide/intrinsics.h"
#include "schedule/halide/task.h"
#include "schedule/halide/task_grid.h"
#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

using Halide::Handle;
using Halide::Int;
using Halide::UInt;

Expr in_scratch(const Extent& offset) {
  return Halide::reinterpret(Handle(), byte_address("scratch", position(offset)));
}

/// Runs `body` with the nest's pieces of scratch memory, which start at `offset`.
Stmt with_scratch(const LoopNest& nest, const Extent& offset, const Bindings& largest, const Scope::Body& body) {
  Scope scope(nest.space, nest.machine);
  scope.keep_terms_inside();
  const std::vector<Extent> offsets = scratch_offsets(nest);
  for (size_t piece = 0; piece + 1 < offsets.size(); ++piece)
    scope.bind(scratch_name(piece), in_scratch(offset + offsets[piece].substitute(largest)));
  body(scope);
  return scope.finish();
}

void emit_tasks(const LoopNest& nest, const Streaming& streaming, Scope& scope, const TaskGrid::Range& tasks) {
  const TaskGrid grid(nest, scope);
  const Expr lead = scope.bind(grid.blocks_ahead());
  const TaskGrid::Range blocks = grid.blocks_of(scope, tasks);
  scope.repeat(blocks.count, [&](Scope& task, const Expr& iteration) {
    task.keep_terms_inside();  // A term without axes may still depend on the task's reductions.
    const Expr number = task.bind(converted(UInt(32), blocks.first) + converted(UInt(32), iteration));
    const Block block = grid.block(task, number);
    if (nest.schedule.matmul() != nullptr) return emit_matmul_task(nest, task, block);
    if (nest.schedule.scheduler == &kScanScheduler) return emit_scan_task(nest, task, block);
    if (nest.schedule.scheduler == &kScatterScheduler) return emit_scatter_task(nest, task, block);
    emit_loop_task(nest, streaming, task, block,
                   streaming.looks_to_later_task ? grid.block(task, number + lead) : block);
  });
  if (!streaming.non_temporal.empty()) scope.add(intrinsics::fence());
}

/// schedule/cpu/staged.h draws these loops.
void emit_stages(const StagedSchedule& staged, Scope& function, const TaskGrid::Range& tasks) {
  const std::vector<Extent> offsets = staged.scratch_offsets();
  for (BufferId id = 0; id < staged.buffers.size(); ++id) {
    if (staged.buffers[id].is_local) function.bind(buffer_name(id), in_scratch(offsets[id]));
  }
  const auto for_each_nest = [&](Scope& scope, const std::function<void(const LoopNest&, Scope&)>& body) {
    for (size_t i = 0; i < staged.nests.size(); ++i) {
      scope.add(with_scratch(staged.nests[i], offsets[staged.buffers.size() + i], {{kRowCount, staged.block_rows}},
                             [&](Scope& own) { body(staged.nests[i], own); }));
    }
  };
  const auto divide = [](const Expr& x, const Extent& divisor) {
    return Halide::div_round_to_zero(x, position(divisor));
  };
  const auto modulo = [](const Expr& x, const Extent& divisor) {
    return Halide::mod_round_to_zero(x, position(divisor));
  };

  function.repeat(tasks.count, [&](Scope& task, const Expr& iteration) {
    const Expr number = task.bind(converted(Int(64), tasks.first) + iteration);
    const Expr group = task.bind(divide(number, staged.tasks_in_group()));
    for (const auto& [symbol, divisor, extent] : staged.coordinates)
      task.bind(symbol, modulo(divide(group, divisor), extent));
    const Interval all_rows{position(0), position(0), position(staged.rows_in_group)};
    const Interval rows = part_of(all_rows, task.bind(modulo(number, staged.tasks_in_group())), staged.task_rows);
    task.bind(kFirstRow, rows.begin);
    for_each_nest(task, [](const LoopNest& nest, Scope& scope) {
      if (nest.schedule.matmul() != nullptr && nest.schedule.matmul()->keeps_right()) emit_kept_operand(nest, scope);
    });
    task.repeat(count_parts(rows, staged.block_rows), [&](Scope& block, const Expr& which) {
      const Interval part = part_of(rows, which, staged.block_rows);
      block.bind(kFirstRow, part.begin);
      block.bind(kRowCount, part.length);
      for_each_nest(block, [](const LoopNest& nest, Scope& scope) {
        emit_tasks(nest, {}, scope, {0, converted(Int(32), position(nest.schedule.task_count(nest.space)))});
      });
    });
  });
}

}  // namespace

hl::LoweredFunc lower_function(const CpuPlan& plan, size_t function, const std::string& name) {
  std::vector<hl::LoweredArgument> arguments;
  const auto argument = [&](const char* argument_name, Halide::Type type) {
    arguments.emplace_back(argument_name, Halide::Argument::InputScalar, type, 0, Halide::ArgumentEstimates{});
    return hl::Variable::make(type, argument_name);
  };
  for (const char* pointer : {"buffers", "sizes", "scratch"}) argument(pointer, Handle());
  const TaskGrid::Range tasks{argument("first_task", Int(32)), argument("task_count", Int(32))};

  const LoopNest& nest = plan.staged ? plan.staged->nests[0] : plan.nests[function];
  Scope scope(nest.space, nest.machine);
  scope.bind(kHiddenZero, tasks.first >> 31);
  for (size_t i = 0; i < plan.symbols.size(); ++i) scope.bind(plan.symbols[i], load("sizes", Int(64), position(i)));
  for (BufferId id = 0; id < plan.buffers.size(); ++id) {
    scope.bind(buffer_name(id), Halide::reinterpret(Handle(), load("buffers", UInt(64), position(id))));
  }
  if (plan.staged) {
    emit_stages(*plan.staged, scope, tasks);
  } else {
    scope.add(with_scratch(nest, 0, {}, [&](Scope& own) { emit_tasks(nest, plan_streaming(nest), own, tasks); }));
  }
  return {name, arguments, scope.finish(), Halide::LinkageType::External, Halide::NameMangling::C};
}

hl::LoweredFunc lower_constant(std::string_view bytes, const std::string& name) {
  const hl::LoweredArgument address("address", Halide::Argument::InputScalar, Handle(), 0, Halide::ArgumentEstimates{});
  // Halide aligns a string as it does a buffer.
  const Stmt body = store("address", position(0), Halide::reinterpret(UInt(64), Expr(std::string(bytes))));
  return {name, std::vector{address}, body, Halide::LinkageType::External, Halide::NameMangling::C};
}

}  // namespace gkfuse
