#include "plugin/host/options.h"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <sstream>

#include "ir/errors.h"
#include "plugin/pipeline.h"

namespace gkfuse {
namespace {

int parse_count(std::string_view text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < 0) {
    throw BadInput("expected a whole number of 0 or more, found '{}'", text);
  }
  return count;
}

/// Variables in the environment are often set to a word.
int parse_switch(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  if (text == "true" || text == "yes" || text == "on") return 1;
  return text == "false" || text == "no" || text == "off" ? 0 : parse_count(text);
}

std::set<std::string> parse_list(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

std::set<std::string> parse_passes(std::string_view text) {
  std::vector<std::string> optional = optional_passes();
  optional.insert(optional.begin(), "expand");  // The host then keeps the composites.
  std::set<std::string> passes = parse_list(std::string(text));
  for (const std::string& pass : passes) {
    if (std::ranges::count(optional, pass) == 0)
      throw BadInput("expected some of {}, found '{}'", fmt::join(optional, ", "), pass);
  }
  return passes;
}

bool is_ascend(std::string_view target) {
  if (target != "cpu" && target != "ascend") throw BadInput("expected cpu or ascend, found '{}'", target);
  return target == "ascend";
}

/// Absolute, since the host may change its folder before anything is written.
std::filesystem::path parse_folder(std::string_view text) {
  if (text.empty()) return {};
  std::error_code error;
  std::filesystem::create_directories(text, error);
  if (error) throw BadInput("{}: {}", text, error.message());
  return std::filesystem::absolute(text);
}

}  // namespace

void HostOptions::set(std::string_view name, std::string_view value) {
  in_context(fmt::format("option '{}'", name), [&] {
    // clang-format off
    if (name == "dump_dir") dump_dir = parse_folder(value);
    else if (name == "capture_dir") capture_dir = parse_folder(value);
    else if (name == "check") check = parse_switch(std::string(value));
    else if (name == "disabled_operators") disabled_operators = parse_list(std::string(value));
    else if (name == "disabled_passes") disabled_passes = parse_passes(value);
    else if (name == "threads") threads = parse_count(value);
    else if (name == "max_kernels") max_kernels = value.empty() ? std::nullopt : std::optional(parse_count(value));
    else if (name == "fast_math") fast_math = parse_switch(std::string(value)) != 0;
    else if (name == "profile") profiles = parse_switch(std::string(value)) != 0;
    else if (name == "target") exports_for_ascend = is_ascend(value);
    else throw BadInput("there is no such option");
    // clang-format on
  });
}

}  // namespace gkfuse
