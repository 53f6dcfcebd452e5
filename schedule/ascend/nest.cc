#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

std::set<BufferId> buffers_used_by(const Nest& nest) {
  std::set<BufferId> used = buffers_written_by(nest);
  nest.for_each_instruction([&](const Instruction& instruction) {
    if (instruction.opcode == Opcode::kLoad) used.insert(instruction.global.buffer);
  });
  for (const Term& term : nest.terms) {
    if (term.kind == Term::Kind::kLoad) used.insert(term.buffer);
  }
  if (nest.status) used.insert(*nest.status);
  return used;
}

std::set<BufferId> buffers_written_by(const Nest& nest) {
  std::set<BufferId> written;
  nest.for_each_instruction([&](const Instruction& instruction) {
    if (instruction.opcode == Opcode::kStore) written.insert(instruction.global.buffer);
  });
  return written;
}

}  // namespace gkfuse::ascend
