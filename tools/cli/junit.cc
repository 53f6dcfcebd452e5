#include "tools/cli/junit.h"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

namespace gkfuse {
namespace {

/// XML cannot hold most control characters, even escaped.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  return text;
}

}  // namespace

std::string to_junit(const std::vector<Verdict>& verdicts) {
  const auto count = [&](Status status) { return std::ranges::count(verdicts, status, &Verdict::status); };
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  suite.append_attribute("name") = "gkfuse replay";
  suite.append_attribute("tests") = verdicts.size();
  suite.append_attribute("failures") = count(Status::kMismatch);
  suite.append_attribute("errors") = count(Status::kBadInput) + count(Status::kOurFault);
  suite.append_attribute("skipped") = count(Status::kUnsupported);
  for (const Verdict& verdict : verdicts) {
    pugi::xml_node test = suite.append_child("testcase");
    test.append_attribute("classname") = "gkfuse.replay";
    test.append_attribute("name") = printable(verdict.name).c_str();
    test.append_attribute("time") = fmt::format("{:.3f}", verdict.seconds).c_str();
    if (verdict.status == Status::kOk) continue;
    const bool is_skipped = verdict.status == Status::kUnsupported;
    const char* kind = is_skipped ? "skipped" : verdict.status == Status::kMismatch ? "failure" : "error";
    test.append_child(kind).append_attribute("message") = printable(verdict.message).c_str();
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace gkfuse
