// The results of `replay` as JUnit XML.
#pragma once

#include <string>
#include <vector>

#include "tools/commands.h"

namespace gkfuse {

struct Verdict {
  std::string name;
  Status status = Status::kOk;
  std::string message;
  double seconds = 0;
};

/// A mismatch is a failure, an unsupported graph is skipped, and the rest are errors.
std::string to_junit(const std::vector<Verdict>& verdicts);

}  // namespace gkfuse
