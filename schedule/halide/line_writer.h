// Sends an output past the caches although its tiles straddle cache lines.
//
// Tiles that follow each other in memory are joined in a register, and leave it as whole lines. Only the two ends of a
// run are stored in the usual way: on Zen 4, each such store among the others costs as much as 50 lines. So a run goes
// on from one task to the next.
#pragma once

#include <map>

#include "schedule/halide/access.h"

namespace gkfuse {

/// Needs AVX-512, and elements of two bytes or more.
class LineWriter {
 public:
  LineWriter(Scope& function, std::string buffer);

  /// Starts a new run, unless the block's first element follows the last one that was written.
  void begin_task(Scope& task, const Address& address, const Block& block) const;
  /// The lanes that lie inside the tensor must come first in memory, as they do in a task that is one run.
  void write(Scope& tile, const Address& address, const Expr& value) const;
  void end_run(Scope& scope) const;

 private:
  /// Takes the first `count` of `words`.
  void append(Scope& scope, const Expr& words, const Expr& count) const;
  /// How many words of its cache line come before the one at this position.
  Expr place_in_line(const Expr& word) const;

  std::string buffer_;
  /// Registers, all in words of 16 bits: the run's two ends, its first line, and its latest 64 bytes.
  std::string begin_;
  std::string end_;
  std::string first_;
  std::string latest_;
};

/// By buffer.
using LineWriters = std::map<BufferId, LineWriter>;

}  // namespace gkfuse
