// Tells the formats of graph files apart, and hands each file to its reader.
#include "formats/saved/saved_graph.h"

#include <array>
#include <fstream>
#include <set>

#include "formats/kernel_json/reader.h"
#include "formats/mindir/reader.h"
#include "formats/saved/reader.h"
#include "ir/verifier.h"

namespace gkfuse {
namespace {

namespace fs = std::filesystem;

bool is_json(const fs::path& path, std::string_view content) {
  const std::string_view text = without_byte_order_mark(content);
  const size_t start = text.find_first_not_of(" \t\r\n");
  if (text.starts_with(kBinaryStart)) return false;
  return path.extension() == ".json" || path.extension() == ".info" ||
         (start != std::string_view::npos && text[start] == '{');
}

}  // namespace

Case load_case(const fs::path& path, const OpTable& table, const InputHints& hints) {
  return parse_case(path, read_file(path, limit::kGraphFile), table, hints);
}

Case parse_case(const fs::path& path, const std::string& content, const OpTable& table, const InputHints& hints) {
  Case loaded = is_mindir(path, content) ? read_mindir(path, content, table, hints)
                : is_json(path, content) ? Case{read_kernel_json(content, table, hints)}
                                         : read_saved_graph(path, content, table);
  verify(loaded.graph);
  return loaded;
}

bool looks_like_graph(const fs::path& path) {
  const std::set<fs::path> extensions = {".gkf", ".pb", ".txtpb", ".pbtxt", ".textproto"};
  if (path.extension() == ".data") return false;
  std::array<char, 64> start{};
  const std::string_view head(start.data(),
                              std::ifstream(path, std::ios::binary).read(start.data(), start.size()).gcount());
  return extensions.contains(path.extension()) || is_json(path, head) || is_mindir(path, head) ||
         head.starts_with(kBinaryStart) || without_byte_order_mark(head).starts_with("version:");
}

}  // namespace gkfuse
