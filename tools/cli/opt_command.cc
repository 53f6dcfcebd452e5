#include <fmt/format.h>

#include <algorithm>

#include "expanders/expand.h"
#include "formats/dot.h"
#include "formats/json_writer.h"
#include "formats/overview.h"
#include "formats/scope_filter.h"
#include "ir/errors.h"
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

/// What is listed of a graph: the kernels of one scope or of all, and the cuts that touch them.
struct Listing {
  std::vector<KernelSummary> kernels;
  std::vector<Cut> cuts;
};

Listing summarize(const Graph& fused, const std::string& scope) {
  const std::vector<bool> is_listed =
      scope.empty() ? std::vector(fused.nodes().size(), true) : members_of(fused, scope);
  Listing listing;
  for (NodeId id = 0; id < fused.nodes().size(); ++id) {
    const Node& node = fused.nodes()[id];
    if (!node.kernel || !is_listed[id]) continue;
    KernelSummary& summary = listing.kernels.emplace_back(KernelSummary{node.kernel.get(), node.source.site});
    for (const Node& inner : node.kernel->body.nodes()) {
      if (!inner.is(Op::kConstant)) summary.ops.push_back(inner.op->name);
    }
    for (const Source& source : sources_of(*node.kernel)) summary.sources.push_back(to_string(source));
  }
  std::ranges::copy_if(fused.cuts, std::back_inserter(listing.cuts), [&](const Cut& cut) {
    return is_listed[cut.consumer] || is_listed[*fused.producer(cut.value)];
  });
  return listing;
}

std::string producer_name(const Graph& graph, const Cut& cut) {
  return display_name(graph.nodes()[*graph.producer(cut.value)]);
}

void print_json(const Graph& fused, const Listing& listing) {
  JsonWriter json;
  json.object([&] {
    json.list_field("kernels", listing.kernels, [&](const KernelSummary& summary) {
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
    json.list_field("cuts", listing.cuts, [&](const Cut& cut) {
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

void print_summary(const Graph& fused, const Listing& listing, bool explains) {
  size_t ops = 0;
  int64_t saved = 0;
  for (const KernelSummary& summary : listing.kernels) {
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
    for (const Cut& cut : listing.cuts) {
      fmt::print("cut {} -> {} at {}: {}\n", producer_name(fused, cut), display_name(fused.nodes()[cut.consumer]),
                 to_string(fused.type(cut.value)), cut.reason);
    }
  }
  fmt::print("{} in {}, with {}; {} less memory traffic\n", count_of(ops, "basic operator"),
             count_of(listing.kernels.size(), "kernel"), count_of(listing.cuts.size(), "cut edge"),
             format_bytes(saved));
}

std::string svg_or_advice(const std::function<std::string(CutLabels)>& make_dot) {
  try {
    return render_svg(make_dot);
  } catch (const Unsupported& error) {
    throw Unsupported("{}; use --html, or draw less with --overview or --scope", error.what());
  }
}

}  // namespace

Status opt_command(const OptOptions& options, const CommonOptions& common) {
  if (options.overview && options.dot.empty() && options.svg.empty()) throw BadInput("--overview needs --dot or --svg");
  Case loaded = load_for_target(options.graph, common);
  loaded.graph = fuse(std::move(loaded.graph), common);
  const std::optional<Graph> part =
      options.scope.empty() ? std::nullopt : std::optional(within_scope(loaded.graph, options.scope));
  const Graph& fused = part ? *part : loaded.graph;

  const auto make_dot = [&](CutLabels labels) {
    return options.overview ? overview_of(fused, scope_tree(fused), Children::kOpen).dot : to_dot(fused, labels);
  };
  const std::string svg = options.svg.empty() ? "" : svg_or_advice(make_dot);
  const std::string page = options.html.empty() ? "" : render_page(fused, *common.backend());
  FileBatch files(common.files.get());
  if (!options.output.empty()) add_case(files, options.output, loaded);
  if (!options.dot.empty()) files.add(options.dot, {make_dot(CutLabels::kInLayout)});
  if (!options.svg.empty()) files.add(options.svg, {svg});
  if (!options.html.empty()) files.add(options.html, {page});
  files.commit();

  if (options.print) fmt::print("{}", to_string(fused));
  if (options.json) {
    print_json(loaded.graph, summarize(loaded.graph, options.scope));
  } else if (common.uses_interpreter()) {
    fmt::print("{} for the interpreter, which fuses none\n", count_of(fused.nodes().size(), "basic operator"));
  } else {
    print_summary(loaded.graph, summarize(loaded.graph, options.scope), options.explain);
  }
  require_expanded(fused);  // Last, because a graph that cannot run is still worth seeing.
  return Status::kOk;
}

}  // namespace gkfuse
