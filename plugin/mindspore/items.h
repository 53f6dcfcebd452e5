// The arguments and attributes of a node, as the C API takes them.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "anf.h"

namespace gkfuse::adapter {

/// Owns what its items point at.
class ItemStore {
 public:
  /// Unknown for anything but None, a number, a type, a text or a tuple of those.
  gkfuse_item constant(const mindspore::ValuePtr& value);
  gkfuse_item list(std::vector<gkfuse_item> items);
  /// Those of the primitive, of the node, and the node's labels.
  std::vector<gkfuse_item> attributes(const CNodePtr& node);

 private:
  gkfuse_item text(std::string content);

  std::deque<std::string> texts_;
  std::deque<std::vector<gkfuse_item>> lists_;
};

inline gkfuse_item item_of(gkfuse_item_kind kind, int64_t integer = 0, double real = 0) {
  return {nullptr, kind, integer, real};
}

}  // namespace gkfuse::adapter
