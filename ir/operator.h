// What is known of an operator, and the table of all of them.
#pragma once

#include <functional>
#include <map>
#include <memory>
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
  kBitwiseAnd, kBitwiseOr, kBitwiseXor, kLeftShift, kRightShift,
  kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kLogicalAnd, kLogicalOr, kComplex, kSelect,
  // The rest.
  kReduceSum, kReduceProd, kReduceMax, kReduceMin, kReduceAll, kReduceAny,
  kReduceVariance, kReduceArgMax, kReduceArgMin, kCumSum, kCumProd,
  kConstant, kIota, kCount, kReshape, kTranspose, kBroadcastTo, kSlice, kPad, kConcat, kWindow, kGather,
  kContract, kSegmentSum, kCholesky, kCheckedIndex, kLastPlaces, kAssignRows, kAssign,
};
// clang-format on

constexpr bool is_elementwise(Op op) { return op <= Op::kSelect; }
constexpr bool works_on_bits(Op op) { return op >= Op::kBitwiseAnd && op <= Op::kRightShift; }
constexpr bool is_reduction(Op op) { return op >= Op::kReduceSum && op <= Op::kReduceArgMin; }
/// Such a reduction goes over its operand once, where plain ones would need two passes.
constexpr bool carries_several_values(Op op) { return op >= Op::kReduceVariance && op <= Op::kReduceArgMin; }
constexpr bool is_scan(Op op) { return op == Op::kCumSum || op == Op::kCumProd; }

enum class OpKind : uint8_t {
  kBasic,
  /// Defined by a formula over other operators.
  kComposite,
  /// A basic operator that no fused kernel holds, because a library runs it.
  kLibrary,
  /// Only a name; gkfuse cannot run it.
  kOpaque,
  /// A fused kernel, which holds its subgraph.
  kKernel,
};

std::string_view to_string(OpKind kind);

/// How a basic operator can work on the blocks of a layout. A composite's rule follows from its formula.
enum class LayoutRule : uint8_t {
  /// It needs logical tensors.
  kNone,
  /// Each element stays in its place.
  kAgnostic,
  /// So it does, if its operands are cut into blocks alike.
  kBroadcast,
  /// It takes the pieces of each axis for the axis, and must not see the padding.
  kReduce,
  /// It depends on its attributes and shapes.
  kDynamic,
};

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
  /// The operands' names. One with a `?` is optional, and one that ends in `...` repeats.
  std::vector<std::string> operands = {};
  std::vector<AttrDef> attrs = {};
  std::vector<Update> updates = {};
  OpKind kind = OpKind::kComposite;

  /// Set for a basic operator.
  std::optional<Op> basic = {};
  TypeRule type_rule = nullptr;
  LayoutRule layout_rule = LayoutRule::kNone;

  /// Set for a composite operator.
  Formula formula = {};
  /// The formula gets float16 and bfloat16 operands as float32, and its results are rounded once.
  bool widens = true;

  /// For the manual: what its name leaves open. For an opaque operator, why it is.
  std::string note = {};

  /// Set for a user's operator: its definition as it was written, and the operators that this calls.
  std::string text = {};
  std::vector<std::shared_ptr<const OpDef>> callees = {};
  std::weak_ptr<const OpDef> self = {};

  /// Keeps a user's operator alive. All others live for as long as the process.
  std::shared_ptr<const OpDef> shared() const { return {self.lock(), this}; }
  /// By name or alias, or null.
  const AttrDef* find_attr(std::string_view key) const;
  size_t min_operands() const;
  size_t max_operands() const;
  /// `given` in the order of the definition, with defaults for what it lacks. Throws BadInput.
  Attributes complete(const Attributes& given) const;
};

const OpDef& definition(Op op);
const OpDef& kernel_definition();

/// An immutable set of operators.
class OpTable {
 public:
  /// The basic operators and `others`, which must outlive the graphs that use them.
  explicit OpTable(const std::vector<OpDef>& others);

  /// A table in which a user's operator has taken its name.
  OpTable with(OpDef op) const;

  /// By name or alias, or null.
  const OpDef* find(std::string_view name) const;
  /// Throws Unsupported for an unknown one.
  const OpDef& at(std::string_view name) const;
  /// Sorted by name.
  std::vector<const OpDef*> all() const;

 private:
  std::map<std::string, std::shared_ptr<const OpDef>, std::less<>> by_name_;
};

}  // namespace gkfuse
