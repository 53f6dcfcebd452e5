// MindIR's constants and types, in each of its generations.
#pragma once

#include <mindir/mindir.pb.h>

#include <filesystem>

#include "dialects/imperative/graph.h"
#include "dialects/item.h"

namespace gkfuse::mindir {

/// What a file says of a node's result. With neither items nor an element type, it is no tensor, such as a monad.
struct Declared {
  std::optional<DType> dtype = {};
  /// It may hold -1 or kUnknownRank.
  Ints shape = {};
  std::optional<std::vector<Declared>> items = {};
};

Declared declared_by(const proto::Tensor& tensor);
Declared declared_by(const proto::Attribute& type);

/// External data must lie in `folder` or below it.
Tensor read_tensor(const proto::Tensor& message, const std::filesystem::path& folder);

/// A tensor becomes a constant of the graph, and a type its name. What has no meaning here is None.
Item read_item(const proto::Attribute& message, ImperativeGraph& graph, const std::filesystem::path& folder);

}  // namespace gkfuse::mindir
