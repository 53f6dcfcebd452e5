// Among many clusters, Graphviz's layout may crash, or drop edges and still report success. So it runs in a process of
// its own, its result is checked, and a failure is followed by a plainer layout.
#include "tools/cli/svg.h"

#include <fcntl.h>
#include <gvc.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <memory>

#include "formats/descriptor.h"
#include "ir/errors.h"
#include "runtime/progress.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" gvplugin_library_t gvplugin_core_LTX_library, gvplugin_dot_layout_LTX_library;

namespace gkfuse {
namespace {

/// The layout's time grows faster than the square of this.
constexpr int kMaxNodes = 3000;
/// Past this, the search for the best horizontal places is cut short. At 586 nodes it takes 3.5 s, and cut short 0.4 s.
constexpr int kMaxPolishedNodes = 300;
/// Of processor time, for each layout.
constexpr rlim_t kMaxSeconds = 60;

struct Style {
  CutLabels labels;
  /// Ranks all nodes at once, not cluster by cluster. It is slower, and the picture is taller.
  bool ranks_globally;
  bool has_curves;
};

/// The best looking first.
constexpr std::array kStyles = {Style{CutLabels::kInLayout, false, true}, Style{CutLabels::kAfterLayout, false, true},
                                Style{CutLabels::kAfterLayout, true, true},
                                Style{CutLabels::kAfterLayout, true, false}};

using Picture = std::unique_ptr<Agraph_t, decltype(&agclose)>;

Picture picture_of(const std::string& dot, const Style& style) {
  Picture picture(agmemread(dot.c_str()), agclose);
  if (picture == nullptr) throw BadInput("this is not a picture in Graphviz's language");
  const auto set = [&](std::string name, std::string value) {
    agattr(picture.get(), AGRAPH, name.data(), value.data());
  };
  if (agnnodes(picture.get()) > kMaxPolishedNodes) set("nslimit", "2");
  if (style.ranks_globally) set("newrank", "true");
  if (!style.has_curves) set("splines", "line");
  return picture;
}

bool has_every_edge(Agraph_t* picture) {
  for (Agnode_t* node = agfstnode(picture); node != nullptr; node = agnxtnode(picture, node)) {
    for (Agedge_t* edge = agfstout(picture, node); edge != nullptr; edge = agnxtout(picture, edge)) {
      if (ED_spl(edge) == nullptr) return false;
    }
  }
  return true;
}

/// The child's work. It ends with 0 if it has written a whole picture to `output`.
[[noreturn]] void draw_and_exit(GVC_t* context, Agraph_t* picture, const Descriptor& output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit seconds = {kMaxSeconds, kMaxSeconds};
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CPU, &seconds);
  setrlimit(RLIMIT_CORE, &no_core);
  FILE* stream = fdopen(fcntl(output.get(), F_DUPFD, STDERR_FILENO + 1), "w");
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  // The first error ends it, since what follows one can take minutes.
  agseterr(AGERR);
  agseterrf([](char* /*message*/) -> int { _exit(1); });
  const bool is_whole = stream != nullptr && gvLayout(context, picture, "dot") == 0 && has_every_edge(picture) &&
                        gvRender(context, picture, "svg", stream) == 0 && std::fflush(stream) == 0;
  _exit(is_whole ? 0 : 1);
}

/// A Progress may have a thread meanwhile. The child needs none of its locks but the allocator's, which `fork` mends.
std::optional<std::string> draw(GVC_t* context, Agraph_t* picture) {
  std::array<int, 2> ends = {-1, -1};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  if (child < 0) throw Unsupported("no process could be started to lay out the picture");
  if (child == 0) draw_and_exit(context, picture, writing);
  writing.close();
  std::string svg;
  std::array<char, 1 << 16> chunk{};
  for (ssize_t size = 0; (size = read(reading.get(), chunk.data(), chunk.size())) > 0;) svg.append(chunk.data(), size);
  int outcome = 0;
  if (waitpid(child, &outcome, 0) != child || outcome != 0) return std::nullopt;
  return svg;
}

}  // namespace

std::string render_svg(const std::function<std::string(CutLabels)>& make_dot) {
  // These are linked in, so that nothing of Graphviz need be installed.
  static const std::array<lt_symlist_t, 3> plugins = {
      {{"gvplugin_core_LTX_library", &gvplugin_core_LTX_library},
       {"gvplugin_dot_layout_LTX_library", &gvplugin_dot_layout_LTX_library},
       {nullptr, nullptr}}};
  const std::unique_ptr<GVC_t, decltype(&gvFreeContext)> context(gvContextPlugins(plugins.data(), 0), gvFreeContext);
  const Progress progress("gkfuse is laying out a picture");
  for (const Style& style : kStyles) {
    const Picture picture = picture_of(make_dot(style.labels), style);
    if (const int nodes = agnnodes(picture.get()); nodes > kMaxNodes) {
      throw Unsupported("the picture has {} nodes, and gkfuse lays out at most {}", nodes, kMaxNodes);
    }
    if (std::optional<std::string> svg = draw(context.get(), picture.get())) return *std::move(svg);
    spdlog::debug("Graphviz failed at layout {} of {}", &style - kStyles.data() + 1, kStyles.size());
  }
  throw Unsupported("Graphviz cannot lay out the whole picture");
}

}  // namespace gkfuse
