#include "schedule/cpu/scratch.h"

#include "ir/memory.h"
#include "schedule/cpu/packing.h"
#include "schedule/cpu/scatter.h"
#include "schedule/cpu/sweeps.h"

namespace gkfuse {

std::vector<Extent> scratch_offsets(const LoopNest& nest) {
  std::vector<Extent> offsets = {0};
  const auto add = [&](const Buffer& piece) {
    offsets.push_back(offsets.back() + ceil_div(piece.bytes(), kCacheLineBytes) * kCacheLineBytes);
  };
  if (const MatmulSchedule* own = nest.schedule.matmul()) {
    const Packing packing = packing_of(nest);
    const DType dtype = nest.space.terms[nest.product()].dtype;
    for (const Extent& size : {packing.left.size, packing.right.size, packing.sums.size * std::ssize(own->products)})
      add({dtype, size});
    add({DType::kUInt8, own->keeps_right() ? 1 : 0});
  }
  if (is_scatter(nest.space)) {
    const DType dtype = nest.space.buffers[nest.space.stores[0].buffer].dtype;
    add({running_type(dtype), points_in(nest.schedule.block, ~nest.schedule.swept)});
  }
  for (const Term& term : nest.space.terms) {
    if (term.kind == Term::Kind::kScan) add({running_type(term.dtype), points_in(nest.schedule.block, ~term.reduced)});
  }
  for (const Sweep& sweep : nest.sweeps) {
    for (const TermId term : sweep.keeps) add({widened(nest.space.terms[term].dtype), kept_elements(nest, term)});
  }
  return offsets;
}

}  // namespace gkfuse
