#include <fmt/format.h>

#include <algorithm>

#include "expanders/expand.h"
#include "formats/dot.h"
#include "formats/json_writer.h"
#include "formats/overview.h"
#include "ir/printer.h"
#include "tools/cli/page.h"
#include "tools/cli/svg.h"
#include "tools/cli/workload.h"

namespace gkfuse {
namespace {

struct KernelSummary {
  const Kernel* kernel;
  CallSite site;
  std::vector<std::string> ops;
  std::vector<std::string> sources;
};

std::vector<KernelSummary> summarize(const Graph& fused) {
  std::vector<KernelSummary> summaries;
  for (const Node& node : fused.nodes()) {
    if (!node.kernel) continue;
    KernelSummary& summary = summaries.emplace_back(KernelSummary{node.kernel.get(), node.source.site});
    for (const Node& inner : node.kernel->body.nodes()) {
      if (!inner.is(Op::kConstant)) summary.ops.push_back(inner.op->name);
    }
    for (const Source& source : sources_of(*node.kernel)) summary.sources.push_back(to_string(source));
  }
  return summaries;
}

std::string producer_name(const Graph& graph, const Cut& cut) {
  return display_name(graph.nodes()[*graph.producer(cut.value)]);
}

void print_json(const Graph& fused) {
  JsonWriter json;
  json.object([&] {
    json.list_field("kernels", summarize(fused), [&](const KernelSummary& summary) {
      json.object([&] {
        json.field("name", summary.kernel->name);
        json.field("target", summary.kernel->target);
        json.field("pattern", summary.kernel->pattern);
        json.field("scope", summary.site.scope);
        json.field("line", summary.site.line);
        json.list_field("ops", summary.ops);
        json.list_field("sources", summary.sources);
        json.field("saved_bytes", summary.kernel->saved_bytes);
      });
    });
    json.list_field("cuts", fused.cuts, [&](const Cut& cut) {
      json.object([&] {
        json.field("from", producer_name(fused, cut));
        json.field("to", display_name(fused.nodes()[cut.consumer]));
        json.field("reason", cut.reason);
        json.field("type", to_string(fused.type(cut.value)));
      });
    });
  });
  json.print();
}

void print_summary(const Graph& fused, bool explains) {
  const std::vector<KernelSummary> summaries = summarize(fused);
  size_t ops = 0;
  int64_t saved = 0;
  for (const KernelSummary& summary : summaries) {
    const Kernel& kernel = *summary.kernel;
    ops += summary.ops.size();
    saved += kernel.saved_bytes;
    fmt::print("kernel {}: {}, {}, saves {}\n", kernel.name, kernel.pattern, count_of(summary.ops.size(), "operator"),
               format_bytes(kernel.saved_bytes));
    if (!explains) continue;
    const std::string_view between = summary.site == CallSite{} ? ", " : ",\n       ";
    fmt::print("  from {}\n  as {}\n", fmt::join(summary.sources, between), fmt::join(summary.ops, " "));
  }
  if (explains) {
    for (const Cut& cut : fused.cuts) {
      fmt::print("cut {} -> {} at {}: {}\n", producer_name(fused, cut), display_name(fused.nodes()[cut.consumer]),
                 to_string(fused.type(cut.value)), cut.reason);
    }
  }
  fmt::print("{} in {}, with {}; {} less memory traffic\n", count_of(ops, "basic operator"),
             count_of(summaries.size(), "kernel"), count_of(fused.cuts.size(), "cut edge"), format_bytes(saved));
}

}  // namespace

Status opt_command(const OptOptions& options, const CommonOptions& common) {
  Case loaded = load_for_target(options.graph, common);
  loaded.graph = fuse(std::move(loaded.graph), common);
  const std::optional<Graph> part =
      options.scope.empty() ? std::nullopt : std::optional(within_scope(loaded.graph, options.scope));
  const Graph& fused = part ? *part : loaded.graph;

  const auto make_dot = [&](CutLabels labels) {
    return options.overview ? overview_of(fused, scope_tree(fused), Children::kOpen).dot : to_dot(fused, labels);
  };
  const std::string svg = options.svg.empty() ? "" : render_svg(make_dot);
  const std::string page = options.html.empty() ? "" : render_page(fused, *common.backend());
  FileBatch files(common.files.get());
  if (!options.output.empty()) add_case(files, options.output, loaded);
  if (!options.dot.empty()) files.add(options.dot, {make_dot(CutLabels::kInLayout)});
  if (!options.svg.empty()) files.add(options.svg, {svg});
  if (!options.html.empty()) files.add(options.html, {page});
  files.commit();

  if (options.print) fmt::print("{}", to_string(fused));
  if (options.json) {
    print_json(fused);
  } else if (common.uses_interpreter()) {
    fmt::print("{} for the interpreter, which fuses none\n", count_of(fused.nodes().size(), "basic operator"));
  } else {
    print_summary(fused, options.explain);
  }
  require_expanded(fused);  // Last, because a graph that cannot run is still worth seeing.
  return Status::kOk;
}

}  // namespace gkfuse
