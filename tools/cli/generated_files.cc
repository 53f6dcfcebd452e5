// A text says in its first line that gkfuse wrote it, and in its last for which graph. One without that last line, as a
// host's dump writes them, passes for any graph's. An object is known by its symbols, and data by the header beside it.
#include "tools/cli/generated_files.h"

#include <algorithm>
#include <array>

#include "backends/identifier.h"
#include "formats/files.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

constexpr std::array<std::string_view, 3> kOpenings = {"/* Made by gkfuse", "// Written by gkfuse",
                                                       "# Written by gkfuse"};
constexpr std::string_view kSignature = " gkfuse compiled this from the graph ";
/// The source file that Halide names in each object.
constexpr std::string_view kHalideSource = "force_include_types.cpp";

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool is_generated_text(std::string_view content) {
  return std::ranges::any_of(kOpenings, [&](std::string_view opening) { return content.starts_with(opening); });
}

bool is_text(const Path& file) { return file.extension() != ".o" && file.extension() != ".bin"; }

/// Encoded as in a file's name, or empty.
std::string_view signer_of(std::string_view text) {
  const size_t line = text.rfind(kSignature);
  if (line == std::string_view::npos) return "";
  text.remove_prefix(line + kSignature.size());
  return text.substr(0, text.find_first_of(" \r\n"));
}

std::optional<std::string> content_of(const Path& file) {
  std::error_code absent;
  if (!is_regular_file(file, absent)) return std::nullopt;
  return in_context(file.string(), [&] { return read_file(file); });
}

}  // namespace

void sign(Files& files, const std::string& graph) {
  for (auto& [path, content] : files) {
    if (!is_text(path)) continue;
    const std::string line = fmt::format("{}{}", kSignature, encode_file_name(graph));
    content += content.starts_with('#') ? fmt::format("\n#{}\n", line) : fmt::format("\n/*{} */\n", line);
  }
}

void require_replaceable(const Files& files, const std::string& graph, const Path& folder) {
  const std::string name = prefix_of(graph);
  const bool has_header = is_generated_text(content_of(folder / (name + ".h")).value_or(""));
  for (const auto& [path, content] : files) {
    const Path file = folder / path;
    const std::optional<std::string> earlier = content_of(file);
    if (!earlier || *earlier == content) continue;
    bool is_ours = has_header;
    if (is_text(file)) is_ours = is_generated_text(*earlier);
    if (file.extension() == ".o")
      is_ours = contains(*earlier, kHalideSource) && (has_header || contains(*earlier, name + "_kernel0_stage0"));
    if (!is_ours) {
      throw BadInput("cannot write {}: gkfuse did not make that file for this graph; move it, or choose another -o",
                     file.string());
    }
    const std::string_view signer = is_text(file) ? signer_of(*earlier) : "";
    if (!signer.empty() && signer != encode_file_name(graph)) {
      throw BadInput("cannot write {}: it belongs to the graph '{}'; choose another -o{}", file.string(), signer,
                     path.starts_with(name + '.') ? " or --name" : "");
    }
  }
}

}  // namespace gkfuse
