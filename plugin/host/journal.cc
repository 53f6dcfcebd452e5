#include "plugin/host/journal.h"

#include <algorithm>

#include "ir/errors.h"

namespace gkfuse {

void Journal::count(const Tally& operators) {
  const std::scoped_lock lock(mutex_);
  const auto entry = tallies_
                         .try_emplace({operators.op, operators.reason},
                                      Tally{.op = operators.op, .reason = operators.reason, .site = operators.site})
                         .first;
  entry->second.bytes += operators.bytes;
  if ((entry->second.count += operators.count) == 0) tallies_.erase(entry);
}

void Journal::recount(const std::vector<Tally>& fused, const std::string& reason) {
  for (const Tally& tally : fused) {
    count({tally.op, "", -tally.count, -tally.bytes});
    count({tally.op, reason, tally.count, tally.bytes, tally.site});
  }
}

std::vector<Journal::Tally> Journal::tallies() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Tally> all;
  all.reserve(tallies_.size());
  for (const auto& entry : tallies_) all.push_back(entry.second);
  std::ranges::stable_sort(all, std::greater(), &Tally::bytes);
  return all;
}

CallSite Journal::site_of(const std::string& op, const std::string& reason) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = tallies_.find({op, reason});
  return entry != tallies_.end() ? entry->second.site : CallSite{};
}

double Journal::statistic(std::string_view name) const {
  if (name == "compile_seconds") return compile_seconds;
  std::map<std::string_view, int64_t> counts = {
      {"graphs", graphs},         {"regions", regions},   {"failed_regions", failed_regions},
      {"kernels", kernels},       {"launches", launches}, {"checks", checks},
      {"mismatches", mismatches}, {"operators", 0},       {"fused_operators", 0}};
  for (const Tally& tally : tallies()) {
    counts["operators"] += tally.count;
    counts["fused_operators"] += tally.reason.empty() ? tally.count : 0;
  }
  if (!counts.contains(name)) throw BadInput("there is no statistic '{}'", name);
  return static_cast<double>(counts[name]);
}

bool Journal::is_news(const std::string& subject) {
  const std::scoped_lock lock(mutex_);
  return subjects_.insert(subject).second;
}

void Journal::warn(const std::string& warning) {
  if (is_news(warning)) sink_(warning);
}

void Journal::warn_with_reproducer(const std::string& warning, const Case& reproducer, std::filesystem::path folder) {
  try {
    if (folder.empty()) folder = make_reproducer_folder();
    const std::filesystem::path file = folder / (encode_file_name(reproducer.graph.name) + ".reproducer.gkf");
    save_case(file, reproducer);
    warn(fmt::format("{}; please report it with {}", warning, file.string()));
  } catch (const std::runtime_error& error) {
    warn(fmt::format("{}; no reproducer could be saved: {}", warning, error.what()));
  }
}

}  // namespace gkfuse
