#include "schedule/ascend/handovers.h"

#include <algorithm>
#include <set>

#include "fusion/kernel/subspace.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

bool is_cast(const Term& term) { return term.kind == Kind::kApply && term.op == Op::kCast; }
bool loads(const Term& term, BufferId buffer) { return term.kind == Kind::kLoad && term.buffer == buffer; }

/// Float32 unless they agree on another type.
DType common_type(const std::set<DType>& types) {
  return types.size() == 1 && is_half(*types.begin()) ? *types.begin() : DType::kFloat32;
}

DType narrowest_type(const std::vector<LoopSpace>& stages, BufferId buffer) {
  std::set<DType> written;
  std::set<DType> read;
  for (const LoopSpace& space : stages) {
    for (const Store& store : space.stores) {
      const Term& value = space.terms[store.value];
      if (store.buffer == buffer) written.insert(is_cast(value) ? space.terms[value.operands[0]].dtype : value.dtype);
      if (loads(value, buffer)) read.insert(DType::kFloat32);
    }
    for (const Term& term : space.terms) {
      if (std::ranges::any_of(term.operands, [&](TermId operand) { return loads(space.terms[operand], buffer); }))
        read.insert(is_cast(term) ? term.dtype : DType::kFloat32);
    }
  }
  return is_half(common_type(written)) ? common_type(written) : common_type(read);
}

void narrow(LoopSpace& space, BufferId buffer, DType dtype) {
  space.buffers[buffer].dtype = dtype;
  const auto cast = [](TermId id, DType to) {
    return Term{.kind = Kind::kApply, .dtype = to, .op = Op::kCast, .operands = {id}};
  };
  const auto narrowed = [&](TermId id) -> std::optional<TermId> {
    const Term& term = space.terms[id];
    return is_cast(term) && space.terms[term.operands[0]].dtype == dtype ? std::optional(term.operands[0])
                                                                         : std::nullopt;
  };
  for (TermId id = 0, count = space.terms.size(); id < count; ++id) {
    const Term term = space.terms[id];
    if (loads(term, buffer)) {
      space.terms[id].dtype = dtype;
      const TermId load = space.add(Term(space.terms[id]));
      space.terms[id] = cast(load, DType::kFloat32);
    } else if (is_cast(term) && term.dtype == dtype && space.terms[term.operands[0]].dtype == DType::kFloat32) {
      if (const std::optional<TermId> source = narrowed(term.operands[0])) space.terms[id] = Term(space.terms[*source]);
    }
  }
  for (Store& store : space.stores) {
    if (store.buffer == buffer) store.value = narrowed(store.value).value_or(space.add(cast(store.value, dtype)));
  }
  space = tidied(space);
}

}  // namespace

void skip_last_copy(std::vector<LoopSpace>& stages) {
  const Term load = stages.back().terms[0];
  const Store copy = stages.back().stores[0];
  const auto is_read = [&](const LoopSpace& space) {
    return std::ranges::any_of(space.terms, [&](const Term& term) { return loads(term, load.buffer); });
  };
  const std::vector<Buffer>& buffers = stages[0].buffers;
  if (stages.back().terms.size() > 1 || stages.back().stores.size() > 1 || load.kind != Kind::kLoad ||
      !buffers[load.buffer].is_local || buffers[load.buffer].size != buffers[copy.buffer].size ||
      load.index != copy.index || std::ranges::count_if(stages, is_read) > 1)
    return;
  stages.pop_back();
  for (LoopSpace& space : stages) {
    for (Store& store : space.stores) store.buffer = store.buffer == load.buffer ? copy.buffer : store.buffer;
    space.buffers[load.buffer].size = 0;
  }
}

std::vector<LoopSpace> with_narrow_handovers(std::vector<LoopSpace> stages) {
  for (BufferId id = 0; id < stages[0].buffers.size(); ++id) {
    if (!stages[0].buffers[id].is_local || stages[0].buffers[id].dtype != DType::kFloat32) continue;
    const DType dtype = narrowest_type(stages, id);
    for (size_t i = 0; is_half(dtype) && i < stages.size(); ++i) narrow(stages[i], id, dtype);
  }
  return stages;
}

}  // namespace gkfuse::ascend
