// The cores of a group are threads, of which one runs at a time. Each runs as far ahead as the flags let it, so a flag
// that is missing shows in the values.
#include <array>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/device/core.h"

namespace gkfuse::device {
namespace {

constexpr uint32_t kCubeCore = 2;
constexpr int kFlags = 11;
constexpr int kMostSignals = 15;

struct Group {
  std::mutex running;
  std::condition_variable_any changed;
  /// By flag, sender and receiver.
  std::map<std::array<uint32_t, 3>, int> signals;
  std::array<bool, kCoresInGroup> has_ended = {};
  /// It waits, and has seen the latest signal.
  std::array<bool, kCoresInGroup> is_stuck = {};
};

Group& group() {
  static Group one;
  return one;
}

std::vector<uint32_t> partners() {
  return registers().place_in_group == kCubeCore ? std::vector<uint32_t>{0, 1} : std::vector{kCubeCore};
}

}  // namespace

void launch(uint32_t cores, Kernel kernel, const void* closure) {
  for (uint32_t number = 0; number < cores; ++number) run_core(number, 0, kernel, closure);
}

void launch_groups(uint32_t groups, Kernel kernel, const void* closure) {
  for (uint32_t number = 0; number < groups; ++number) {
    group().has_ended = group().is_stuck = {};
    std::array<std::jthread, kCoresInGroup> cores;
    for (uint32_t place = 0; place < kCoresInGroup; ++place) {
      cores[place] = std::jthread([=] {
        const std::scoped_lock turn(group().running);
        run_core(number, place, kernel, closure);
        group().has_ended[place] = true;
        group().changed.notify_all();
      });
    }
    cores = {};
    for (const auto& [line, count] : group().signals) {
      if (count != 0) fail("a signal between cores is left over");
    }
  }
}

void signal_partners(int flag) {
  if (flag < 0 || flag >= kFlags) fail("there is no such flag between cores");
  for (const uint32_t partner : partners()) {
    if (++group().signals[{static_cast<uint32_t>(flag), registers().place_in_group, partner}] > kMostSignals)
      fail("a flag between cores overflows");
  }
  group().is_stuck = {};
  group().changed.notify_all();
}

void await_partners(int flag) {
  const uint32_t own = registers().place_in_group;
  for (const uint32_t partner : partners()) {
    int& count = group().signals[{static_cast<uint32_t>(flag), partner, own}];
    while (count == 0) {
      group().is_stuck[own] = true;
      if (group().has_ended[partner] || group().is_stuck == std::array{true, true, true})
        fail("a core waits for a signal that never comes");
      group().changed.wait(group().running);
    }
    --count;
  }
}

}  // namespace gkfuse::device
