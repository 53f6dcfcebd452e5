// The reader of gkfuse's own format, which formats/saved/gkfuse.proto defines.
#pragma once

#include <filesystem>
#include <string>

#include "formats/saved/saved_graph.h"

namespace gkfuse {

/// The tag of `File.version`, which a binary file starts with.
constexpr char kBinaryStart = '\x08';

/// Binary or text. The graph is not verified yet. Throws BadInput or Unsupported.
Case read_saved_graph(const std::filesystem::path& path, const std::string& content, const OpTable& table);

}  // namespace gkfuse
