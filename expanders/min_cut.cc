// Edmonds and Karp's maximum flow. A group is one edge of its weight, which each member can enter and leave for free.
#include "expanders/min_cut.h"

#include <algorithm>

namespace gkfuse {
namespace {

constexpr int64_t kUnlimited = INT64_MAX / 2;

}  // namespace

size_t MinCut::add_vertex() {
  leaving_.emplace_back();
  return leaving_.size() - 1;
}

void MinCut::add_edge(size_t from, size_t to, int64_t room) {
  leaving_[from].push_back(edges_.size());
  leaving_[to].push_back(edges_.size() + 1);
  edges_.insert(edges_.end(), {{to, room}, {from, 0}});
}

void MinCut::add_group(const std::vector<size_t>& members, int64_t weight) {
  const size_t entrance = add_vertex();
  const size_t exit = add_vertex();
  add_edge(entrance, exit, weight);
  for (const size_t member : members) {
    add_edge(member, entrance, kUnlimited);
    add_edge(exit, member, kUnlimited);
  }
}

std::vector<bool> MinCut::solve() {
  std::vector<size_t> arrivals(leaving_.size());
  while (true) {
    std::vector<bool> is_reached(leaving_.size());
    is_reached[kSource] = true;
    std::vector<size_t> queue = {kSource};
    for (size_t next = 0; next < queue.size() && !is_reached[kSink]; ++next) {
      for (const size_t id : leaving_[queue[next]]) {
        const Edge& edge = edges_[id];
        if (edge.room == 0 || is_reached[edge.to]) continue;
        is_reached[edge.to] = true;
        arrivals[edge.to] = id;
        queue.push_back(edge.to);
      }
    }
    if (!is_reached[kSink]) return is_reached;
    int64_t flow = kUnlimited;
    for (size_t at = kSink; at != kSource; at = edges_[arrivals[at] ^ 1].to) {
      flow = std::min(flow, edges_[arrivals[at]].room);
    }
    for (size_t at = kSink; at != kSource; at = edges_[arrivals[at] ^ 1].to) {
      edges_[arrivals[at]].room -= flow;
      edges_[arrivals[at] ^ 1].room += flow;
    }
  }
}

}  // namespace gkfuse
