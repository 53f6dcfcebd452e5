// The syntax of MindSpore's kernel JSON. What it means is kernel_json.cc's business.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "formats/kernel_json/names.h"
#include "ir/scalar.h"
#include "ir/type.h"

namespace gkfuse {

/// A JSON value as attributes and literals use them. A number or a boolean is a list of one; the empty alternative
/// stands for anything else.
using Datum = std::variant<std::monostate, std::vector<Real>, std::string>;

struct TensorDescription {
  std::string name;
  DType dtype = DType::kFloat32;
  /// The stored shape, with -1 for a dynamic extent. A scalar has the shape [1].
  Ints shape;
  /// The shape before a blocked layout padded it; empty if the file does not say.
  Ints logical_shape;
  std::string format;
  std::vector<std::string> symbolic_shape;
  /// Set for a literal.
  std::optional<Datum> value;
};

struct OpDescription {
  std::string name;
  std::vector<TensorDescription> inputs;
  std::vector<TensorDescription> outputs;
  std::vector<std::pair<std::string, Datum>> attrs;

  /// In any letter case.
  const Datum* find_attr(std::string_view key) const;
};

struct KernelDescription {
  std::string name;
  std::vector<TensorDescription> inputs;
  std::vector<TensorDescription> outputs;
  size_t op_count = 0;
  /// Operators are decoded one at a time, to keep large graphs small in memory.
  std::function<OpDescription(size_t index)> op;
};

/// Throws BadInput, as `op` does. `unknown` must outlive the result.
KernelDescription parse_kernel_description(std::string_view text, UnknownNames& unknown);

}  // namespace gkfuse
