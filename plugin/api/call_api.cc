#include <algorithm>
#include <array>

#include "ir/limits.h"
#include "plugin/api/boundary.h"

using namespace gkfuse;

namespace {

Item to_item(const ImperativeGraph& graph, const gkfuse_item& given, int depth = 0) {
  limit::kListDepth.check(depth);
  switch (given.kind) {
    case GKFUSE_ITEM_UNKNOWN:
      return mindspore::unknown_item();
    case GKFUSE_ITEM_NONE:
      return {};
    case GKFUSE_ITEM_BOOLEAN:
      return {given.integer != 0};
    case GKFUSE_ITEM_INTEGER:
      return {Extent(given.integer)};
    case GKFUSE_ITEM_REAL:
      return {given.real};
    case GKFUSE_ITEM_TEXT:
      return {std::string(not_null(given.text, "text"))};
    case GKFUSE_ITEM_VALUE:
      return {graph.value(given.integer)};
    case GKFUSE_ITEM_LIST:
      Items items;
      for (const gkfuse_item& item : array_at(given.items, given.count, "items"))
        items.push_back(to_item(graph, item, depth + 1));
      return {items};
  }
  throw BadInput("an item has the kind {}", static_cast<int>(given.kind));
}

constexpr std::array<int64_t, 1> kUnknownRank = {GKFUSE_UNKNOWN_RANK};
constexpr std::array<int64_t, 1> kPlainNumber = {GKFUSE_PLAIN_NUMBER};

mindspore::Call to_call(const ImperativeGraph& graph, const gkfuse_call& given, const CallSite& site) {
  mindspore::Call call{{not_null(given.op, "op"), std::to_string(graph.skeleton().nodes().size())}};
  call.source.site = site;
  for (const gkfuse_item& item : array_at(given.items, given.item_count, "items")) {
    (item.name != nullptr ? call.attributes[item.name] : call.arguments.emplace_back()) = to_item(graph, item);
  }
  for (const gkfuse_type& type : array_at(given.results, given.result_count, "results")) {
    const std::span<const int64_t> shape = array_at(type.shape, type.rank, "shape");
    mindspore::Result& result = call.results.emplace_back();
    if (type.dtype == nullptr) continue;
    (std::ranges::equal(shape, kPlainNumber) ? result.number_type : result.dtype) = parse_dtype(type.dtype);
    if (result.dtype && !std::ranges::equal(shape, kUnknownRank)) result.shape = Ints(shape.begin(), shape.end());
  }
  return call;
}

}  // namespace

gkfuse_node gkfuse_add_call(gkfuse_graph* graph, const char* dialect, const gkfuse_call* call, gkfuse_value* results) {
  return build(graph, [&] {
    if (std::string_view(not_null(dialect, "dialect")) != "mindspore")
      throw BadInput("there is no dialect '{}'", dialect);
    const std::span<gkfuse_value> ids = array_at(results, not_null(call, "call")->result_count, "results");
    const NodeId node = graph->mindspore.add(to_call(graph->host, *call, graph->site));
    std::copy_n(graph->host.skeleton().nodes()[node].results.begin(), ids.size(), ids.begin());
    return node;
  });
}
