#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <algorithm>
#include <array>
#include <set>

#include "tools/cli/check.h"
#include "tools/cli/failure.h"
#include "tools/cli/input_files.h"
#include "tools/cli/junit.h"

namespace gkfuse {
namespace {

namespace fs = std::filesystem;

struct Entry {
  Path file;
  /// Its name in the folders of --record and --dump-passes.
  Path relative;
};

std::vector<Entry> find_graphs(const std::vector<Path>& paths) {
  std::vector<Entry> entries;
  for (const Path& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      entries.push_back({path, path.filename()});
      continue;
    }
    std::set<Path> files;
    for (fs::recursive_directory_iterator item(path, error), end; !error && item != end; item.increment(error)) {
      std::error_code unreadable;
      if (item->path().filename().string().starts_with('.')) {
        item.disable_recursion_pending();
      } else if (item->is_regular_file(unreadable) && looks_like_graph(item->path())) {
        files.insert(item->path());
      }
    }
    if (error) throw BadInput("{}: {}", path.string(), error.message());
    if (files.empty()) throw BadInput("{}: the folder holds no graph", path.string());
    for (const Path& file : files) entries.push_back({file, file.lexically_relative(path)});
  }
  std::set<Path> taken;
  for (Entry& entry : entries) {
    const std::string stem = Path(entry.relative).replace_extension().string();
    entry.relative = stem;
    for (int copy = 2; !taken.insert(entry.relative).second; ++copy) entry.relative = fmt::format("{}-{}", stem, copy);
  }
  return entries;
}

double percent_unchecked(const Comparison& comparison) {
  return 100 * static_cast<double>(comparison.unchecked) /
         static_cast<double>(std::max<int64_t>(comparison.elements, 1));
}

std::string describe(const Check& done) {
  const Comparison& last = done.last();
  if (!last.ok()) return fmt::format("{} of {} elements differ; {}", last.mismatches, last.elements, last.problem);
  if (done.whole.unchecked == 0) return "";
  std::string text = fmt::format("{:.3g}% of the elements could not be checked", percent_unchecked(done.whole));
  if (done.by_kernel) text += fmt::format(" from end to end, and {:.3g}% kernel by kernel", percent_unchecked(last));
  return text + (done.leaves_recording_open ? "; the results are not the recorded ones" : "");
}

class Replayer {
 public:
  Replayer(const ReplayOptions& options, const CommonOptions& common)
      : options_(options), common_(common), pool_(common.threads) {}

  Verdict replay(const Entry& entry) {
    const spdlog::stopwatch watch;
    Verdict verdict{entry.file.string()};
    try {
      verdict.status = with_reproducer(entry.file, [&] { return judge(entry, verdict); });
    } catch (const std::exception& error) {
      verdict.status = status_of(error);
      verdict.message = std::string(error.what()).substr(verdict.name.size() + 2);  // It starts with "<file>: ".
    }
    verdict.seconds = watch.elapsed().count();
    return verdict;
  }

  const Comparison& total() const { return total_; }

 private:
  Status judge(const Entry& entry, Verdict& verdict) {
    Workload workload = load_workload(entry.file, common_, options_.inputs, options_.seed);
    CommonOptions common = common_;
    share_fast_math(workload, common);
    if (!common.dump_passes.empty()) common.dump_passes /= entry.relative;
    const Check done = check(workload, common, pool_, options_.seed);
    const Comparison& last = done.last();
    total_ += last;
    if (!options_.record.empty()) {
      for (const auto& [name, bounded] : done.reference) workload.expected.emplace(name, bounded.value);
      save_case((options_.record / entry.relative).string() + ".gkf", workload, common.files.get());
    }
    verdict.message = describe(done);
    if (!last.ok()) return Status::kMismatch;
    verdict.is_undecided = done.leaves_recording_open || (last.elements > 0 && last.unchecked == last.elements);
    return verdict.is_undecided ? Status::kUnsupported : Status::kOk;
  }

  const ReplayOptions& options_;
  const CommonOptions& common_;
  ThreadPool pool_;
  Comparison total_;
};

}  // namespace

Status replay_command(const ReplayOptions& options, const CommonOptions& common) {
  constexpr std::array kLabels = {"passed", "FAILED", "BAD INPUT", "unsupported", "FAULT"};
  const std::vector<Entry> entries = find_graphs(options.paths);
  for (const Entry& entry : entries) protect_graph(entry.file, common);
  if (!options.inputs.empty()) {
    const InputFiles given(options.inputs);
    for (const std::string& name : given.names()) common.files->add_input(given.file_of(name));
  }
  if (!options.junit.empty()) common.files->add_output(options.junit);  // Now, because a refusal should not come last.
  if (common.backend()->is_simulated()) spdlog::info(kSimulatedNotice);
  Replayer replayer(options, common);
  std::vector<Verdict> verdicts;
  for (const Entry& entry : entries) {
    fmt::print("[{}/{}] {}: ", verdicts.size() + 1, entries.size(), entry.file.string());
    std::fflush(stdout);
    const Verdict& verdict = verdicts.emplace_back(replayer.replay(entry));
    const bool is_error = verdict.status > Status::kMismatch && !verdict.is_undecided;
    const std::string detail = is_error || verdict.message.empty() ? "" : ": " + verdict.message;
    fmt::print("{}{}\n", verdict.is_undecided ? "undecided" : kLabels[static_cast<size_t>(verdict.status)], detail);
    std::fflush(stdout);
    if (is_error) spdlog::error("{}: {}", verdict.name, verdict.message);
  }
  if (!options.junit.empty()) write_file(options.junit, to_junit(verdicts));

  const auto count = [&](Status status) { return std::ranges::count(verdicts, status, &Verdict::status); };
  const auto undecided = std::ranges::count(verdicts, true, &Verdict::is_undecided);
  fmt::print("{} passed, {} failed, {} unreadable, {} unsupported{}; {:.3g}% of {} elements could not be checked\n",
             count(Status::kOk), count(Status::kMismatch) + count(Status::kOurFault), count(Status::kBadInput),
             count(Status::kUnsupported) - undecided, undecided > 0 ? fmt::format(", {} undecided", undecided) : "",
             percent_unchecked(replayer.total()), replayer.total().elements);
  for (const Status gravest : {Status::kOurFault, Status::kMismatch, Status::kBadInput, Status::kUnsupported}) {
    if (count(gravest) > 0) return gravest;
  }
  return Status::kOk;
}

}  // namespace gkfuse
