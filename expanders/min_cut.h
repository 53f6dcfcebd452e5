// A minimum cut of a hypergraph, by which layouts are chosen.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gkfuse {

/// Parts vertices into those with the source and those with the sink, so that the groups that are torn weigh least.
class MinCut {
 public:
  static constexpr size_t kSource = 0;
  static constexpr size_t kSink = 1;

  size_t add_vertex();
  void add_group(const std::vector<size_t>& members, int64_t weight);

  /// By vertex, whether it is with the source. Ties go to the sink.
  std::vector<bool> solve();

 private:
  /// An edge and its reverse are neighbours in `edges_`.
  struct Edge {
    size_t to;
    int64_t room;
  };

  void add_edge(size_t from, size_t to, int64_t room);

  std::vector<Edge> edges_;
  std::vector<std::vector<size_t>> leaving_ = std::vector<std::vector<size_t>>(2);
};

}  // namespace gkfuse
