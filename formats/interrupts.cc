#include "formats/interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace gkfuse {
namespace {

// Each side writes its own and then reads the other's, so no interrupt slips in as a hold begins or ends.
std::atomic<int> holds = 0;
std::atomic<int> noted_signal = 0;

void end_process(int number) {
  std::signal(number, SIG_DFL);
  kill(getpid(), number);
}

void on_interrupt(int number) {
  noted_signal = number;
  if (holds == 0) end_process(number);
}

}  // namespace

void let_interrupts_wait() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, SIG_IGN) != SIG_IGN) std::signal(number, on_interrupt);
  }
}

InterruptHold::InterruptHold() { ++holds; }

InterruptHold::~InterruptHold() {
  if (--holds == 0 && is_interrupted()) end_process(noted_signal);
}

bool is_interrupted() { return noted_signal != 0; }

}  // namespace gkfuse
