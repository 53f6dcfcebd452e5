// Refusals to fuse, as values that end up on the cut edges.
#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "ir/errors.h"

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
  kScanStandsAlone,
  kNoCommonRows,
  kOverwrite,
  kNoGain,
  kBeyondTarget,
  kDifferentDevices,
  kDifferentStages,
  kDifferentPlaces,
  kDifferentShards,
  kRecomputedLater,
};

std::string_view to_string(Reason reason);

template <typename Result>
Result or_refuse(std::variant<Result, Reason> outcome) {
  if (const Reason* reason = std::get_if<Reason>(&outcome))
    throw Unsupported("it is not one kernel: {}", to_string(*reason));
  return std::get<Result>(std::move(outcome));
}

}  // namespace gkfuse
