#pragma once

#include <cstdint>
#include <string_view>

namespace gkfuse {

/// Why some operators are not one kernel.
enum class Reason : uint8_t {
  kNotFusible,
  kFreeView,
  kCycle,
  kTooFarApart,
  kTooLarge,
  kDifferentLoops,
  kReductionReadElsewhere,
  kDifferentReductions,
  kTooFewRows,
  kMatmulStandsAlone,
  kScatterStandsAlone,
  kOverwrite,
  kNoGain,
};

std::string_view to_string(Reason reason);

}  // namespace gkfuse
