// What one core runs: loops, instructions on tiles at fixed addresses, and the flags between its pipes.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "schedule/ascend/sizing.h"

namespace gkfuse::ascend {

/// An integer that depends on the counters of the loops around it.
struct Formula {
  enum class Kind : uint8_t { kNumber, kCounter, kExtent, kTile, kAdd, kSub, kMul, kDiv, kMod, kMin, kMax };

  Kind kind = Kind::kNumber;
  /// The number, the depth of the counter's loop, or the axis.
  int64_t number = 0;
  std::vector<Formula> operands = {};

  int64_t value(const Ints& counters, const Sizing& sizing) const;
};

/// Tiles that one pipe fills and another drains. If there are two slots, they take turns.
enum class Channel : uint8_t { kLoaded, kEvaluated, kStored, kStaged, kBias, kFactors, kProduct };
constexpr size_t kChannelCount = 7;

struct ChannelFacts {
  std::string_view name;
  Pipe producer;
  Pipe consumer;
  /// Of its flags.
  int first_id = 0;
};

ChannelFacts facts_of(Channel channel);
inline int slots_of(const Nest& nest, Channel channel) { return channel == Channel::kProduct ? nest.product_slots : 2; }
std::optional<Channel> channel_of(Role role);

struct Statement;
using Statements = std::vector<Statement>;

/// The outermost one runs over the tasks, of which each core takes its share.
struct Loop {
  Formula count;
  Statements body;
};

/// Says, by axis, which part of the tensors the tiles of its instructions hold.
struct Window {
  std::vector<Formula> starts;
  std::vector<Formula> counts;
  Statements body;
};

/// `from` sets it once all its earlier work is done, and `to` waits for that.
struct Flag {
  bool is_wait;
  Pipe from;
  Pipe to;
  /// With a channel, its present slot is added.
  int id = 0;
  std::optional<Channel> channel = {};
};

/// Even within one pipe, an instruction may start before the last has ended.
struct Barrier {
  Pipe pipe;
};

/// Moves a channel on to its other slot.
struct Turn {
  Channel channel;
};

struct Statement : std::variant<Instruction, Loop, Window, Flag, Barrier, Turn> {
  using variant::variant;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(this);
  }
  /// Null unless it is a loop or a window.
  Statements* body();
  const Statements* body() const { return const_cast<Statement*>(this)->body(); }
};

/// The code of one nest.
struct Routine {
  /// Its tiles and buffers are those that the instructions name.
  Nest nest;
  Statements body;
};

/// Calls `visit` for each statement in `statement`, itself included.
template <typename Visit>
void for_each_statement(const Statement& statement, const Visit& visit) {
  visit(statement);
  if (const Statements* body = statement.body()) {
    for (const Statement& inner : *body) for_each_statement(inner, visit);
  }
}

}  // namespace gkfuse::ascend
