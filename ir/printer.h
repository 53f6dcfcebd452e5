// Graphs, nodes and sizes as text for people.
#pragma once

#include <string>

#include "ir/graph.h"

namespace gkfuse {

/// A listing for people, one node a line. Scalar constants stand in the lines that use them.
std::string to_string(const Graph& graph);

/// The node's attributes that differ from their defaults and that its result's type does not show.
std::string notable_attributes(const Node& node);

/// The kernel's name, or else the name of the user's operator.
std::string display_name(const Node& node);

/// Its operators and its number, without the scope that stands before them.
std::string unscoped_name(const Kernel& kernel);

/// The user's operators that a kernel came from, in order.
std::vector<Source> sources_of(const Kernel& kernel);
/// Those of its kernel, or else its own.
std::vector<Source> sources_of(const Node& node);

/// Such as "1 kernel" or "3 kernels".
std::string count_of(size_t count, std::string_view noun);

/// The first few, for a message. Such as "'a', 'b' and 9 more", or "none".
std::string some_of(const std::vector<std::string>& names);

/// Such as "12.6 MB".
std::string format_bytes(int64_t bytes);

}  // namespace gkfuse
