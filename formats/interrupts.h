// Lets a program remove its temporary files before Ctrl-C ends it.
#pragma once

namespace gkfuse {

/// Makes SIGINT, SIGTERM and SIGHUP wait for each InterruptHold, unless they are ignored. This is for a program's
/// `main`: a library leaves signals to its host.
void let_interrupts_wait();

/// While one exists, on any thread, an interrupt is only noted. The last to go ends the process with that signal.
class InterruptHold {
 public:
  InterruptHold();
  InterruptHold(const InterruptHold&) = delete;
  InterruptHold& operator=(const InterruptHold&) = delete;
  ~InterruptHold();
};

/// A holder asks before each long step, and gives up if so.
bool is_interrupted();

}  // namespace gkfuse
