// Each step of a nest is a Func, which says only where the step runs and what it waits for. Its instructions all work
// on one tile, so the bounds that Halide infers for the Func are those of each instruction, ragged edges included.
//
// Only the front of Halide's lowering runs, because the rest would flatten the tiles' axes away.
#include "schedule/ascend/loops.h"

#include <map>

#include "ir/errors.h"

namespace gkfuse::ascend {
namespace {

using Halide::Func;
using Halide::TailStrategy;
using Halide::Var;

struct StepFunc {
  size_t step;
  /// The axis of each of its dimensions, but the last, which is a unit that gives even a scalar a loop.
  std::vector<Axis> axes;
};

struct Pipeline {
  Func output;
  std::vector<Axis> task_axes;
  /// By name.
  std::map<std::string, StepFunc> steps;
};

template <typename Item>
std::vector<Item> joined(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Expr known_at_launch(const std::string& name) { return Halide::Param<int>(name); }

Expr length_of(const Nest& nest, Axis axis) {
  const Extent& extent = nest.extents[axis];
  return extent.is_static() ? static_cast<int>(extent.value()) : known_at_launch(extent_name(axis));
}

Expr tile_of(const Nest& nest, Axis axis) {
  const bool is_shared = std::ranges::count(nest.shared, axis, &SharedAxis::axis) != 0;
  return is_shared ? known_at_launch(tile_name(axis)) : static_cast<int>(nest.tile[axis]);
}

Pipeline scheduled_pipeline(const Nest& nest) {
  Pipeline pipeline;
  std::vector<Axis> swept;
  Halide::Region swept_ranges;
  for (auto axis = nest.order.rbegin(); axis != nest.order.rend(); ++axis) {
    (has_axis(nest.swept, *axis) ? swept : pipeline.task_axes).push_back(*axis);
    if (has_axis(nest.swept, *axis)) swept_ranges.emplace_back(0, length_of(nest, *axis));
  }
  const auto size = [&](Axis axis) { return tile_of(nest, axis); };
  const std::vector<Var> row(pipeline.task_axes.size() + 1);
  Var task = row.back();

  std::vector<Func> in_task;
  Expr awaited = 0;
  for (size_t sweep = 0; sweep < nest.sweep_count(); ++sweep) {
    const Halide::RDom along(swept_ranges);
    std::vector<Expr> point(swept.size());
    std::vector<Halide::VarOrRVar> inner;
    std::vector<Halide::VarOrRVar> outer;
    for (int i = 0; i < along.dimensions(); ++i) point[i] = along[i];
    Func each;
    Func total;
    const std::vector<Var> place = joined(std::vector<Var>(swept.size()), row);
    if (nest.is_cube) {
      Func part;
      const Var within;
      const Var which;
      part(place) = awaited;
      each(place) = part(place);
      each.split(place[0], which, within, static_cast<int>(nest.depth_in_l0()), TailStrategy::GuardWithIf);
      const std::vector<Var> loops = joined(joined({within}, std::vector(place.begin() + 1, place.end())), {which});
      each.reorder(std::vector<Halide::VarOrRVar>(loops.begin(), loops.end()));
      part.compute_at(each, which);
      pipeline.steps[part.name()] = {nest.steps.size(), joined(swept, pipeline.task_axes)};
    } else {
      each(place) = awaited;
    }
    total(row) = 0;
    total(row) += each(joined(point, {row.begin(), row.end()}));
    for (int i = 0; i < along.dimensions(); ++i) {
      total.update().split(along[i], outer.emplace_back(Halide::RVar()), inner.emplace_back(Halide::RVar()),
                           size(swept[i]), TailStrategy::GuardWithIf);
    }
    total.update().reorder(joined(joined(inner, {row.begin(), row.end()}), outer));
    each.compute_at(total, outer[0].rvar);
    pipeline.steps[total.name()] = {2 * sweep, pipeline.task_axes};
    pipeline.steps[each.name()] = {2 * sweep + 1, joined(swept, pipeline.task_axes)};
    in_task.push_back(total);
    awaited = total(row);
  }
  Func& last = in_task.emplace_back();
  last(row) = awaited;
  pipeline.steps[last.name()] = {nest.steps.size() - 1, pipeline.task_axes};

  Func& output = pipeline.output;
  output(row) = last(row);
  const std::vector<Var> inner(pipeline.task_axes.size());
  const std::vector<Var> outer(inner.size());
  for (size_t i = 0; i < inner.size(); ++i) {
    output.split(row[i], outer[i], inner[i], size(pipeline.task_axes[i]), TailStrategy::GuardWithIf);
  }
  const std::vector<Var> loops = joined(joined(inner, outer), {task});
  output.reorder(std::vector<Halide::VarOrRVar>(loops.begin(), loops.end()));
  for (auto loop = outer.rbegin(); loop != outer.rend(); ++loop) {
    const Var fused;
    output.fuse(*loop, std::exchange(task, fused), fused);
  }
  for (Func& func : in_task) func.compute_at(output, task);
  return pipeline;
}

Stmt lower_front(Func output) {
  const Halide::Target target("x86-64-linux-no_asserts-no_bounds_query");
  const std::vector<hl::Function> outputs = {output.compute_root().store_root().function()};
  std::map<std::string, hl::Function> functions = hl::build_environment(outputs);
  for (auto& [name, function] : functions) function.lock_loop_levels();
  const auto [order, groups] = hl::realization_order(outputs, functions);
  const hl::FuncValueBounds values = hl::compute_function_value_bounds(order, functions);
  bool memoizes = false;
  Stmt loops = hl::schedule_functions(outputs, groups, functions, target, memoizes);
  loops = hl::bounds_inference(loops, outputs, order, groups, functions, values, target);
  return hl::allocation_bounds_inference(loops, functions, values);
}

/// Keeps the loops around the steps, and puts a call in place of each step's own.
class Skeleton : public hl::IRVisitor {
 public:
  Skeleton(const Nest& nest, const Pipeline& pipeline) : nest_(nest), pipeline_(pipeline) {
    for (size_t i = 0; i <= pipeline.task_axes.size(); ++i) {
      lets_[fmt::format("{}.min.{}", pipeline.output.name(), i)] = 0;
      lets_[fmt::format("{}.extent.{}", pipeline.output.name(), i)] =
          i < pipeline.task_axes.size() ? length_of(nest, pipeline.task_axes[i]) : 1;
    }
    for (const Axis axis : nest.order) {
      counters_.push(extent_name(axis), {1, hl::Interval::pos_inf()});
      counters_.push(tile_name(axis), {1, static_cast<int>(nest.tile[axis])});
    }
  }

  Stmt of(const Stmt& statement) {
    std::vector<Stmt> outer = std::exchange(kept_, {});
    statement.accept(this);
    return hl::Block::make(std::exchange(kept_, std::move(outer)));
  }

 private:
  using IRVisitor::visit;

  Expr resolved(const Expr& value) const {
    return hl::simplify(hl::remove_promises(hl::remove_likelies(hl::substitute(lets_, value))), true, counters_);
  }

  void visit(const hl::LetStmt* let) override {
    const std::map<std::string, Expr> outer = lets_;
    lets_[let->name] = resolved(let->value);
    let->body.accept(this);
    lets_ = outer;
  }

  void visit(const hl::For* loop) override {
    const Expr count = resolved(loop->extent);
    const Expr counter = hl::Variable::make(Halide::Int(32), loop->name + ".counter");
    const hl::ScopedBinding<hl::Interval> range(
        counters_, loop->name + ".counter",
        {0, hl::is_const(count) ? hl::simplify(count - 1) : hl::Interval::pos_inf()});
    const std::map<std::string, Expr> outer = lets_;
    lets_[loop->name] = resolved(loop->min) + counter;
    const Stmt body = of(loop->body);
    lets_ = outer;
    if (!body.defined()) return;
    kept_.push_back(hl::For::make(loop->name + ".counter", 0, count, hl::ForType::Serial, Halide::Partition::Never,
                                  Halide::DeviceAPI::None, body));
  }

  void visit(const hl::Realize* realize) override {
    const StepFunc& func = pipeline_.steps.at(realize->name);
    std::vector<Expr> arguments = {static_cast<int>(func.step)};
    for (const int64_t size : nest_.tile) arguments.insert(arguments.end(), {0, static_cast<int>(size)});
    for (size_t i = 0; i < func.axes.size(); ++i) {
      arguments[1 + 2 * func.axes[i]] = resolved(realize->bounds[i].min);
      arguments[2 + 2 * func.axes[i]] = resolved(realize->bounds[i].extent);
    }
    calls_[realize->name] = hl::Call::make(Halide::Int(32), "step", arguments, hl::Call::Extern);
    realize->body.accept(this);
  }

  void visit(const hl::ProducerConsumer* part) override {
    if (part->is_producer && calls_.contains(part->name)) kept_.push_back(hl::Evaluate::make(calls_.at(part->name)));
    part->body.accept(this);
  }

  const Nest& nest_;
  const Pipeline& pipeline_;
  std::map<std::string, Expr> lets_;
  hl::Scope<hl::Interval> counters_;
  std::map<std::string, Expr> calls_;
  std::vector<Stmt> kept_;
};

}  // namespace

std::string extent_name(Axis axis) { return fmt::format("extent{}", axis); }
std::string tile_name(Axis axis) { return fmt::format("tile{}", axis); }

Stmt scheduled_loops(const Nest& nest) try {
  constexpr int64_t kMaxCount = int64_t{1} << 30;  // Halide counts in 32 bits.
  const auto is_too_long = [](const Extent& extent) { return (kMaxCount - extent).is_negative_number(); };
  Extent tasks = 1;
  for (const Axis axis : nest.order)
    tasks = has_axis(nest.swept, axis) ? tasks : tasks * ceil_div(nest.extents[axis], nest.tile[axis]);
  if (is_too_long(tasks) || std::ranges::any_of(nest.extents, is_too_long))
    throw Unsupported("a loop on the NPU can have at most {} steps", kMaxCount);
  const Pipeline pipeline = scheduled_pipeline(nest);
  return Skeleton(nest, pipeline).of(lower_front(pipeline.output));
} catch (const Halide::Error& error) {  // It is no std::exception.
  throw std::logic_error(error.what());
}

}  // namespace gkfuse::ascend
