#include "backends/ascend/tile_ir.h"

#include <algorithm>

namespace gkfuse::ascend {

int64_t Formula::value(const Ints& counters) const {
  if (operands.empty()) return kind == Kind::kCounter ? counters[number] : number;
  const int64_t a = operands[0].value(counters);
  const int64_t b = operands[1].value(counters);
  // clang-format off
  switch (kind) {
    case Kind::kAdd: return a + b;
    case Kind::kSub: return a - b;
    case Kind::kMul: return a * b;
    case Kind::kDiv: return a / b;
    case Kind::kMod: return a % b;
    case Kind::kMin: return std::min(a, b);
    default: return std::max(a, b);
  }
  // clang-format on
}

ChannelFacts facts_of(Channel channel) {
  return std::array<ChannelFacts, kChannelCount>{
      {{"loaded", Pipe::kMte2, Pipe::kVector, 2},
       {"stored", Pipe::kVector, Pipe::kMte3, 2},
       {"staged", Pipe::kMte2, Pipe::kMte1, 2},
       {"factors", Pipe::kMte1, Pipe::kCube, 2},
       {"product", Pipe::kCube, Pipe::kFix, 1}}}[static_cast<size_t>(channel)];
}

std::optional<Channel> channel_of(Role role) {
  // clang-format off
  switch (role) {
    case Role::kLocal: case Role::kRunning: break;
    case Role::kLoaded: return Channel::kLoaded;
    case Role::kStored: return Channel::kStored;
    case Role::kStaged: return Channel::kStaged;
    case Role::kLeft: case Role::kRight: return Channel::kFactors;
    case Role::kProduct: return Channel::kProduct;
  }
  // clang-format on
  return std::nullopt;
}

Statements* Statement::body() {
  if (auto* loop = std::get_if<Loop>(this)) return &loop->body;
  auto* window = std::get_if<Window>(this);
  return window != nullptr ? &window->body : nullptr;
}

}  // namespace gkfuse::ascend
