#include "tools/svg.h"

#include <gvc.h>

#include <memory>

#include "ir/errors.h"

namespace gkfuse {
namespace {

/// The layout's time grows faster than the square of this.
constexpr int kMaxNodes = 3000;

}  // namespace

std::string render_svg(const std::string& dot) {
  const std::unique_ptr<GVC_t, decltype(&gvFreeContext)> context(gvContext(), gvFreeContext);
  const std::unique_ptr<Agraph_t, decltype(&agclose)> graph(agmemread(dot.c_str()), agclose);
  ensure(graph != nullptr, "Graphviz can read our pictures");
  if (const int nodes = agnnodes(graph.get()); nodes > kMaxNodes) {
    throw Unsupported("the picture has {} nodes, and --svg lays out at most {}; use --dot", nodes, kMaxNodes);
  }
  ensure(gvLayout(context.get(), graph.get(), "dot") == 0, "Graphviz can lay out our pictures");
  char* data = nullptr;
  unsigned length = 0;
  const int failure = gvRenderData(context.get(), graph.get(), "svg", &data, &length);
  gvFreeLayout(context.get(), graph.get());
  const std::unique_ptr<char, decltype(&gvFreeRenderData)> svg(data, gvFreeRenderData);
  ensure(failure == 0, "Graphviz can write SVG");
  return {svg.get(), length};
}

}  // namespace gkfuse
