#include "plugin/pipeline.h"

#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <algorithm>

#include "expanders/assign_layouts.h"
#include "expanders/expand.h"
#include "fusion/cluster.h"
#include "fusion/launches.h"
#include "fusion/outline.h"
#include "fusion/passes/isolate.h"
#include "fusion/passes/marks.h"
#include "fusion/passes/relax.h"
#include "fusion/passes/simplify.h"
#include "fusion/recompute.h"
#include "ir/builder.h"
#include "ir/errors.h"
#include "ir/printer.h"
#include "ir/verifier.h"
#include "runtime/progress.h"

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

/// Verifies, times and shows the graph that each pass leaves.
class PassRunner {
 public:
  explicit PassRunner(const PipelineOptions& options) : options_(options) {}

  bool is_on(std::string_view name) const { return !options_.disabled_passes.contains(name); }
  bool is_observed() const { return options_.observer != nullptr; }

  Graph run(std::string_view name, const std::function<Graph()>& pass, bool changes = true) const {
    const spdlog::stopwatch watch;
    Graph graph;
    try {
      graph = pass();
      if (changes) verify(graph);
    } catch (const BadInput& error) {
      throw std::logic_error(fmt::format("the pass '{}' broke the graph: {}", name, error.what()));
    }
    spdlog::debug("{}: {} nodes, {:.3} s", name, graph.nodes().size(), watch);
    if (is_observed()) options_.observer(name, graph);
    return graph;
  }

 private:
  const PipelineOptions& options_;
};

/// These passes work on a partition of the graph, which is made into a graph only for an observer, and at the end.
Graph form_kernels(const Graph& basic, const Target& target, const PassRunner& passes) {
  Estimator estimator(basic, target);
  Partition partition;
  const auto outline = [&] { return outline_kernels(basic, partition, target); };
  const auto run = [&](std::string_view name, const std::function<Partition()>& pass) {
    const spdlog::stopwatch watch;
    partition = pass();
    spdlog::debug("{}: {} parts, {:.3} s", name, partition.size(), watch);
    if (passes.is_observed()) passes.run(name, outline);
  };
  const bool merges = passes.is_on("cluster");
  const bool has_stages = merges && passes.is_on("stages");
  if (!has_stages || passes.is_observed())
    run("cluster", [&] { return cluster(basic, target, estimator, {merges, /*in_stages=*/false}); });
  if (has_stages) run("stages", [&] { return cluster(basic, target, estimator); });
  if (merges && passes.is_on("recompute"))
    run("recompute", [&] { return recompute_producers(basic, std::move(partition), target, estimator); });
  if (merges && passes.is_on("launches") && target.shares_launches())
    run("launches", [&] { return share_launches(basic, std::move(partition)); });
  return passes.run("outline", outline);
}

}  // namespace

std::vector<std::string> optional_passes() {
  return {"duplicate", "simplify", "cluster", "stages", "recompute", "launches"};
}

Graph optimize(Graph graph, const Target& target, const PipelineOptions& options) {
  if (options.disabled_passes.empty() && !options.fast_math && is_fused_for(graph, target)) return graph;
  const Progress progress("gkfuse is fusing " + count_of(graph.nodes().size(), "operator"));
  const Edge edge(graph);
  const PassRunner passes(options);
  const auto run = [&](std::string_view name, const std::function<Graph(const Graph&)>& pass, bool has_work = true) {
    if (passes.is_on(name))
      graph = passes.run(
          name, [&] { return has_work ? pass(graph) : std::move(graph); }, has_work);
  };
  if (has_kernels(graph)) run("inline", inline_kernels);
  if (has_recompute_marks(graph)) run("duplicate", duplicate_marked);
  if (target.keeps_blocks() && has_blocked_values(graph)) run("layouts", assign_layouts);
  run("expand", expand, !is_plain(graph));
  if (options.fast_math) run("relax", [&](const Graph& basic) { return relax(basic, target.multiplies_halves()); });
  if (std::optional<Graph> legal = target.legalize(graph)) run("legalize", [&](const Graph&) { return *legal; });
  run("simplify", simplify);
  // After `simplify`, which moves reads past updates and would remove the copies.
  run(
      "isolate", [&](const Graph& simple) { return isolate_buffers(simple, edge); }, may_need_copies(graph));
  target.admit(graph);
  Graph fused = form_kernels(graph, target, passes);
  verify_edge(edge, fused);
  return fused;
}

Graph reference_form(const Graph& graph, bool fast_math, bool multiplies_halves) {
  Graph basic = expand(inline_kernels(graph));
  require_expanded(basic);
  return fast_math ? relax(basic, multiplies_halves) : basic;
}

}  // namespace gkfuse
