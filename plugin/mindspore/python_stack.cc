#include "python_stack.h"

#include <unistd.h>

#include <algorithm>

#include "utils/trace_info.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;

bool contains(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

bool is_mindspores(const LocationPtr& location) {
  const std::string file = location->file_name();
  const size_t folder = file.rfind("/mindspore/");
  return folder != std::string::npos &&
         access((file.substr(0, folder) + "/mindspore/lib/libmindspore_core.so").c_str(), F_OK) == 0;
}

}  // namespace

/// The trace of a node leads through the first caller of each function. Where that is wrong, MindSpore notes the real
/// callers beside it.
Stack stack_of(const CNodePtr& node) {
  std::vector<DebugInfoPtr> traced;
  for (DebugInfoPtr info = node->debug_info(); info != nullptr;) {
    if (!info->real_loc().empty()) {
      traced.assign(info->real_loc().rbegin(), info->real_loc().rend());
      break;
    }
    traced.push_back(info);
    info = info->trace_info() != nullptr ? info->trace_info()->debug_info() : nullptr;
  }
  Stack stack;
  for (auto info = traced.rbegin(); info != traced.rend(); ++info) {
    const LocationPtr location = (*info)->location();
    if (location == nullptr || location->invalid()) continue;
    // In graph mode a trace goes back to an outer function now and then, and starts again from there.
    stack.erase(std::find(stack.begin(), stack.end(), location), stack.end());
    stack.push_back(location);
  }
  return stack;
}

std::string line_in(const Stack& stack) {
  if (stack.empty()) return "";
  const auto users = std::find_if_not(stack.rbegin(), stack.rend(), is_mindspores);
  const Location& call = users != stack.rend() ? **users : *stack.back();
  return call.file_name().substr(call.file_name().rfind('/') + 1) + ":" + std::to_string(call.line());
}

bool is_in_optimizer(const Stack& stack) {
  return std::any_of(stack.begin(), stack.end(), [](const LocationPtr& call) {
    return contains(call->file_name(), "/optim/") && (is_mindspores(call) || contains(call->file_name(), "-packages/"));
  });
}

bool defines_construct(const LocationPtr& location) {
  if (access(location->file_name().c_str(), R_OK) != 0) return false;  // MindSpore would log an error.
  return contains(location->GetStartLineSourceCode(kSourceLineTipInLine), "def construct(");
}

bool is_in_container(const LocationPtr& location) { return contains(location->file_name(), "nn/layer/container.py"); }

}  // namespace gkfuse::adapter
