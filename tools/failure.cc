#include "tools/failure.h"

#include "formats/saved_graph.h"

namespace gkfuse {
namespace {

namespace fs = std::filesystem;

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

Status status_of(const std::exception& error) {
  if (dynamic_cast<const BadInput*>(&error) != nullptr) return Status::kBadInput;
  return dynamic_cast<const Unsupported*>(&error) != nullptr ? Status::kUnsupported : Status::kOurFault;
}

Status with_reproducer(const Path& graph, const std::function<Status()>& action) {
  try {
    return in_context(graph.string(), action);
  } catch (const std::bad_alloc&) {
    throw Unsupported("{}: this machine has too little memory", graph.string());
  } catch (const std::exception& error) {
    if (status_of(error) != Status::kOurFault) throw;
    throw std::logic_error(
        fmt::format("{}: a fault in gkfuse ({}); {}", graph.string(), error.what(), save_reproducer(graph)));
  }
}

}  // namespace gkfuse
