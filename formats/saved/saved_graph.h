// Graph files: gkfuse's own, and those that it imports.
#pragma once

#include <filesystem>

#include "formats/files.h"
#include "formats/reading.h"
#include "ir/graph.h"

namespace gkfuse {

constexpr uint32_t kSavedGraphVersion = 2;

/// A graph, with the data of one run if that was recorded.
struct Case {
  Graph graph;
  NamedTensors inputs;
  NamedTensors expected;
  /// The run took subnormals as zero.
  bool flushes_subnormals = false;
  /// For inputs that a run need not give.
  NamedTensors weights = {};
  /// The run had fast math.
  bool fast_math = false;

  bool operator==(const Case&) const = default;
};

/// Reads a saved graph, binary or text, kernel JSON or MindIR, and verifies it. Throws BadInput or Unsupported.
/// A saved graph says for itself which extents are equal, and takes no hints.
Case load_case(const std::filesystem::path& path, const OpTable& table, const InputHints& hints = {});
/// The same for a file whose content has been read.
Case parse_case(const std::filesystem::path& path, const std::string& content, const OpTable& table,
                const InputHints& hints = {});

/// Whether a file that was found in a folder is meant as a graph, by its extension or its first bytes.
bool looks_like_graph(const std::filesystem::path& path);

/// A message stops at 2 GiB, so tensor data past this much goes to a second file.
constexpr int64_t kInlineDataBytes = int64_t{64} << 20;

/// Writes text if the extension is .txtpb, .pbtxt, .textproto or .txt, and binary otherwise.
void add_case(FileBatch& batch, const std::filesystem::path& path, const Case& saved,
              int64_t inline_bytes = kInlineDataBytes);

inline void save_case(const std::filesystem::path& path, const Case& saved, FileLedger* ledger = nullptr) {
  FileBatch batch(ledger);
  add_case(batch, path, saved);
  batch.commit();
}

inline std::filesystem::path data_file_of(const std::filesystem::path& path) { return path.string() + ".data"; }

}  // namespace gkfuse
