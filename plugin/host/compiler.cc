#include "plugin/host/compiler.h"

#include <spdlog/stopwatch.h>

#include <algorithm>

#include "formats/dot.h"
#include "ir/errors.h"
#include "ir/verifier.h"
#include "plugin/host/ascend_dump.h"
#include "plugin/host/fused_dump.h"
#include "plugin/pipeline.h"
#include "runtime/float_mode.h"
#include "runtime/fork_guard.h"
#include "runtime/thread_pool.h"

namespace gkfuse {
namespace {

constexpr std::string_view kFreeView = "it only changes a shape, which costs the host nothing";
constexpr std::string_view kOverLimit = "the option max_kernels leaves it out";
constexpr std::string_view kFailed = "its region failed to compile";

Journal::Tally tally_of(const Graph& graph, NodeId id, std::string_view reason) {
  const Node& node = graph.nodes()[id];
  int64_t bytes = 0;
  for (const ValueId operand : node.operands) bytes += graph.type(operand).bytes().estimate();
  for (const ValueId result : node.results) bytes += graph.type(result).bytes().estimate();
  return {node.source.op, std::string(reason), 1, reason == kFreeView ? 0 : bytes, node.source.site};
}

PipelineOptions pipeline_options(const HostOptions& options) {
  PipelineOptions pipeline{.fast_math = options.fast_math};
  for (const std::string& pass : optional_passes()) {
    if (options.disabled_passes.contains(pass)) pipeline.disabled_passes.insert(pass);
  }
  return pipeline;
}

int compile_threads(const HostOptions& options) { return options.limit_threads(usable_processors()); }

}  // namespace

/// What is to become of one graph of the host's.
struct HostCompiler::Plan {
  /// By group. Empty once the group is left to the host.
  std::vector<std::optional<Subgraph>> subgraphs;
  std::vector<std::shared_ptr<const CpuProgram>> programs;
  /// By node: why it stays with the host, though we could take it.
  std::vector<std::string_view> fates;

  void set_fate(size_t group, std::string_view fate) {
    for (const NodeId id : subgraphs[group]->replaced) fates[id] = fate;
  }

  std::vector<const CpuKernel*> kernels() const {
    std::vector<const CpuKernel*> all;
    for (size_t i = 0; i < subgraphs.size(); ++i) {
      if (subgraphs[i]) std::ranges::copy(programs[i]->kernels(), std::back_inserter(all));
    }
    return all;
  }

