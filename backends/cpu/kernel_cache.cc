#include "backends/cpu/kernel_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <unordered_set>

namespace gkfuse {
namespace {

/// All of a body that shapes its code.
std::string key_of(const Graph& body) {
  std::string key;
  const auto out = std::back_inserter(key);
  for (const Port& input : body.inputs()) fmt::format_to(out, "{}:{} ", input.value, to_string(body.type(input.value)));
  for (const Node& node : body.nodes()) {
    fmt::format_to(out, "\n{}({}) {}", node.op->name, fmt::join(node.operands, ","),
                   to_string(body.type(node.result())));
    for (const Attribute& attribute : node.attrs) key += ' ' + to_string(attribute.value);
    if (const std::optional<Scalar> scalar = body.scalar(node.result())) fmt::format_to(out, " {:x}", scalar->bits);
  }
  for (const Port& output : body.outputs()) fmt::format_to(out, "\n{}", output.value);
  return key;
}

}  // namespace

CpuKernel::CpuKernel(CpuObject object)
    : code(object.bytes), stages(std::move(object.stages)), buffers(std::move(object.buffers)) {
  for (const CpuObject::Stage& stage : stages) {
    entries.push_back(reinterpret_cast<StageEntry>(code.function(stage.symbol)));
  }
}

KernelCache::Entry KernelCache::find(const Graph& body) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[key_of(body)];
  if (!entry.valid()) {
    entry = std::async(std::launch::deferred,
                       [body] { return std::make_shared<const CpuKernel>(generate_cpu_object(body)); });
  }
  return entry;
}

std::shared_ptr<const CpuKernel> KernelCache::get(const Graph& body) { return find(body).get(); }

void KernelCache::prepare(std::span<const Graph* const> graphs, int threads) {
  std::unordered_set<std::string> distinct;
  std::vector<const Graph*> bodies;
  for (const Graph* graph : graphs) {
    for (const Node& node : graph->nodes()) {
      if (node.kernel && distinct.insert(key_of(node.kernel->body)).second) bodies.push_back(&node.kernel->body);
    }
  }
  // The largest first, so that no thread is left alone with one at the end.
  std::ranges::stable_sort(bodies, std::greater(), [](const Graph* body) { return body->nodes().size(); });
  std::atomic<size_t> next = 0;
  const auto compile = [&] {
    for (size_t i = 0; (i = next++) < bodies.size();) find(*bodies[i]).wait();
  };
  std::vector<std::jthread> helpers;
  while (std::ssize(helpers) + 1 < std::min<int64_t>(threads, std::ssize(bodies))) helpers.emplace_back(compile);
  compile();
}

}  // namespace gkfuse
