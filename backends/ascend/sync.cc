// Each slot of a channel goes round between its two pipes:
//
//     producer:  wait for "free"   fill   set "full"
//     consumer:                           wait for "full"   drain   set "free"
//
// All slots are set free before the first task and are awaited after the last, since a flag that stays set would
// release a later kernel too early.
#include "backends/ascend/sync.h"

#include <algorithm>

#include "ir/errors.h"

namespace gkfuse::ascend {
namespace {

bool touches(const Statement& statement, const Nest& nest, Channel channel, Pipe pipe) {
  bool found = false;
  for_each_statement(statement, [&](const Statement& inner) {
    const auto* instruction = inner.as<Instruction>();
    if (instruction == nullptr || pipe_of(*instruction, nest.tiles) != pipe) return;
    for (const TileId id : instruction->tiles()) found = found || channel_of(nest.tiles[id].role) == channel;
  });
  return found;
}

/// The handover stands in the innermost body that holds both sides. False if there is none.
bool add_handovers(Statements& body, const Nest& nest, Channel channel) {
  const ChannelFacts facts = facts_of(channel);
  std::vector<ptrdiff_t> fills;
  std::vector<ptrdiff_t> drains;
  bool is_used = false;
  for (ptrdiff_t i = 0; i < std::ssize(body); ++i) {
    const bool is_filled = touches(body[i], nest, channel, facts.producer);
    const bool is_drained = touches(body[i], nest, channel, facts.consumer);
    if (is_filled && is_drained) {
      is_used = add_handovers(*body[i].body(), nest, channel);
    } else if (is_filled || is_drained) {
      (is_filled ? fills : drains).push_back(i);
    }
  }
  ensure(fills.empty() == drains.empty(), "a tile that one pipe fills, another drains");
  if (fills.empty()) return is_used;
  const auto add_flag = [&](ptrdiff_t place, bool is_wait, Pipe from, Pipe to) {
    Flag& flag = std::get<Flag>(*body.insert(body.begin() + place, Flag{is_wait, from, to, facts.first_id}));
    if (slots_of(nest, channel) > 1) flag.channel = channel;
  };
  if (slots_of(nest, channel) > 1) body.insert(body.begin() + drains.back() + 1, Turn{channel});
  add_flag(drains.back() + 1, /*is_wait=*/false, facts.consumer, facts.producer);
  add_flag(drains.front(), /*is_wait=*/true, facts.producer, facts.consumer);
  add_flag(fills.back() + 1, /*is_wait=*/false, facts.producer, facts.consumer);
  add_flag(fills.front(), /*is_wait=*/true, facts.consumer, facts.producer);
  return true;
}

bool is_vector_barrier(const Statement& statement) {
  return statement.as<Barrier>() != nullptr && statement.as<Barrier>()->pipe == Pipe::kVector;
}

/// Follows the vector pipe through the loops, twice through each, with what has been touched since the last barrier.
class VectorHazards {
 public:
  explicit VectorHazards(const Nest& nest) : nest_(nest) {}

  /// Whether there was a hazard. With `mends`, each gets a barrier.
  bool find(Statements& body, bool mends) {
    bool found = false;
    for (auto statement = body.begin(); statement != body.end(); ++statement) {
      if (is_vector_barrier(*statement)) pending_.clear();
      // The next step has the other slot, and the one after that waits for the store.
      if (statement->as<Turn>() != nullptr && statement->as<Turn>()->channel == Channel::kStored) {
        std::erase_if(pending_, [](const Access& access) { return access.tile->role == Role::kStored; });
      }
      if (Statements* inner = statement->body()) {
        found = find(*inner, mends) || found;
        if (statement->as<Loop>() != nullptr) found = find(*inner, mends) || found;
      }
      const auto* instruction = statement->as<Instruction>();
      if (instruction == nullptr || pipe_of(*instruction, nest_.tiles) != Pipe::kVector) continue;
      const std::vector<Access> accesses = accesses_of(*instruction);
      if (std::ranges::any_of(accesses, [&](const Access& access) { return conflicts(access); })) {
        found = true;
        pending_.clear();
        if (mends) statement = body.insert(statement, Barrier{Pipe::kVector}) + 1;
      }
      pending_.insert(pending_.end(), accesses.begin(), accesses.end());
    }
    return found;
  }

 private:
  struct Access {
    const Tile* tile;
    bool writes;
  };

  std::vector<Access> accesses_of(const Instruction& instruction) const {
    std::vector<Access> accesses;
    for (const TileId id : instruction.tiles())
      accesses.push_back({&nest_.tiles[id], accesses.size() >= instruction.operands.size()});
    return accesses;
  }

  /// Tiles that overlap at all start at one address.
  bool conflicts(const Access& access) const {
    return std::ranges::any_of(pending_, [&](const Access& earlier) {
      return (access.writes || earlier.writes) && access.tile->address == earlier.tile->address;
    });
  }

  const Nest& nest_;
  std::vector<Access> pending_;
};

/// A barrier that was added on a loop's second turn may do the work of one from its first.
void drop_idle_barriers(Routine& routine, Statements& body) {
  for (size_t i = body.size(); i-- > 0;) {
    if (Statements* inner = body[i].body()) drop_idle_barriers(routine, *inner);
    if (!is_vector_barrier(body[i])) continue;
    const auto place = body.erase(body.begin() + static_cast<ptrdiff_t>(i));
    if (VectorHazards(routine.nest).find(routine.body, /*mends=*/false)) body.insert(place, Barrier{Pipe::kVector});
  }
}

/// Two atomic stores may add to the same row, and their order decides the rounding.
void order_atomic_stores(Statements& body) {
  for (auto statement = body.begin(); statement != body.end(); ++statement) {
    if (Statements* inner = statement->body()) order_atomic_stores(*inner);
    const auto* instruction = statement->as<Instruction>();
    if (instruction != nullptr && instruction->is_atomic) statement = body.insert(statement, Barrier{Pipe::kMte3}) + 1;
  }
}

}  // namespace

Routine synchronized(Routine routine) {
  Statements& body = routine.body;
  for (size_t number = 0; number < kChannelCount; ++number) {
    const auto channel = static_cast<Channel>(number);
    if (!add_handovers(body, routine.nest, channel)) continue;
    const ChannelFacts facts = facts_of(channel);
    for (int id = facts.first_id; id < facts.first_id + slots_of(routine.nest, channel); ++id) {
      body.insert(body.begin(), Flag{false, facts.consumer, facts.producer, id});
      body.emplace_back(Flag{true, facts.consumer, facts.producer, id});
    }
  }
  order_atomic_stores(body);
  if (VectorHazards(routine.nest).find(body, /*mends=*/true)) drop_idle_barriers(routine, body);
  return routine;
}

}  // namespace gkfuse::ascend