  std::vector<const Graph*> graphs() const {
    std::vector<const Graph*> all;
    all.reserve(programs.size());
    for (const auto& program : programs) all.push_back(program ? &program->graph() : nullptr);
    return all;
  }
};

std::string HostCompiler::receive(const ImperativeGraph& graph, const HostOptions& options) {
  std::string stem = fmt::format("{}-{}", journal_->graphs++, encode_file_name(graph.skeleton().name));
  if (!options.dump_dir.empty())
    dump([&] { return functionalize(graph).graph; }, options.dump_dir / (stem + ".before"));
  if (options.exports_for_ascend) export_for_ascend(graph, options, stem);
  return stem;
}

HostCompiler::Regions HostCompiler::fuse(const ImperativeGraph& graph, const HostOptions& options) {
  const ForkGuard guard;
  const FloatMode strict;
  const spdlog::stopwatch watch;
  const std::string stem = receive(graph, options);
  const auto [host, groups] = select_and_group(graph, reasons_to_keep(graph, options), options);
  Plan plan = plan_programs(extract_subgraphs(host, groups, [&] { return named_regions_++; }),
                            graph.skeleton().nodes().size(), options);
  Regions regions = make_regions(graph, plan, options);

  journal_->compile_seconds += watch.elapsed().count();
  record(host, plan.fates);
  if (!options.dump_dir.empty()) {
    dump([&, &all = groups] { return with_regions_fused(graph, all, plan.subgraphs, plan.graphs()); },
         options.dump_dir / (stem + ".after"));
  }
  return regions;
}

std::shared_ptr<const HostRegion> HostCompiler::fuse_whole(const ImperativeGraph& graph, const HostOptions& options) {
  const ForkGuard guard;
  const FloatMode strict;
  const spdlog::stopwatch watch;
  const std::string stem = receive(graph, options);
  Plan plan = plan_programs({extract_whole(graph)}, graph.skeleton().nodes().size(), options);
  const Regions regions = make_regions(graph, plan, options);
  journal_->compile_seconds += watch.elapsed().count();
  if (regions.empty()) throw Unsupported("{}", plan.fates[0]);
  if (!options.dump_dir.empty()) dump([&] { return *plan.graphs()[0]; }, options.dump_dir / (stem + ".after"));
  return regions[0];
}

HostCompiler::Plan HostCompiler::plan_programs(std::vector<std::optional<Subgraph>> subgraphs, size_t nodes,
                                               const HostOptions& options) {
  const size_t count = subgraphs.size();
  Plan plan{.subgraphs = std::move(subgraphs),
            .programs = std::vector<std::shared_ptr<const CpuProgram>>(count),
            .fates = std::vector(nodes, kFreeView)};
  for (size_t i = 0; i < count; ++i) {
    std::optional<Subgraph>& subgraph = plan.subgraphs[i];
    if (!subgraph) continue;
    plan.set_fate(i, kFailed);  // Until its region exists.
    attempt(subgraph, options, [&] {
      Graph fused = optimize(functionalize(*subgraph->source).graph, *target_, pipeline_options(options));
      plan.programs[i] = std::make_shared<const CpuProgram>(std::move(fused), *cache_, /*allows_fallback=*/false);
    });
    if (subgraph && !admits(*plan.programs[i], options)) {
      plan.set_fate(i, kOverLimit);
      subgraph.reset();
    }
  }
  return plan;
}

HostCompiler::Regions HostCompiler::make_regions(const ImperativeGraph& graph, Plan& plan, const HostOptions& options) {
  CpuKernel::load_together(plan.kernels(), compile_threads(options));
  Regions regions;
  for (size_t i = 0; i < plan.subgraphs.size(); ++i) {
    std::optional<Subgraph>& subgraph = plan.subgraphs[i];
    if (!subgraph) continue;
    const std::shared_ptr<const CpuProgram>& program = plan.programs[i];
    std::vector<Journal::Tally> operators;
    for (const NodeId id : subgraph->replaced) operators.push_back(tally_of(graph.skeleton(), id, ""));
    attempt(subgraph, options, [&] {
      for (const CpuKernel* kernel : program->kernels()) kernel->entries();
      regions.push_back(
          std::make_shared<HostRegion>(*subgraph, program, compile_later(options), options, journal_, operators));
      plan.set_fate(i, "");
      journal_->kernels += std::ssize(program->launches());
    });
  }
  journal_->regions += std::ssize(regions);
  return regions;
}

std::shared_ptr<const HostRegion> HostCompiler::compile(const ImperativeGraph& graph, const HostOptions& options) {
  const ForkGuard guard;
  for (NodeId id = 0; id < graph.skeleton().nodes().size(); ++id) {
    const Statement& statement = graph.statement(id);
    if (!statement.reason.empty()) throw Unsupported("{}: {}", to_string(statement.source), statement.reason);
  }
  verify(functionalize(graph).graph);
  Subgraph whole = extract_whole(graph);
  const Variants::Compile compile = compile_later(options);
  const std::shared_ptr<const CpuProgram> program = compile(functionalize(*whole.source).graph);
  return std::make_shared<HostRegion>(std::move(whole), program, compile, options, journal_);
}

Variants::Compile HostCompiler::compile_later(const HostOptions& options) const {
  PipelineOptions pipeline = pipeline_options(options);
  pipeline.disabled_passes.erase("simplify");  // It is what removes empty tensors.
  return [target = target_, cache = cache_, journal = journal_, pipeline,
          threads = compile_threads(options)](Graph source) {
    const FloatMode strict;
    const spdlog::stopwatch watch;
    auto program = std::make_shared<const CpuProgram>(optimize(std::move(source), *target, pipeline), *cache,
                                                      /*allows_fallback=*/true);
    CpuKernel::load_together(program->kernels(), threads);
    journal->kernels += std::ssize(program->launches());
    journal->compile_seconds += watch.elapsed().count();
    return program;
  };
}

bool HostCompiler::admits(const CpuProgram& program, const HostOptions& options) {
  if (!options.max_kernels || (planned_kernels_ += std::ssize(program.launches())) <= *options.max_kernels) return true;
  if (journal_->is_news("max_kernels"))
    journal_->warn(fmt::format("max_kernels leaves out {} and all later regions", program.graph().name));
  return false;
}

/// If the step fails, the subgraph's operators stay with the host.
void HostCompiler::attempt(std::optional<Subgraph>& subgraph, const HostOptions& options,
                           const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    const Subgraph failed = *std::exchange(subgraph, std::nullopt);
    ++journal_->failed_regions;
    // Networks repeat their layers, and a processor that cannot run one kernel can run none.
    const std::string_view message = error.what();
    if (!journal_->is_news(fmt::format("failure {}", message.substr(message.rfind(':') + 1)))) return;
    const std::string warning = fmt::format("{} stays unfused: {}", failed.name(), message);
    try {
      journal_->warn_with_reproducer(warning, {functionalize(*failed.source).graph}, options.dump_dir);
    } catch (const std::exception&) {  // It failed before there was a graph to save.
      journal_->warn(warning);
    }
  }
}

