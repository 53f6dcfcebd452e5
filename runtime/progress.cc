#include "runtime/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace gkfuse {
namespace {

constexpr std::chrono::seconds kPatience{2};
constexpr std::chrono::milliseconds kInterval{250};

/// A process has one terminal, so they take turns.
std::atomic<int> living = 0;

/// The cursor stays where it was, so that a line which the program has begun is kept. The text does not wrap.
void show(std::string_view text) {
  const std::string codes = fmt::format("\0337\033[?7l{}\033[K\033[?7h\0338", text);
  std::ignore = write(STDERR_FILENO, codes.data(), codes.size());
}

}  // namespace

Progress::Progress(std::string activity, int64_t total) : activity_(std::move(activity)), total_(total) {
  const int depth = ++living;
  if (isatty(STDERR_FILENO) == 0) return;
  try {
    display_ = std::jthread([this, depth](const std::stop_token& stop) { show_until(stop, depth); });
  } catch (const std::system_error&) {  // The work matters more than the news of it.
  }
}

Progress::~Progress() { --living; }

void Progress::show_until(const std::stop_token& stop, int depth) const {
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const auto is_over_after = [&](auto pause) {
    return std::condition_variable_any().wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
  };
  if (is_over_after(kPatience)) return;
  do {
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - start);
    const std::string share = total_ > 0 ? fmt::format("{}%, ", 100 * done_ / total_) : "";
    if (living == depth) show(fmt::format("{}: {}{} s", activity_, share, seconds.count()));
  } while (!is_over_after(kInterval));
  show("");
}

}  // namespace gkfuse
