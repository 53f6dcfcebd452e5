// A memo of the target's predictions.
#pragma once

#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "fusion/target.h"

namespace gkfuse {

/// Asks a target about fusions of one graph. Networks repeat their layers, so it asks once for each form of fusion.
class Estimator {
 public:
  Estimator(const Graph& graph, const Target& target);

  /// The outputs must be in ascending order.
  std::variant<Estimate, Reason> estimate(const Fusion& fusion);
  /// As a kernel of several stages, if one loop nest cannot hold it.
  std::variant<Estimate, Reason> estimate_stages(const Fusion& fusion);

 private:
  /// Equal for fusions that differ only in names and in the numbers of their scalar constants.
  std::u32string form_of(const Fusion& fusion) const;

  const Target& target_;
  /// By value: a number for its type, and for the operator and attributes that define it.
  std::vector<char32_t> types_;
  std::vector<char32_t> definitions_;
  std::unordered_map<std::u32string, std::variant<Estimate, Reason>> known_;
  std::unordered_map<std::u32string, std::variant<Estimate, Reason>> known_stages_;
};

}  // namespace gkfuse
