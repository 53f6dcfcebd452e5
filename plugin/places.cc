#include "plugin/places.h"

#include "expanders/expand.h"
#include "ir/errors.h"

namespace gkfuse {

Places::Places(const Graph& fused) : graph_(fused), places_(fused.value_count()) {
  require_expanded(graph_);
  for (ValueId value = 0; value < graph_.value_count(); ++value) {
    const Node* view = graph_.defined_by(value, Op::kReshape);
    owners_.push_back(view != nullptr ? owners_[view->operands[0]] : graph_.storage(value));
    if (graph_.defined_by(value, Op::kConstant) != nullptr) {
      places_[value] = Place{Place::Kind::kConstant, *graph_.producer(value)};
    }
  }
  size_t port = 0;
  for (const Port& input : graph_.inputs()) places_[input.value] = Place{Place::Kind::kPort, port++};
  for (const Port& output : graph_.outputs()) {
    std::optional<Place>& place = places_[owners_[output.value]];
    const bool is_written_here = !place || graph_.type(output.value).stored_count() == 0;
    if (!is_written_here && graph_.storage(output.value) == output.value) {
      throw Unsupported("the output '{}' has no kernel that writes it", output.name);
    }
    place = place.value_or(Place{Place::Kind::kPort, port});
    ++port;
  }
}

std::vector<Place> Places::next_kernel(const Node& node) {
  ++kernels_;
  std::vector<Place> ports;
  for (const std::vector<ValueId>* values : {&node.operands, &node.results}) {
    for (const ValueId value : *values) ports.push_back(place_of(value));
  }
  return ports;
}

/// Also keeps the value alive through the latest kernel.
Place Places::place_of(ValueId value) {
  std::optional<Place>& place = places_[owners_[value]];
  if (!place) place = reserve(graph_.type(value).bytes());
  if (place->kind == Place::Kind::kTemporary) temporaries_[place->index].last = kernels_ - 1;
  return *place;
}

Place Places::reserve(Extent bytes) {
  temporaries_.push_back({kernels_ - 1, kernels_ - 1, std::move(bytes)});
  return {Place::Kind::kTemporary, temporaries_.size() - 1};
}

}  // namespace gkfuse
