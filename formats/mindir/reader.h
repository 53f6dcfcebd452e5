// The importer of MindIR, in which MindSpore exports whole models.
#pragma once

#include "formats/saved/saved_graph.h"

namespace gkfuse {

/// By its extension or its first bytes.
bool is_mindir(const std::filesystem::path& path, std::string_view content);

/// Imports a model that MindSpore exported. An operator that gkfuse cannot take becomes opaque, with the reason.
/// Throws BadInput, and Unsupported for a file that is encrypted or not specialised.
Case read_mindir(const std::filesystem::path& path, std::string_view content, const OpTable& table,
                 const InputHints& hints);

}  // namespace gkfuse
