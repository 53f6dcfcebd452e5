// The keys, operators and formats of kernel JSON. Any letter case will do, and no slip goes unnoticed.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/operator.h"

namespace gkfuse {

/// Warns of each name in a file that nothing understands, once.
class UnknownNames {
 public:
  /// A file that is read again is `is_quiet`.
  explicit UnknownNames(bool is_quiet) : is_quiet_(is_quiet) {}

  /// `kind` is such as "key".
  void report(std::string_view kind, std::string_view name);

 private:
  bool is_quiet_;
  std::set<std::string> reported_;
};

/// The objects that have keys.
enum class KernelPart : uint8_t { kKernel, kOperator, kTensor, kAttribute };

/// Throws BadInput for a key that stands twice, or that may have been meant to change the result.
void check_keys(KernelPart part, const std::vector<std::string_view>& keys, UnknownNames& unknown);

/// The table's spelling of an operator's name or alias. An unknown name stays.
std::string spell_operator(const std::string& name, const OpTable& table);

/// MindSpore's spelling of a tensor's format. Throws BadInput for an unknown one.
std::string spell_format(std::string_view name);

/// Whether the format is cut into blocks in a way that gkfuse does not know.
bool is_foreign_format(std::string_view format);

}  // namespace gkfuse
