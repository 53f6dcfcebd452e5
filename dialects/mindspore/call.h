// One of MindSpore's nodes, whether it comes from a running job or from a file.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "dialects/item.h"

namespace gkfuse::mindspore {

/// What MindSpore says of a result.
struct Result {
  /// Empty for what is no tensor.
  std::optional<DType> dtype = {};
  /// With -1 for an unknown extent. Empty if even the rank is unknown.
  std::optional<Ints> shape = {};
  /// The type of a plain number, in whose place MindSpore would take a scalar tensor's memory.
  std::optional<DType> number_type = {};
};

struct Call {
  /// Its `op` is the primitive's name.
  Source source;
  /// Without the monads.
  Items arguments;
  /// The primitive's, the node's, and the labels.
  NamedItems attributes;
  std::vector<Result> results;
  /// By the place of an argument that is a tensor: what it will most likely hold.
  std::map<size_t, Tensor> expected = {};
};

/// The attribute of a primitive that writes to memory. It is false in a call that has no monad. MindSpore's gradients
/// make such calls of operators that work in place, and MindSpore then computes them into a new tensor.
inline constexpr const char* kHasEffect = "side_effect_mem";

/// Stands for a value that gkfuse cannot see before the graph runs.
inline Item unknown_item() { return {Value()}; }

}  // namespace gkfuse::mindspore
