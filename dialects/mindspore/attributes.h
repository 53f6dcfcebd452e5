// What the names of attributes mean to MindSpore, where gkfuse's operator does not have them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "ir/operator.h"

namespace gkfuse::mindspore {

/// Whether it changes the result of some operator.
bool is_meaningful(std::string_view name);

struct Judgement {
  enum class Kind : uint8_t {
    /// Also one that restates what this operator's tensors show.
    kBookkeeping,
    /// MindSpore would compute something else, unless it has the neutral value.
    kMeaningful,
    kNearMiss,
    kUnknown,
  };

  Kind kind = Kind::kUnknown;
  /// A list is neutral if each of its numbers is.
  std::variant<std::monostate, double, std::string_view> neutral = {};
  /// The attribute or the mark that may have been meant. A near miss has one.
  std::optional<std::string> nearest = {};
};

/// For a name that is neither an attribute of `op` nor a mark.
Judgement judge_attribute(const OpDef& op, std::string_view name);

}  // namespace gkfuse::mindspore
