// Turns a host's graphs into regions.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "fusion/target.h"
#include "plugin/host/grouping.h"
#include "plugin/host/region.h"

namespace gkfuse {

/// Safe to share among threads.
class HostCompiler {
 public:
  using Regions = std::vector<std::shared_ptr<const HostRegion>>;

  HostCompiler(std::shared_ptr<const Target> target, std::shared_ptr<KernelCache> cache, Journal::Sink sink)
      : target_(std::move(target)), cache_(std::move(cache)), journal_(std::make_shared<Journal>(std::move(sink))) {}

  /// In an order in which they can run. One that fails is left out, with a warning and a reproducer.
  Regions fuse(const ImperativeGraph& graph, const HostOptions& options);
  /// The same for a graph that is to be one region. Throws Unsupported if it is left out, with the reason.
  std::shared_ptr<const HostRegion> fuse_whole(const ImperativeGraph& graph, const HostOptions& options);
  /// All of the graph as one region, which no statistic counts. Throws if a node stays with the host.
  std::shared_ptr<const HostRegion> compile(const ImperativeGraph& graph, const HostOptions& options);

  Journal& journal() const { return *journal_; }

 private:
  struct Plan;

  /// Counts the graph and writes what the options ask for, and gives the stem of its files.
  std::string receive(const ImperativeGraph& graph, const HostOptions& options);
  Plan plan_programs(std::vector<std::optional<Subgraph>> subgraphs, size_t nodes, const HostOptions& options);
  Regions make_regions(const ImperativeGraph& graph, Plan& plan, const HostOptions& options);
  Variants::Compile compile_later(const HostOptions& options) const;
  bool admits(const CpuProgram& program, const HostOptions& options);
  void attempt(std::optional<Subgraph>& subgraph, const HostOptions& options, const std::function<void()>& step);
  void record(const Selection& host, std::vector<std::string_view> fates);
  void export_for_ascend(const ImperativeGraph& graph, const HostOptions& options, const std::string& stem);
  void dump(const std::function<Graph()>& make, const std::filesystem::path& stem);

  // A region keeps these three for as long as it lives.
  std::shared_ptr<const Target> target_;
  std::shared_ptr<KernelCache> cache_;
  std::shared_ptr<Journal> journal_;
  std::atomic<int64_t> named_regions_ = 0;
  std::atomic<int64_t> planned_kernels_ = 0;
};

}  // namespace gkfuse
