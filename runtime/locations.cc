#include "runtime/locations.h"

#include "expanders/expand.h"
#include "ir/errors.h"

namespace gkfuse {

Locations::Locations(const Graph& fused) : graph_(fused), locations_(fused.value_count()) {
  require_expanded(graph_);
  for (ValueId value = 0; value < graph_.value_count(); ++value) {
    const Node* view = graph_.defined_by(value, Op::kReshape);
    owners_.push_back(view != nullptr ? owners_[view->operands[0]] : graph_.storage(value));
    if (graph_.defined_by(value, Op::kConstant) != nullptr) {
      locations_[value] = Location{Location::Kind::kConstant, *graph_.producer(value)};
    }
  }
  size_t port = 0;
  for (const Port& input : graph_.inputs()) locations_[input.value] = Location{Location::Kind::kPort, port++};
  for (const Port& output : graph_.outputs()) {
    std::optional<Location>& location = locations_[owners_[output.value]];
    const bool is_written_here = !location || graph_.type(output.value).stored_count() == 0;
    if (!is_written_here && graph_.storage(output.value) == output.value) {
      throw Unsupported("the output '{}' has no kernel that writes it", output.name);
    }
    location = location.value_or(Location{Location::Kind::kPort, port});
    ++port;
  }
}

std::vector<Location> Locations::next_kernel(const Node& node) {
  ++kernels_;
  std::vector<Location> ports;
  for (const std::vector<ValueId>* values : {&node.operands, &node.results}) {
    for (const ValueId value : *values) ports.push_back(location_of(value));
  }
  return ports;
}

/// Also keeps the value alive through the latest kernel.
Location Locations::location_of(ValueId value) {
  std::optional<Location>& location = locations_[owners_[value]];
  if (!location) location = reserve(graph_.type(value).bytes());
  if (location->kind == Location::Kind::kTemporary) temporaries_[location->index].last = kernels_ - 1;
  return *location;
}

Location Locations::reserve(Extent bytes) {
  temporaries_.push_back({kernels_ - 1, kernels_ - 1, std::move(bytes)});
  return {Location::Kind::kTemporary, temporaries_.size() - 1};
}

}  // namespace gkfuse
