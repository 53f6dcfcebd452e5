// Seeded random graphs with their inputs.
#pragma once

#include <vector>

#include "formats/saved/saved_graph.h"

namespace gkfuse {

/// Which types and operators a graph may have.
enum class Repertoire : uint8_t { kEverything, kNpu };

/// About a dozen operators. With an odd seed, the inputs are strewn with NaN, infinities, signed zeros, subnormals and
/// the extremes of the integers.
Case random_case(uint64_t seed, Repertoire repertoire = Repertoire::kEverything);

/// One of `shards` shares of the seeds to try: those below `usual`, or those that GKFUSE_TEST_SEEDS names as END or as
/// FIRST-END.
std::vector<uint64_t> test_seeds(uint64_t usual, int shard, int shards);

}  // namespace gkfuse
