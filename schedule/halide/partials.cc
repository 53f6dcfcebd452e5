#include "schedule/halide/partials.h"

#include <algorithm>

#include "schedule/halide/conversion.h"

namespace gkfuse {

void PartialResults::clear(Scope& task, const Tiling& tiling) const {
  for (const Partial& partial : nest_.partials) {
    const Term& term = nest_.space.terms[partial.reduction];
    const Combiner combiner = Combiner::of(nest_.space, term);
    const std::vector<Address> places = addresses(partial);
    task.for_tiles(tiling, only(term.axes, tiling.order), block_, [&](Scope& tile) {
      for (size_t i = 0; i < places.size(); ++i)
        write_tile(tile, places[i], literal(combiner.identity(i), lane_count(tile.lanes(term.axes))));
    });
  }
}

void PartialResults::add(Scope& scope, TermId reduction, const Carried& values, AxisSet axes) const {
  const Term& term = nest_.space.terms[reduction];
  const Combiner combiner = Combiner::of(nest_.space, term);
  const std::vector<Address> places = addresses(*std::ranges::find(nest_.partials, reduction, &Partial::reduction));
  const Lanes lanes = scope.lanes(axes);
  const Carried added = combiner.folded(scope, combiner.masked(scope, values, lanes), lanes, term.reduced);
  Carried earlier;
  for (const Address& place : places) earlier.push_back(scope.bind(read_tile(scope, place)));
  const Carried totals = combiner.combined(scope, earlier, added, goes_in_order(nest_.space, term));
  for (size_t i = 0; i < places.size(); ++i) write_tile(scope, places[i], totals[i]);
}

std::vector<Address> PartialResults::addresses(const Partial& partial) const {
  const Schedule& schedule = nest_.schedule;
  Expr number = position(0);
  for (const size_t axis : only(nest_.space.terms[partial.reduction].reduced, schedule.tiling.order))
    number = number * position(schedule.block_count(nest_.space, axis_bit(axis))) + block_[axis].number;
  std::vector<Address> found;
  found.reserve(partial.buffers.size());
  for (const BufferId buffer : partial.buffers) {
    found.push_back({buffer_name(buffer), nest_.space.buffers[buffer].dtype, number * position(partial.stride),
                     partial.index.strides});
  }
  return found;
}

}  // namespace gkfuse
