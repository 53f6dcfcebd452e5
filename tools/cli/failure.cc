#include "tools/cli/failure.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <new>

#include "formats/saved/saved_graph.h"

namespace gkfuse {
namespace {

namespace fs = std::filesystem;

/// If it returns, the abort goes on.
void on_abort(int /*signal*/) {
  if (errno != ENOMEM) return;
  for (const std::string_view part : std::array<std::string_view, 3>{"gkfuse: error: ", kLackOfMemory, "\n"})
    std::ignore = write(STDERR_FILENO, part.data(), part.size());
  _exit(static_cast<int>(Status::kUnsupported));
}

/// Says where the copy is, or why there is none.
std::string save_reproducer(const Path& graph) {
  try {
    const Path copy = make_reproducer_folder() / graph.filename();
    fs::copy_file(graph, copy);
    if (fs::exists(data_file_of(graph))) fs::copy_file(data_file_of(graph), data_file_of(copy));
    return fmt::format("please report it with {}", copy.string());
  } catch (const std::system_error& error) {
    return fmt::format("no reproducer could be saved: {}", error.what());
  }
}

}  // namespace

void report_lack_of_memory() {
  std::set_new_handler([] { throw std::bad_alloc(); });
  std::signal(SIGABRT, on_abort);
}

Status status_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return Status::kUnsupported;
  if (dynamic_cast<const BadInput*>(&error) != nullptr) return Status::kBadInput;
  return dynamic_cast<const Unsupported*>(&error) != nullptr ? Status::kUnsupported : Status::kOurFault;
}

Status with_reproducer(const Path& graph, const std::function<Status()>& action) {
  try {
    return in_context(graph.string(), action);
  } catch (const std::bad_alloc&) {
    throw Unsupported("{}: {}", graph.string(), kLackOfMemory);
  } catch (const std::exception& error) {
    if (status_of(error) != Status::kOurFault) throw;
    throw std::logic_error(
        fmt::format("{}: a fault in gkfuse ({}); {}", graph.string(), error.what(), save_reproducer(graph)));
  }
}

}  // namespace gkfuse
