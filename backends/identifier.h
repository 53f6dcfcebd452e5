// Turns the names in a graph into identifiers of C.
#pragma once

#include <string>
#include <string_view>

namespace gkfuse {

/// Letters and digits, with one underscore for each run of anything else.
std::string identifier_of(std::string_view text);

/// The name of a graph's exported files, with which the names in them start. Text outside ASCII is spelled in
/// hexadecimal. "graph_" goes before what does not start with a letter, or would hide a header of the system's.
std::string prefix_of(std::string_view name);

}  // namespace gkfuse
