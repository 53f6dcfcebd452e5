// Counts parts of a file in a small part of the time that parsing it would take, so that a reader can refuse it at
// once.
#pragma once

#include <cstdint>
#include <string_view>

namespace gkfuse {

int64_t count_occurrences(std::string_view text, std::string_view part);

/// How often the protobuf message in field `outer` has the field `inner`. Stops at the first damage.
int64_t count_fields(std::string_view message, int outer, int inner);

}  // namespace gkfuse
