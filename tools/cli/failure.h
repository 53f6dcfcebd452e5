// From exceptions to exit statuses.
#pragma once

#include <exception>
#include <functional>

#include "ir/errors.h"
#include "tools/cli/commands.h"

namespace gkfuse {

constexpr std::string_view kLackOfMemory = "this machine has too little memory";

/// mimalloc and LLVM abort where memory runs out. After this call the first throws, and the second exits with 3.
void report_lack_of_memory();

Status status_of(const std::exception& error);

/// Runs `action` on a graph file, and names that file in every error. On a fault of our own, it saves a copy of the
/// file.
Status with_reproducer(const Path& graph, const std::function<Status()>& action);

}  // namespace gkfuse
