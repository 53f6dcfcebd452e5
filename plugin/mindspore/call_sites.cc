// MindSpore's own scopes cannot serve. A function under @jit has none, and whatever Python function several cells call,
// even `+`, has the scope of its first caller. Two things are reliable: the names of weights, and each node's stack of
// calls. So a node finds the nearest reader of a weight, and keeps as much of that name as their stacks have in common:
//
//   MatMul   Net > Block > Attention > Dense    reads encoder.3.attention.key.weight
//   Softmax  Net > Block > Attention            so it is in encoder.3.attention
#include "call_sites.h"

#include <algorithm>
#include <optional>
#include <set>
#include <sstream>
#include <unordered_map>
#include <utility>

#include "gradient_origins.h"
#include "ir/scope.h"
#include "python_stack.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;

AnfNodePtr without_load(const AnfNodePtr& node) {
  return op_of(node) == "Load" ? node->cast<CNodePtr>()->input(1) : node;
}

/// The parts of the name of the cell whose weight the node reads.
std::vector<std::string> owner_of_weight(const CNodePtr& node) {
  for (const AnfNodePtr& input : inputs_of(node)) {
    const auto weight = without_load(input)->cast<ParameterPtr>();
    if (weight == nullptr || !is_reference(weight) || weight->name().find('.') == std::string::npos) continue;
    std::vector<std::string> parts;
    std::istringstream name(weight->name());
    for (std::string part; std::getline(name, part, '.');) parts.push_back(part);
    parts.pop_back();
    return parts;
  }
  return {};
}

bool is_bookkeeping(const CNodePtr& node) { return op_of(node) == "Load" || is_monad(node); }
bool is_gradient(const CNodePtr& node) { return node->scope()->name().rfind("Gradients", 0) == 0; }

/// A call of a cell's `construct`. The rounds of a loop have equal frames.
struct Frame {
  /// Hashes of that function, and of the calls that lead to it from the frame before.
  size_t function;
  size_t calls;
  bool is_sequential;

  bool operator==(const Frame& other) const { return function == other.function && calls == other.calls; }
};

/// A node of the forward pass.
struct Call {
  CNodePtr node;
  /// The outermost first.
  std::vector<Frame> frames;
  /// A hash of the calls after the last frame.
  size_t last_calls;
  std::vector<std::string> owner;
  /// The place of the first call with the same stack: the order of the source, in which a loop runs once.
  size_t source_order = 0;
  /// The places of the best readers of a weight, among what it depends on and among what depends on it.
  std::optional<size_t> earlier = {};
  std::optional<size_t> later = {};
};

class ForwardPass {
 public:
  void add(const CNodePtr& node, const Stack& stack) {
    std::vector<Frame> frames;
    size_t calls = 0;
    for (const LocationPtr& location : stack) {
      const size_t hash =
          hash_combine({std::hash<std::string>()(location->file_name()), static_cast<size_t>(location->line()),
                        static_cast<size_t>(location->column())});
      const auto [is_construct, is_new] = constructs_.try_emplace(hash);
      if (is_new) is_construct->second = defines_construct(location);
      if (is_construct->second) {
        frames.push_back({hash, std::exchange(calls, 0), is_in_container(location)});
      } else {
        calls = hash_combine(calls, hash);
      }
    }
    places_[node] = calls_.size();
    calls_.push_back({node, frames, calls, owner_of_weight(node)});
  }

  void name_scopes(std::map<AnfNodePtr, CallSite>& sites) {
    drop_wrappers();
    find_source_order();
    for (size_t place = 0; place < calls_.size(); ++place) {
      Call& call = calls_[place];
      if (!call.owner.empty()) call.earlier = call.later = place;
      for (const size_t operand : operands_of(call)) offer(place, call.earlier, calls_[operand].earlier);
    }
    for (size_t place = calls_.size(); place-- > 0;) {
      Call& call = calls_[place];
      for (const size_t operand : operands_of(call)) offer(operand, calls_[operand].later, call.later);
      const bool follows = !call.later || (call.earlier && shared(place, *call.earlier) >= shared(place, *call.later));
      const std::optional<size_t> reader = follows ? call.earlier : call.later;
      if (reader) sites[call.node].scope = scope_in(calls_[*reader], shared(place, *reader));
    }
  }

