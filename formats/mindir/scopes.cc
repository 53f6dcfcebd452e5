#include "formats/mindir/scopes.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace gkfuse::mindir {
namespace {

using Names = std::vector<std::string_view>;

Names split(std::string_view text, char separator) {
  Names parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(parts.back().size() + 1, text.size()));
  }
  return parts;
}

/// "Default/layers-CellList/3-Block/MatMul-op0" is in "layers" and "3". Only a cell's part has the form "name-Class".
Names cells_in(std::string_view scoped_name) {
  // The rest of a gradient's scope may be that of another layer, whose gradient MindSpore has used again.
  if (scoped_name.starts_with("Gradients")) return {"gradients"};
  Names names;
  for (const std::string_view part : split(scoped_name.substr(0, scoped_name.rfind('/') + 1), '/')) {
    const size_t dash = part.rfind('-');
    if (dash != std::string_view::npos && dash > 0) names.push_back(part.substr(0, dash));
  }
  return names;
}

bool is_number(std::string_view name) { return name.find_first_not_of("0123456789") == std::string_view::npos; }

/// For as long as the two differ only in numbers, `names` gets those of `model`.
void renumber(Names& names, const Names& model) {
  for (size_t i = 0; i < std::min(names.size(), model.size()); ++i) {
    if (names[i] != model[i] && !(is_number(names[i]) && is_number(model[i]))) return;
    names[i] = model[i];
  }
}

}  // namespace

std::string Scopes::add(const proto::Node& node, const std::string& op) {
  if (node.outputs().empty() || op == "UpdateState") return "";
  if (op == "Load" && !node.inputs().empty()) {
    const std::string& weight = node.inputs(0);
    sources_[node.outputs(0)] = {SIZE_MAX, weight.substr(weight.rfind(':') + 1)};
    return "";
  }
  std::pair<size_t, std::string> best;
  for (const std::string& input : node.inputs()) {
    if (const auto source = sources_.find(input); source != sources_.end()) best = std::max(best, source->second);
  }
  Names names = cells_in(node.scoped_name());
  if (!seen_.emplace(fmt::to_string(fmt::join(names, ".")), op).second) renumber(names, split(best.second, '.'));
  std::string scope = fmt::to_string(fmt::join(names, "."));
  sources_[node.outputs(0)] = {sources_.size() + 1, scope};
  return scope;
}

}  // namespace gkfuse::mindir
