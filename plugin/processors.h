// How many threads are worth starting.
#pragma once

#include <sched.h>

namespace gkfuse {

/// Those that this process may run on, which in a container or a batch job are fewer than the machine's.
inline int usable_processors() {
  cpu_set_t allowed;
  // It fails only if the machine has more than the set can hold.
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

}  // namespace gkfuse