 private:
  /// Starts each stack at the cell from which weights are named. A wrapper such as TrainOneStepCell calls that from two
  /// lines, and MindSpore keeps some nodes of each call.
  void drop_wrappers() {
    std::set<size_t> roots;
    for (const Call& call : calls_) {
      if (call.owner.empty() || call.frames.empty()) continue;
      size_t depth = call.frames.size();
      while (depth > 1 && !scope_in(call, depth).empty()) --depth;
      roots.insert(call.frames[depth - 1].function);
    }
    for (Call& call : calls_) {
      const auto is_root = [&](const Frame& frame) { return roots.count(frame.function) != 0; };
      call.frames.erase(call.frames.begin(), std::find_if(call.frames.begin(), call.frames.end(), is_root));
      if (!call.frames.empty()) call.frames[0].calls = 0;
    }
  }

  void find_source_order() {
    std::unordered_map<size_t, size_t> first_places;
    for (size_t place = 0; place < calls_.size(); ++place) {
      size_t stack = calls_[place].last_calls;
      for (const Frame& frame : calls_[place].frames) stack = hash_combine({stack, frame.function, frame.calls});
      calls_[place].source_order = first_places.try_emplace(stack, place).first->second;
    }
  }

  std::vector<size_t> operands_of(const Call& call) const {
    std::vector<size_t> operands;
    for (const AnfNodePtr& input : call.node->inputs()) {
      if (const auto found = places_.find(without_load(input)); found != places_.end())
        operands.push_back(found->second);
    }
    return operands;
  }

  /// How many frames two calls have in common. None count if they run in the other order than the source has them,
  /// since they are then in different rounds of a loop.
  size_t shared(size_t one, size_t other) const {
    const Call& first = calls_[std::min(one, other)];
    const Call& second = calls_[std::max(one, other)];
    if (one != other && first.source_order >= second.source_order) return 0;
    return std::mismatch(first.frames.begin(), first.frames.end(), second.frames.begin(), second.frames.end()).first -
           first.frames.begin();
  }

  /// The reader that shares more frames is better, and then the nearer one.
  void offer(size_t place, std::optional<size_t>& best, std::optional<size_t> reader) const {
    const auto merit = [&](size_t other) {
      return std::pair(shared(place, other), -std::abs(static_cast<int64_t>(other - place)));
    };
    if (reader && (!best || merit(*reader) > merit(*best))) best = reader;
  }

  /// The name of the cell that has the first `depth` frames of a reader.
  static std::string scope_in(const Call& reader, size_t depth) {
    std::vector<std::string> parts = reader.owner;
    for (size_t frame = reader.frames.size(); frame-- > depth && !parts.empty();) {
      // A CellList has a name, but no frame.
      const bool is_numbered = parts.back().find_first_not_of("0123456789") == std::string::npos;
      const bool is_in_list = is_numbered && !(frame > 0 && reader.frames[frame - 1].is_sequential);
      parts.resize(frame == 0 ? 0 : parts.size() - std::min<size_t>(parts.size(), is_in_list ? 2 : 1));
    }
    std::string scope;
    for (const std::string& part : parts) scope += (scope.empty() ? "" : ".") + part;
    return scope;
  }

  std::vector<Call> calls_;
  std::unordered_map<AnfNodePtr, size_t> places_;
  /// By the hash of a location, since each answer costs a read of its file.
  std::unordered_map<size_t, bool> constructs_;
};

}  // namespace

std::map<AnfNodePtr, CallSite> call_sites_of(const AnfNodePtrList& nodes) {
  std::map<AnfNodePtr, CallSite> sites;
  ForwardPass forward;
  GradientOrigins origins;
  std::vector<CNodePtr> gradients;
  for (const AnfNodePtr& any : nodes) {
    const auto node = any->cast<CNodePtr>();
    if (is_bookkeeping(node)) continue;
    const Stack stack = stack_of(node);
    sites[node].line = line_in(stack);
    if (is_gradient(node)) {
      gradients.push_back(node);
    } else if (is_in_optimizer(stack)) {
      sites[node].scope = "optimizer";
    } else {
      forward.add(node, stack);
      origins.add_forward(node);
    }
  }
  forward.name_scopes(sites);
  for (const CNodePtr& gradient : gradients) {
    const CNodePtr origin = origins.add_gradient(gradient);
    const CallSite site = origin != nullptr ? sites[origin] : CallSite{"", sites[gradient].line};
    sites[gradient] = {site.scope.empty() ? "gradients" : "gradients." + site.scope, site.line};
  }
  return sites;
}

}  // namespace gkfuse::adapter
