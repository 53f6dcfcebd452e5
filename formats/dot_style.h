// The pieces of Graphviz's language that all pictures share. Labels are in its form that is like HTML.
#pragma once

#include <string>
#include <string_view>

namespace gkfuse::dot_style {

/// Any text, as part of a label.
std::string escape(std::string_view text);
/// The same, in short lines.
std::string wrapped(std::string_view text);
std::string title(std::string_view text);
/// Small and grey, on a line of its own.
std::string note(std::string_view text);

std::string_view fill_of(std::string_view pattern);

/// Each of these opens a brace, which the caller closes.
std::string opening(std::string_view name);
std::string cluster(int number, std::string_view fill, std::string_view label);

}  // namespace gkfuse::dot_style
