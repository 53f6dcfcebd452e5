#include "fusion/kernel/reason.h"

#include <stdexcept>

namespace gkfuse {

std::string_view to_string(Reason reason) {
  // clang-format off
  switch (reason) {
    case Reason::kNotFusible: return "one side is an operator that no kernel can hold";
    case Reason::kFreeView: return "the reshape is a view, which costs nothing";
    case Reason::kCycle: return "another kernel must run between the two";
    case Reason::kTooFarApart: return "too many kernels lie between the two";
    case Reason::kTooLarge: return "the kernel would be too large";
    case Reason::kDifferentLoops: return "the two have no loop nest in common";
    case Reason::kReductionReadElsewhere: return "a reduction's result is read outside its own row";
    case Reason::kDifferentReductions: return "the reductions run over different axes";
    case Reason::kTooFewRows: return "waiting for a long reduction would leave threads idle";
    case Reason::kMatmulStandsAlone: return "a matmul takes only elementwise work, and whole rows to normalise";
    case Reason::kScatterStandsAlone: return "a scatter must finish before its result is read";
    case Reason::kScanStandsAlone: return "a scan takes only elementwise work on its own elements";
    case Reason::kNoCommonRows: return "the stages cannot go through the same rows together";
    case Reason::kOverwrite: return "an update in place would overwrite what is still to be read";
    case Reason::kNoGain: return "recomputing would cost more than the traffic saved";
    case Reason::kBeyondTarget: return "the target has no instructions for the two as one";
    case Reason::kDifferentDevices: return "the two run on different devices";
    case Reason::kDifferentStages: return "the two are in different pipeline stages";
    case Reason::kDifferentPlaces: return "the two are placed on different workers";
    case Reason::kDifferentShards: return "the two have different shard strategies";
    case Reason::kRecomputedLater: return "the reader is marked to be recomputed where it is needed";
  }
  // clang-format on
  throw std::logic_error("unknown reason");
}

}  // namespace gkfuse
