#include "plugin/pipeline.h"

#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <algorithm>

#include "expanders/assign_layouts.h"
#include "expanders/expand.h"
#include "fusion/cluster.h"
#include "fusion/outline.h"
#include "fusion/passes/isolate.h"
#include "fusion/passes/marks.h"
#include "fusion/passes/relax.h"
#include "fusion/passes/simplify.h"
#include "ir/builder.h"
#include "ir/errors.h"
#include "ir/verifier.h"

namespace gkfuse {
namespace {

bool has_kernels(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) { return node.kernel != nullptr; });
}

bool is_fused_for(const Graph& graph, const Target& target) {
  const auto needs_no_kernel = [&](const Node& node) {
    return node.is(Op::kConstant) || node.is(Op::kReshape) || graph.type(node.result()).stored_count() == 0;
  };
  return has_kernels(graph) && std::ranges::all_of(graph.nodes(), [&](const Node& node) {
           return node.kernel ? node.kernel->target == target.name() : needs_no_kernel(node);
         });
}

}  // namespace

Graph optimize(Graph graph, const Target& target, const PipelineOptions& options) {
  if (options.fuse && !options.fast_math && is_fused_for(graph, target)) return graph;
  const Edge edge(graph);
  const auto run = [&](std::string_view name, const std::function<Graph(const Graph&)>& pass, bool has_work = true) {
    const spdlog::stopwatch watch;
    try {
      if (has_work) verify(graph = pass(graph));
    } catch (const BadInput& error) {
      throw std::logic_error(fmt::format("the pass '{}' broke the graph: {}", name, error.what()));
    }
    spdlog::debug("{}: {} nodes, {:.3} s", name, graph.nodes().size(), watch);
    if (options.observer) options.observer(name, graph);
  };

  if (has_kernels(graph)) run("inline", inline_kernels);
  if (has_recompute_marks(graph)) run("duplicate", duplicate_marked);
  if (target.keeps_blocks() && has_blocked_values(graph)) run("layouts", assign_layouts);
  run("expand", expand, !is_plain(graph));
  if (options.fast_math) run("relax", relax);
  if (std::optional<Graph> legal = target.legalize(graph)) run("legalize", [&](const Graph&) { return *legal; });
  if (options.simplify) run("simplify", simplify);
  // After `simplify`, which moves reads past updates and would remove the copies.
  run(
      "isolate", [&](const Graph& simple) { return isolate_buffers(simple, edge); }, may_need_copies(graph));
  target.admit(graph);
  run("cluster", [&](const Graph& basic) {
    return outline_kernels(basic, options.fuse ? cluster(basic, target) : one_kernel_each(basic, target), target);
  });
  verify_edge(edge, graph);
  return graph;
}

Graph reference_form(const Graph& graph, bool fast_math) {
  Graph basic = expand(inline_kernels(graph));
  require_expanded(basic);
  return fast_math ? relax(basic) : basic;
}

}  // namespace gkfuse
