// The results of `replay` as JUnit XML.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/commands.h"

namespace gkfuse {

struct Verdict {
  std::string name;
  Status status = Status::kOk;
  std::string message;
  double seconds = 0;
  /// Nothing differs, but too little could be checked to call it a pass. The status is kUnsupported.
  bool is_undecided = false;
};

/// A mismatch is a failure, an unsupported or undecided graph is skipped, and the rest are errors.
std::string to_junit(const std::vector<Verdict>& verdicts);

}  // namespace gkfuse
