#include "formats/mindir/order.h"

#include <algorithm>
#include <unordered_map>

namespace gkfuse::mindir {
namespace {

/// Times count the effects so far.
struct Place {
  const proto::Node* node;
  std::vector<size_t> inputs = {};
  bool is_state = false;
  bool is_load = false;
  size_t earliest = 0;
  size_t time = 0;
};

}  // namespace

std::vector<const proto::Node*> in_program_order(const proto::Graph& graph,
                                                 const std::function<std::string(const proto::Node&)>& op_of) {
  std::vector<Place> places;
  std::unordered_map<std::string_view, size_t> makers;
  size_t effects = 0;
  for (const proto::Node& node : graph.nodes()) {
    const std::string op = op_of(node);
    Place place{.node = &node, .is_load = op == "Load"};
    for (const std::string& input : node.inputs()) {
      if (const auto maker = makers.find(input); maker != makers.end()) place.inputs.push_back(maker->second);
    }
    const auto has_input = [&](bool Place::*kind) {
      return std::ranges::any_of(place.inputs, [&](size_t input) { return places[input].*kind; });
    };
    place.is_state = op == "UpdateState" || std::ranges::any_of(node.attributes(), is_monad) ||
                     (op == "Depend" && !place.inputs.empty() && places[place.inputs[0]].is_state);
    for (const size_t input : place.inputs) place.earliest = std::max(place.earliest, places[input].earliest);
    if (has_input(&Place::is_state) && !place.is_state && !place.is_load && op != "Depend") place.earliest = ++effects;
    place.time = has_input(&Place::is_load) ? place.earliest : effects;
    for (const std::string& output : node.outputs()) makers[output] = places.size();
    places.push_back(std::move(place));
  }
  for (size_t i = places.size(); i-- > 0;) {
    for (const size_t input : places[i].inputs) places[input].time = std::min(places[input].time, places[i].time);
  }
  std::ranges::stable_sort(places, {}, &Place::time);
  std::vector<const proto::Node*> nodes(places.size());
  std::ranges::transform(places, nodes.begin(), &Place::node);
  return nodes;
}

bool is_monad(const proto::Attribute& attribute) {
  constexpr int kStateMonad = 23;
  constexpr int kOutputMonad = 24;
  return attribute.code() == kStateMonad || attribute.code() == kOutputMonad ||
         attribute.structure().starts_with("Monad:");
}

}  // namespace gkfuse::mindir
