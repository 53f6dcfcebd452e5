#include "backends/ascend/tile_ir.h"

#include <algorithm>

namespace gkfuse::ascend {

int64_t Formula::value(const Ints& counters, const Sizing& sizing) const {
  if (kind == Kind::kNumber) return number;
  if (operands.empty())
    return (kind == Kind::kCounter ? counters : kind == Kind::kExtent ? sizing.extents : sizing.tile)[number];
  const int64_t a = operands[0].value(counters, sizing);
  const int64_t b = operands[1].value(counters, sizing);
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
  // PTO's templates use the first flags between the scalar and the vector unit themselves.
  return std::array<ChannelFacts, kChannelCount>{{{"loaded", Pipe::kMte2, Pipe::kVector},
                                                  {"evaluated", Pipe::kScalar, Pipe::kVector, 2},
                                                  {"stored", Pipe::kVector, Pipe::kMte3},
                                                  {"staged", Pipe::kMte2, Pipe::kMte1},
                                                  {"bias", Pipe::kMte2, Pipe::kMte1, 2},
                                                  {"factors", Pipe::kMte1, Pipe::kCube},
                                                  {"product", Pipe::kCube, Pipe::kFix}}}[static_cast<size_t>(channel)];
}

std::optional<Channel> channel_of(Role role) {
  // clang-format off
  switch (role) {
    case Role::kLocal: case Role::kRunning: break;
    case Role::kLoaded: return Channel::kLoaded;
    case Role::kEvaluated: return Channel::kEvaluated;
    case Role::kStored: return Channel::kStored;
    case Role::kStaged: return Channel::kStaged;
    case Role::kBias: return Channel::kBias;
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
