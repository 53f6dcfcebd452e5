// The parts of a model that the nodes of a MindIR file are in.
#pragma once

#include <map>
#include <set>
#include <string>

#include <mindir/mindir.pb.h>

namespace gkfuse::mindir {

/// MindSpore gives an operator in a Python function that several cells call, as `+` is, the scope of the first caller.
/// So where a scope has the same operator again, the numbers of its layers are taken from what that operator reads.
class Scopes {
 public:
  /// Nodes come in the order in which they run. The result is such as "layers.3.attention".
  std::string add(const proto::Node& node, const std::string& op);

 private:
  /// By the name of a value: its scope, or the name of a weight, and a rank by which the latest or a weight wins.
  std::map<std::string, std::pair<size_t, std::string>> sources_;
  std::set<std::pair<std::string, std::string>> seen_;
};

}  // namespace gkfuse::mindir
