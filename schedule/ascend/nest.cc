#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

std::set<BufferId> buffers_used_by(const Nest& nest) {
  std::set<BufferId> used = buffers_written_by(nest);
  nest.for_each_instruction([&](const Instruction& instruction) {
    if (instruction.opcode == Opcode::kLoad) used.insert(instruction.global.buffer);
  });
  used.merge(buffers_read_by_scalar_unit(nest));
  if (nest.status) used.insert(*nest.status);
  return used;
}

std::set<BufferId> buffers_read_by_scalar_unit(const Nest& nest) {
  std::vector<TermId> roots;
  nest.for_each_instruction([&](const Instruction& instruction) {
    if (instruction.opcode == Opcode::kEvaluate) roots.push_back(instruction.term);
    for (const Index::Lookup& lookup : instruction.global.index.lookups) roots.push_back(lookup.term);
  });
  const std::vector<bool> is_needed = LoopSpace{.terms = nest.terms}.needed_by(roots);
  std::set<BufferId> read;
  for (TermId id = 0; id < is_needed.size(); ++id) {
    if (is_needed[id] && nest.terms[id].kind == Term::Kind::kLoad) read.insert(nest.terms[id].buffer);
  }
  return read;
}

std::set<BufferId> buffers_written_by(const Nest& nest) {
  std::set<BufferId> written;
  nest.for_each_instruction([&](const Instruction& instruction) {
    if (instruction.opcode == Opcode::kStore) written.insert(instruction.global.buffer);
  });
  return written;
}

}  // namespace gkfuse::ascend
