#include "formats/dot_style.h"

#include <fmt/format.h>

#include <map>

namespace gkfuse::dot_style {
namespace {

/// Of a label, in characters.
constexpr size_t kLineWidth = 32;
constexpr std::string_view kGrey = "#5f6368";

}  // namespace

/// Graphviz reads backslashes in such labels too, and XML has no control characters, nor U+FFFE and U+FFFF.
std::string escape(std::string_view text) {
  const std::map<char, std::string_view> entities = {{'&', "&amp;"},  {'<', "&lt;"},  {'>', "&gt;"},
                                                     {'"', "&quot;"}, {'\\', "\\\\"}, {']', "&#93;"}};
  std::string escaped;
  for (const char c : text) {
    const auto entity = entities.find(c);
    const bool is_control = static_cast<unsigned char>(c) < ' ';
    escaped += entity != entities.end() ? entity->second : is_control ? " " : std::string_view(&c, 1);
    if (escaped.ends_with("\uFFFE") || escaped.ends_with("\uFFFF")) escaped.back() = '\xBD';  // Makes it U+FFFD.
  }
  return escaped;
}

std::string wrapped(std::string_view text) {
  std::string lines;
  while (text.size() > kLineWidth) {
    const size_t space = text.rfind(' ', kLineWidth);
    const size_t stop = space != std::string_view::npos ? space : text.find(' ');
    if (stop == std::string_view::npos) break;
    lines += escape(text.substr(0, stop)) + "<br/>";
    text.remove_prefix(stop + 1);
  }
  return lines + escape(text);
}

std::string title(std::string_view text) {
  // Graphviz estimates the width of bold text as that of plain text.
  return fmt::format("<b>{}{}</b>", escape(text), std::string(1 + text.size() / 5, ' '));
}

std::string note(std::string_view text) {
  if (text.find_first_not_of(' ') == std::string_view::npos) return "";
  return fmt::format(R"(<br/><font point-size="9" color="{}">{}</font>)", kGrey, wrapped(text));
}

std::string_view fill_of(std::string_view pattern) {
  if (pattern.find("matmul") != std::string_view::npos) return "#fef7e0";
  return pattern.find("reduce") != std::string_view::npos ? "#e6f4ea" : "#e8f0fe";
}

std::string opening(std::string_view name) {
  return fmt::format(
      R"(digraph {{ graph [fontname="Helvetica", fontsize=12, labelloc=t, nodesep=0.25, ranksep=0.3, label=<{}>]
node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", fillcolor=white, margin="0.14,0.07"]
edge [fontname="Helvetica", fontsize=9, arrowsize=0.7, color="{}"]
)",
      title(name), kGrey);
}

std::string cluster(int number, std::string_view fill, std::string_view label) {
  return fmt::format(
      R"(subgraph cluster{} {{ style="rounded,filled"; labeljust=l; color="#9aa0a6"; fillcolor="{}"; label=<{}>{})",
      number, fill, label, '\n');
}

}  // namespace gkfuse::dot_style
