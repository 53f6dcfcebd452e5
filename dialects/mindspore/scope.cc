#include "dialects/mindspore/scope.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace gkfuse::mindspore {

std::string plain_scope(std::string_view scope) {
  std::vector<std::string_view> names;
  if (scope.starts_with("Gradients")) names.emplace_back("gradients");
  while (!scope.empty()) {
    const std::string_view part = scope.substr(0, scope.find('/'));
    scope.remove_prefix(std::min(part.size() + 1, scope.size()));
    // Only a cell's part has the form "name-Class".
    const size_t dash = part.rfind('-');
    if (dash != std::string_view::npos && dash > 0) names.push_back(part.substr(0, dash));
  }
  return fmt::to_string(fmt::join(names, "."));
}

}  // namespace gkfuse::mindspore
