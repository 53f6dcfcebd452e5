// Each pattern of loop space has one scheduler, in a file of its own.
#pragma once

#include <optional>
#include <variant>

#include "schedule/cpu/schedule.h"

namespace gkfuse {

struct LoopNest;

/// What a loop nest must know of the kernel whose stage it is.
struct StageSetting {
  /// The axis of the block of rows that goes through all the stages, if a block has several.
  std::optional<size_t> row_axis;
  int64_t block_rows = 1;
  bool keeps_operands = false;
};

struct Problem {
  const LoopSpace& space;
  const Machine& machine;
  /// All reductions must be over the same axes, and none may be left partial.
  bool must_finish = false;
  std::optional<StageSetting> stage = {};
};

struct Scheduler {
  /// Whether the loop space has its pattern. The first scheduler in the list that says so is the only one to try.
  bool (*accepts)(const Problem& problem);
  std::variant<Schedule, Reason> (*choose)(const Problem& problem);
  /// The core cycles that the loops take if all their data is in the cache.
  double (*cycles)(const LoopNest& nest);
};

extern const Scheduler kScatterScheduler;
extern const Scheduler kScanScheduler;
extern const Scheduler kConvolutionScheduler;
extern const Scheduler kDotProductScheduler;
extern const Scheduler kMatmulScheduler;
extern const Scheduler kNormalizeScheduler;
extern const Scheduler kReduceScheduler;
extern const Scheduler kPointwiseScheduler;

std::variant<Schedule, Reason> choose_schedule(const Problem& problem);

}  // namespace gkfuse
