#include "plugin/profile.h"

#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "formats/json_writer.h"
#include "ir/printer.h"

namespace gkfuse {
namespace {

constexpr size_t kMostEvents = 1'000'000;
constexpr size_t kRowsInTable = 20;

double count_under(const Extent& extent, const Bindings& sizes) {
  return static_cast<double>(extent.substitute(sizes).estimate());
}

void add_work(KernelTime& time, const Bindings& sizes) {
  const Graph& body = time.kernel->body;
  std::vector<bool> is_table(body.value_count());
  for (const Node& node : body.nodes()) {
    if (node.is(Op::kGather) || node.is(Op::kAssignRows)) is_table[node.operands[0]] = true;
    if (node.is(Op::kAssignRows)) is_table[node.result()] = true;
    if (node.is(Op::kContract)) {
      const Extent depth = body.type(node.operands[0]).shape.back();
      time.operations += 2 * count_under(body.type(node.result()).stored_count(), sizes) * count_under(depth, sizes);
    }
  }
  for (const std::vector<Port>* ports : {&body.inputs(), &body.outputs()}) {
    for (const Port& port : *ports) {
      if (!is_table[port.value]) time.bytes += count_under(body.type(port.value).bytes(), sizes);
    }
  }
}

KernelTime against(const Peaks& peaks, KernelTime time) {
  const double memory = time.bytes / peaks.bytes_per_second;
  const double arithmetic = time.operations / peaks.operations_per_second;
  time.limit = arithmetic > memory ? "FMA" : "memory";
  time.share_of_peak = time.seconds > 0 ? std::max(memory, arithmetic) / time.seconds : 0;
  return time;
}

}  // namespace

Watcher Profile::watcher(int threads) {
  return [this, threads](const SizedProgram& program, const CpuProgram::Launch& launch,
                         std::span<void* const> /*ports*/, const std::function<void()>& run) {
    const Clock::time_point start = Clock::now();
    run();
    const Clock::duration length = Clock::now() - start;
    const std::scoped_lock lock(mutex_);
    const Node& node = *launch.node;
    Entry& entry = entries_[node.kernel.get()];
    if (entry.time.runs++ == 0) std::tie(entry.time.kernel, entry.time.site) = std::tie(node.kernel, node.source.site);
    entry.threads = threads;
    entry.time.seconds += std::chrono::duration<double>(length).count();
    add_work(entry.time, program.bindings());
    if (events_.size() < kMostEvents) events_.push_back({&entry, gettid(), start, length});
  };
}

std::vector<KernelTime> Profile::kernels() const {
  const std::scoped_lock lock(mutex_);
  std::vector<KernelTime> all;
  for (const auto& [kernel, entry] : entries_) {
    if (!peaks_.contains(entry.threads)) peaks_[entry.threads] = measure_peaks(entry.threads);
    all.push_back(against(peaks_[entry.threads], entry.time));
  }
  std::ranges::sort(all, std::greater(), &KernelTime::seconds);
  return all;
}

std::string Profile::trace() const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  const std::scoped_lock lock(mutex_);
  JsonWriter json;
  json.object([&] {
    json.list_field("traceEvents", events_, [&](const Event& event) {
      const KernelTime& time = event.entry->time;
      json.object([&] {
        json.field("name", time.kernel->name);
        json.field("cat", time.kernel->pattern);
        json.field("ph", "X");
        json.field("pid", int64_t{getpid()});
        json.field("tid", event.caller);
        json.field("ts", Microseconds(event.start - events_[0].start).count());
        json.field("dur", Microseconds(event.length).count());
        json.object_field("args", [&] { json.field("called in", to_string(time.site)); });
      });
    });
  });
  return json.text();
}

std::string to_table(const std::vector<KernelTime>& kernels) {
  if (kernels.empty()) return "no kernel has run with the option profile\n";
  const auto add = [](double sum, const KernelTime& time) { return sum + time.seconds; };
  const double total = std::accumulate(kernels.begin(), kernels.end(), 0.0, add);
  const auto end = kernels.begin() + static_cast<int64_t>(std::min(kernels.size(), kRowsInTable));
  std::string text = "share  ms a run   runs  of the peak   kernel\n";
  for (auto time = kernels.begin(); time != end; ++time) {
    const std::string site = to_string(time->site);
    text += fmt::format("{:4.1f}% {:9.3f} {:6} {:4.0f}% {:<6}   {}{}{}\n", 100 * time->seconds / total,
                        1e3 * time->seconds / static_cast<double>(time->runs), time->runs, 100 * time->share_of_peak,
                        time->limit, unscoped_name(*time->kernel), site.empty() ? "" : " in ", site);
  }
  if (end == kernels.end()) return text;
  return text + fmt::format("{:4.1f}% in {}\n", 100 * std::accumulate(end, kernels.end(), 0.0, add) / total,
                            count_of(kernels.end() - end, "other kernel"));
}

std::string to_json(const std::vector<KernelTime>& kernels) {
  JsonWriter json;
  json.list(kernels, [&](const KernelTime& time) {
    json.object([&] {
      json.field("name", time.kernel->name);
      json.field("pattern", time.kernel->pattern);
      json.field("scope", time.site.scope);
      json.field("line", time.site.line);
      json.field("runs", time.runs);
      json.field("seconds", time.seconds);
      json.field("bytes", time.bytes);
      json.field("operations", time.operations);
      json.field("limit", time.limit);
      json.field("share_of_peak", time.share_of_peak);
    });
  });
  return json.text();
}

}  // namespace gkfuse
