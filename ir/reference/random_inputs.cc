#include "ir/reference/random_inputs.h"

#include <algorithm>
#include <random>

namespace gkfuse {
namespace {

struct Domain {
  /// In (0, 1) for floats, which also keeps 1 - x positive.
  bool is_positive = false;
  /// For indices, how many values are valid.
  int64_t choices = 0;
  /// It leads to a factorisation.
  bool is_definite = false;

  void limit_choices(int64_t valid) { choices = choices == 0 ? valid : std::min(choices, valid); }
};

/// Whether positive operands tend to give a positive result.
bool passes_sign(Op op) {
  return op != Op::kExp && op != Op::kSigmoid && op != Op::kAbs && op != Op::kNeg && op != Op::kLog;
}

std::vector<Domain> find_domains(const Graph& graph) {
  std::vector<Domain> domains(graph.value_count());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (!node->op->basic || node->operands.empty()) continue;
    const Op op = *node->op->basic;
    const ValueId first = node->operands.front();
    const ValueId last = node->operands.back();
    const Domain wanted = domains[node->result()];
    const bool is_square = op == Op::kMul && first == last;
    for (const ValueId operand : node->operands) {
      domains[operand].is_positive |= wanted.is_positive && passes_sign(op) && !is_square;
      domains[operand].is_definite |= wanted.is_definite || op == Op::kCholesky;
      if (wanted.choices != 0) domains[operand].limit_choices(wanted.choices);
    }
    if (op == Op::kSqrt || op == Op::kLog || op == Op::kLog1p || op == Op::kACos || op == Op::kPow) {
      domains[first].is_positive = true;
    } else if (op == Op::kDiv || op == Op::kFloorDiv || op == Op::kFloorMod) {
      domains[last].is_positive = true;
    } else if (op == Op::kGather) {
      const Shape& shape = graph.type(first).shape;
      domains[last].limit_choices(shape[normalize_axis(node->attrs[attr::kAxis], shape.size())].value());
    } else if (op == Op::kSegmentSum) {
      domains[last].limit_choices(node->attrs[attr::kNumSegments]);
    } else if (op == Op::kCheckedIndex) {
      domains[last].limit_choices(node->attrs[attr::kRange][1].value());
    } else if (op == Op::kAssignRows) {
      const ValueId indices = node->operands[1];
      for (int64_t axis = 0; axis < graph.type(indices).shape[1].value(); ++axis)
        domains[indices].limit_choices(graph.type(first).shape[axis].value());
    } else if (op == Op::kLastPlaces) {
      domains[last].limit_choices(std::ranges::min(static_shape(node->attrs[attr::kShape])));
    }
  }
  return domains;
}

// The standard distributions differ between libraries; the generator itself does not.
Scalar draw(DType dtype, Domain domain, std::mt19937_64& random) {
  const uint64_t bits = random();
  if (dtype == DType::kBool) return {dtype, bits & 1};
  if (dtype == DType::kComplex64) {
    return {dtype, draw(DType::kFloat32, domain, random).bits << 32 | draw(DType::kFloat32, domain, random).bits};
  }
  if (is_integer(dtype)) {
    if (domain.choices > 0) return Scalar::of(dtype, bits % domain.choices);
    return Scalar::of(dtype, domain.is_positive ? 1 + bits % 7 : static_cast<Real>(bits % 15) - 5);
  }
  const double unit = static_cast<double>(bits >> 11) * 0x1p-53;
  if (domain.is_positive) return Scalar::of(dtype, 0.125 + 0.75 * unit);
  // Some exact zeros tell > from >=, and a mean above zero keeps long sums from cancelling.
  return Scalar::of(dtype, bits % 64 == 0 ? 0 : 4 * unit - 1.75);
}

/// No element that `draw` gives is this large, so a diagonal of so much for each column makes a matrix definite.
constexpr int64_t kDominance = 3;

void raise_diagonals(Tensor& tensor) {
  const Ints& shape = tensor.shape();
  if (shape.size() < 2 || shape.back() != shape.end()[-2]) return;
  const int64_t side = shape.back();
  for (int64_t row = 0; row * side < tensor.size(); ++row) {
    tensor.set(row * side + row % side, Scalar::of(tensor.dtype(), kDominance * side));
  }
}

}  // namespace

NamedTensors random_inputs(const Graph& graph, uint64_t seed) {
  const std::vector<Domain> domains = find_domains(graph);
  std::mt19937_64 random(seed);
  NamedTensors inputs;
  for (const Port& input : graph.inputs()) {
    Tensor tensor(graph.type(input.value));
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, draw(tensor.dtype(), domains[input.value], random));
    if (domains[input.value].is_definite) raise_diagonals(tensor);
    inputs[input.name] = tensor;
  }
  return inputs;
}

}  // namespace gkfuse
