#include "backends/identifier.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace gkfuse {
namespace {

/// Those of C, POSIX, glibc and the compilers that lie in no folder. `-I` puts a header of ours before them.
constexpr std::string_view kSystemHeaders =
    " aio aliases alloca ar argp argz arm_acle arm_bf16 arm_fp16 arm_neon arm_sve assert backtrace byteswap cet complex"
    " cpio cpuid crypt ctype cxxabi dirent dlfcn elf endian envz err errno error execinfo fcntl features fenv float"
    " fmtmsg fnmatch fpu_control fstab fts ftw gconv gcov getopt glob grp gshadow iconv ieee754 ifaddrs inttypes iso646"
    " langinfo lastlog libgen libintl limits link locale malloc math mcheck memory mm3dnow mm_malloc mntent monetary"
    " mqueue ndbm netdb nl_types nss obstack omp openacc paths poll printf proc_service pthread pty pwd quadmath "
    "re_comp"
    " regex regexp resolv sched search semaphore setjmp sgtty shadow signal spawn stab stdalign stdarg stdatomic stdbit"
    " stdbool stdckdint stddef stdfix stdint stdio stdio_ext stdlib stdnoreturn string strings syscall sysexits"
    " syslimits syslog tar termio termios tgmath thread_db threads time ttyent uchar ucontext ulimit unistd unwind"
    " utime utmp utmpx values varargs wait wchar wctype wordexp ";

bool names_system_header(const std::string& identifier) {
  return identifier.ends_with("intrin") || kSystemHeaders.find(' ' + identifier + ' ') != std::string_view::npos;
}

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 128; }

std::string hexadecimal(std::string_view text) {
  std::string digits;
  for (const char c : text) digits += fmt::format("{:02x}", static_cast<unsigned char>(c));
  return digits;
}

/// Each run of other bytes becomes a word of its own.
std::string spelled_in_ascii(std::string_view text) {
  std::string spelled;
  while (!text.empty()) {
    const bool is_plain = is_ascii(text[0]);
    const std::string_view run(text.begin(), std::ranges::find(text, !is_plain, is_ascii));
    spelled += is_plain ? std::string(run) : fmt::format("_{}_", hexadecimal(run));
    text.remove_prefix(run.size());
  }
  return spelled;
}

}  // namespace

std::string identifier_of(std::string_view text) {
  std::string identifier;
  for (const char c : text) {
    const bool is_plain = is_ascii(c) && std::isalnum(c) != 0;
    if (is_plain || (!identifier.empty() && identifier.back() != '_')) identifier += is_plain ? c : '_';
  }
  return identifier.substr(0, identifier.find_last_not_of('_') + 1);
}

std::string prefix_of(std::string_view name) {
  if (identifier_of(name).empty()) return identifier_of("graph_" + hexadecimal(name));
  const std::string identifier = identifier_of(spelled_in_ascii(name));
  const bool starts_with_letter = is_ascii(name[0]) && std::isalpha(identifier[0]) != 0;
  return starts_with_letter && !names_system_header(identifier) ? identifier : "graph_" + identifier;
}

}  // namespace gkfuse