/// A node that regions repeat, and that nothing else needs, is gone from the host's graph as well.
void HostCompiler::record(const Selection& host, std::vector<std::string_view> fates) {
  const Graph& graph = host.skeleton();
  std::vector<bool> is_wanted_by_host(graph.value_count());
  for (const Port& output : graph.outputs()) is_wanted_by_host[output.value] = true;
  for (NodeId id = fates.size(); id-- > 0;) {
    const Node& node = graph.nodes()[id];
    const auto is_wanted = [&](ValueId result) { return is_wanted_by_host[result]; };
    if (!host.is_taken(id) && !node.is(Op::kConstant)) fates[id] = host.reasons().at(id);
    if (fates[id] == kFreeView && host.is_repeated(id) && std::ranges::none_of(node.results, is_wanted)) fates[id] = "";
    for (size_t i = 0; i < node.operands.size() && !fates[id].empty(); ++i) is_wanted_by_host[node.operands[i]] = true;
  }
  for (NodeId id = 0; id < fates.size(); ++id) {
    if (!graph.nodes()[id].is(Op::kConstant)) journal_->count(tally_of(graph, id, fates[id]));
  }
}

void HostCompiler::export_for_ascend(const ImperativeGraph& graph, const HostOptions& options,
                                     const std::string& stem) {
  try {
    if (options.dump_dir.empty()) throw BadInput("the target ascend needs a dump_dir");
    dump_for_ascend(graph, options, pipeline_options(options), options.dump_dir / "ascend" / stem, *journal_);
  } catch (const std::exception& error) {
    journal_->warn(fmt::format("the Ascend kernels of {} are not all written: {}", stem, error.what()));
  }
}

void HostCompiler::dump(const std::function<Graph()>& make, const std::filesystem::path& stem) {
  try {
    const Graph graph = make();
    FileBatch files;
    files.add(stem.string() + ".dot", {to_dot(graph, CutLabels::kAfterLayout)});
    add_case(files, stem.string() + ".gkf", {graph});
    files.commit();
  } catch (const std::exception& error) {
    journal_->warn(fmt::format("a graph could not be dumped: {}", error.what()));
  }
}

}  // namespace gkfuse
