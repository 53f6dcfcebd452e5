// Turns a host's graphs into regions.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "fusion/target.h"
#include "plugin/host/region.h"

namespace gkfuse {

/// Safe to share among threads.
class HostCompiler {
 public:
  using Regions = std::vector<std::shared_ptr<const HostRegion>>;

  /// `target` must outlive it.
  HostCompiler(const Target& target, Journal::Sink sink)
      : target_(target), journal_(std::make_shared<Journal>(std::move(sink))) {}

  /// In an order in which they can run. One that fails is left out, with a warning and a reproducer.
  Regions fuse(const HostGraph& host);

  Journal& journal() const { return *journal_; }

 private:
  void attempt(std::optional<Subgraph>& subgraph, const Graph& source, const HostOptions& options,
               const std::function<void()>& step);
  void record(const HostGraph& host, const std::vector<std::string_view>& fates);
  void dump(const Graph& graph, const std::filesystem::path& stem);

  const Target& target_;
  KernelCache cache_;
  std::shared_ptr<Journal> journal_;
  std::atomic<int64_t> named_regions_ = 0;
};

}  // namespace gkfuse
