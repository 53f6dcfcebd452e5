// What is known of an operator, and the table of all of them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/attributes.h"

namespace gkfuse {

/// The basic operators: those with a meaning of their own in the interpreter and in kernels.
// clang-format off
enum class Op : uint8_t {
  // Elementwise.
  kNeg, kAbs, kFloor, kCeil, kRound, kTrunc, kSqrt, kExp, kLog, kLog1p, kTanh, kErf, kSigmoid, kSin, kCos, kACos,
  kIsNan, kIsInf, kLogicalNot, kCast, kCReal, kCImag,
  kAdd, kSub, kMul, kDiv, kFloorDiv, kFloorMod, kPow, kMaximum, kMinimum,
  kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kLogicalAnd, kLogicalOr, kComplex, kSelect,
  // The rest.
  kReduceSum, kReduceProd, kReduceMax, kReduceMin, kReduceAll, kReduceAny,
  kConstant, kIota, kCount, kReshape, kTranspose, kBroadcastTo, kSlice, kPad, kConcat, kWindow, kGather,
  kContract, kSegmentSum, kAssign,
};
// clang-format on

constexpr bool is_elementwise(Op op) { return op <= Op::kSelect; }
constexpr bool is_reduction(Op op) { return op >= Op::kReduceSum && op <= Op::kReduceAny; }

enum class OpKind : uint8_t {
  kBasic,
  /// Defined by a formula over other operators.
  kComposite,
  /// Only a name; gkfuse cannot run it.
  kOpaque,
  /// A fused kernel, which holds its subgraph.
  kKernel,
};

std::string_view to_string(OpKind kind);

class Value;
using Values = std::vector<Value>;

/// Gives the result's type, or throws BadInput.
using TypeRule = TensorType (*)(std::span<const TensorType> operands, const Attributes& attrs);
/// Builds the results from row-major operands. Throws BadInput for wrong operands, and Unsupported to decline.
using Formula = std::function<Values(const Values& operands, const Attributes& attrs)>;

/// A result that is the new content of an operand.
struct Update {
  size_t result;
  size_t operand;
};

struct OpDef {
  std::string name;
  std::vector<std::string> aliases = {};
  /// The operands' names. One that ends in `?` is optional, and one that ends in `...` repeats.
  std::vector<std::string> operands = {};
  std::vector<AttrDef> attrs = {};
  std::vector<Update> updates = {};
  OpKind kind = OpKind::kComposite;

  /// Set for a basic operator.
  std::optional<Op> basic = {};
  TypeRule type_rule = nullptr;

  /// Set for a composite operator.
  Formula formula = {};
  /// The formula gets float16 and bfloat16 operands as float32, and its results are rounded once.
  bool widens = true;

  /// Set for an opaque operator.
  std::string why_opaque = {};

  size_t min_operands() const;
  size_t max_operands() const;
  /// `given` in the order of the definition, with defaults for what it lacks. Throws BadInput.
  Attributes complete(const Attributes& given) const;
};

const OpDef& definition(Op op);
const OpDef& kernel_definition();

/// An immutable set of operators. It must outlive the graphs that use them.
class OpTable {
 public:
  /// The basic operators and `others`.
  explicit OpTable(std::vector<OpDef> others);
  OpTable(const OpTable&) = delete;
  OpTable& operator=(const OpTable&) = delete;

  /// By name or alias. Throws Unsupported for an unknown one.
  const OpDef& at(std::string_view name) const;
  /// Sorted by name.
  std::vector<const OpDef*> all() const;

 private:
  std::vector<OpDef> others_;
  std::map<std::string, const OpDef*, std::less<>> by_name_;
};

}  // namespace gkfuse
