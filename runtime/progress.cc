#include "runtime/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

namespace gkfuse {
namespace {

constexpr std::chrono::seconds kPatience{2};
constexpr std::chrono::milliseconds kInterval{250};

/// A process has one terminal, so they take turns.
std::atomic<const Progress*> speaker = nullptr;

bool has_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

/// The cursor stays where it was, so that a line which the program has begun is kept. The text does not wrap.
void show(std::string_view text) {
  const std::string codes = fmt::format("\0337\033[?7l{}\033[K\033[?7h\0338", text);
  std::ignore = write(STDERR_FILENO, codes.data(), codes.size());
}

}  // namespace

Progress::Progress(std::string activity, int64_t total) : activity_(std::move(activity)), total_(total) {
  if (!has_terminal()) return;
  try {
    display_ = std::jthread([this](const std::stop_token& stop) { show_until(stop); });
  } catch (const std::system_error&) {  // The work matters more than the news of it.
  }
}

void Progress::show_until(const std::stop_token& stop) const {
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const auto is_over_after = [&](auto pause) {
    return std::condition_variable_any().wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
  };
  if (is_over_after(kPatience)) return;
  speaker = this;
  do {
    const Progress* nobody = nullptr;
    speaker.compare_exchange_strong(nobody, this);
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - start);
    const std::string share = total_ > 0 ? fmt::format("{}%, ", 100 * done_ / total_) : "";
    if (speaker == this) show(fmt::format("{}: {}{} s", activity_, share, seconds.count()));
  } while (!is_over_after(kInterval));
  if (const Progress* self = this; speaker.compare_exchange_strong(self, nullptr)) show("");
}

}  // namespace gkfuse
