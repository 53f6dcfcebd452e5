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

/// By value: how many of its bytes the kernel touches. That is less than all where it takes only slices or rows.
std::vector<double> touched_bytes(const Graph& body, const Bindings& sizes) {
  const auto bytes_of = [&](ValueId value) { return count_under(body.type(value).bytes(), sizes); };
  std::vector<double> touched(body.value_count());
  for (const Port& output : body.outputs()) touched[output.value] = bytes_of(output.value);
  for (auto node = body.nodes().rbegin(); node != body.nodes().rend(); ++node) {
    const bool picks =
        node->is(Op::kSlice) || node->is(Op::kGather) || node->is(Op::kReshape) || node->is(Op::kTranspose);
    if (node->is(Op::kAssignRows)) touched[node->result()] = bytes_of(node->operands.back());
    for (size_t i = node->is(Op::kAssignRows) ? 1 : 0; i < node->operands.size(); ++i) {
      const ValueId operand = node->operands[i];
      const double more = picks && i == 0 ? touched[node->result()] : bytes_of(operand);
      touched[operand] = std::min(touched[operand] + more, bytes_of(operand));
    }
  }
  return touched;
}

/// Its bytes and its operations.
std::pair<double, double> work_of(const Graph& body, const Bindings& sizes) {
  const std::vector<double> touched = touched_bytes(body, sizes);
  double bytes = 0;
  for (const std::vector<Port>* ports : {&body.inputs(), &body.outputs()}) {
    for (const Port& port : *ports) bytes += touched[port.value];
  }
  double operations = 0;
  for (const Node& node : body.nodes()) {
    if (!node.is(Op::kContract)) continue;
    const Extent depth = body.type(node.operands[0]).shape.back();
    operations += 2 * count_under(body.type(node.result()).stored_count(), sizes) * count_under(depth, sizes);
  }
  return {bytes, operations};
}

double steady_seconds(const KernelTime& time) { return time.median_seconds * static_cast<double>(time.runs); }

KernelTime against(const Peaks& peaks, KernelTime time) {
  const double memory = time.bytes / peaks.bytes_per_second;
  const double arithmetic = time.operations / peaks.operations_per_second;
  time.limit = arithmetic > memory ? "FMA" : "memory";
  time.share_of_peak = time.median_seconds > 0 ? std::max(memory, arithmetic) / steady_seconds(time) : 0;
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
    if (entry.sizes != program.bindings())
      entry.work = work_of(node.kernel->body, entry.sizes.emplace(program.bindings()));
    entry.time.bytes += entry.work.first;
    entry.time.operations += entry.work.second;
    if (events_.size() < kMostEvents) events_.push_back({&entry, gettid(), start, length});
  };
}

std::vector<KernelTime> Profile::kernels() const {
  const std::scoped_lock lock(mutex_);
  std::map<const Entry*, std::vector<double>> lengths;
  for (const Event& event : events_)
    lengths[event.entry].push_back(std::chrono::duration<double>(event.length).count());
  std::vector<KernelTime> all;
  for (const auto& [kernel, entry] : entries_) {
    if (!peaks_.contains(entry.threads)) peaks_[entry.threads] = measure_peaks(entry.threads);
    KernelTime time = entry.time;
    std::vector<double>& known = lengths[&entry];
    std::ranges::sort(known);
    time.median_seconds = known.empty() ? time.seconds / static_cast<double>(time.runs) : known[(known.size() - 1) / 2];
    all.push_back(against(peaks_[entry.threads], time));
  }
  std::ranges::sort(all, std::greater(), steady_seconds);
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
  const auto add = [](double sum, const KernelTime& time) { return sum + steady_seconds(time); };
  const double total = std::accumulate(kernels.begin(), kernels.end(), 0.0, add);
  const auto end = kernels.begin() + static_cast<int64_t>(std::min(kernels.size(), kRowsInTable));
  std::string text = "share  ms a run   runs  of the peak   kernel\n";
  for (auto time = kernels.begin(); time != end; ++time) {
    const std::string site = to_string(time->site);
    text += fmt::format("{:4.1f}% {:9.3f} {:6} {:4.0f}% {:<6}   {}{}{}\n", 100 * steady_seconds(*time) / total,
                        1e3 * time->median_seconds, time->runs, 100 * time->share_of_peak, time->limit,
                        unscoped_name(*time->kernel), site.empty() ? "" : " in ", site);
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
      json.field("median_seconds", time.median_seconds);
      json.field("bytes", time.bytes);
      json.field("operations", time.operations);
      json.field("limit", time.limit);
      json.field("share_of_peak", time.share_of_peak);
    });
  });
  return json.text();
}

}  // namespace gkfuse
