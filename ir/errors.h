// The three ways in which gkfuse fails. Any exception other than the two below is a fault of our own.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace gkfuse {

/// The input is malformed or contradicts itself.
class BadInput : public std::runtime_error {
 public:
  template <typename... Args>
  explicit BadInput(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The input is valid, but gkfuse cannot do what it asks.
class Unsupported : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Unsupported(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Guards an invariant of our own code.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error(invariant);
}

/// Runs `action`, and puts `where` in front of the message of a BadInput or Unsupported that it throws.
template <typename Action>
decltype(auto) in_context(std::string_view where, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", where, error.what());
  } catch (const Unsupported& error) {
    throw Unsupported("{}: {}", where, error.what());
  }
}

}  // namespace gkfuse
