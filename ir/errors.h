// The three ways in which gkfuse fails. Any exception that is no Refusal is a fault of our own.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace gkfuse {

/// A failure that is no fault of ours.
class Refusal : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Refusal(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}

  void prepend(std::string_view where) {
    std::runtime_error::operator=(std::runtime_error(fmt::format("{}: {}", where, what())));
  }
};

/// The input is malformed or contradicts itself.
class BadInput : public Refusal {
 public:
  using Refusal::Refusal;
};

/// The bad input that only a run can find.
class BadIndex : public BadInput {
 public:
  using BadInput::BadInput;

  template <typename Integer>
  static BadIndex of(Integer index, int64_t size) {
    return BadIndex("the index {} is out of range for an axis of {}", index, size);
  }
};

/// The input is valid, but gkfuse cannot do what it asks.
class Unsupported : public Refusal {
 public:
  using Refusal::Refusal;
};

/// Guards an invariant of our own code.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error(invariant);
}

/// Runs `action`, and puts `where` in front of the message of a Refusal that it throws.
template <typename Action>
decltype(auto) in_context(std::string_view where, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (Refusal& refusal) {
    refusal.prepend(where);
    throw;
  }
}

}  // namespace gkfuse
