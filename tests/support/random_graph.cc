#include "tests/support/random_graph.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>
#include <utility>

#include "expanders/composites.h"
#include "ir/blocking.h"
#include "ir/reduction.h"
#include "ir/reference/random_inputs.h"
#include "plugin/pipeline.h"
#include "runtime/specialize.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

constexpr int64_t kMaxElements = 60000;

/// Each step works on one value of the graph so far. One that its operand does not suit throws, and is passed over.
class Generator {
 public:
  Generator(uint64_t seed, Repertoire repertoire)
      : random_(seed), is_for_npu_(repertoire == Repertoire::kNpu), is_dynamic_(below(6) == 0) {}

  Case generate(bool is_awkward) {
    pool_ = {first_input()};
    for (int64_t steps = 1 + below(12); steps > 0; --steps) {
      try {
        const Value result = step(below(3) > 0 ? pool_.back() : any_value());
        if (size_of(result.shape()) <= 4 * kMaxElements && result.rank() <= 6) pool_.push_back(result);
      } catch (const std::runtime_error&) {
        continue;
      }
    }
    Values outputs = {pool_.back()};
    for (int64_t more = below(3); more > 0; --more) outputs.push_back(any_value());
    for (Value& output : outputs) output = below(12) == 0 ? converted(output, any_layout(output.shape())) : output;
    outputs.insert(outputs.end(), side_results_.begin(), side_results_.end());

    Case result{graph_.with_outputs(outputs)};
    result.inputs = random_inputs(specialize(reference_form(result.graph), bindings_), random_());
    for (auto& [name, tensor] : result.inputs) {
      if (is_awkward && tensor.dtype() != kComplex64) strew_awkward_numbers(tensor);
    }
    return result;
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % std::max<int64_t>(limit, 1)); }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  int64_t size_of(const Shape& shape) const { return element_count(shape).value_with(bindings_); }
  Value any_value() { return pool_[below(std::ssize(pool_))]; }
  int64_t any_axis(Value x) { return below(static_cast<int64_t>(x.rank())); }
  int64_t any_length() { return one_of({1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 31, 32, 33, 40, 64, 100, 257, 2100}); }

  Extent any_extent() {
    if (!is_dynamic_ || below(2) == 0) return !is_dynamic_ && below(60) == 0 ? 0 : any_length();
    const std::string name = fmt::format("n{}", bindings_.size());
    bindings_[name] = below(12) == 0 && !is_for_npu_ ? 0 : any_length();
    return Extent::symbol(name);
  }

  DType any_dtype() {
    if (below(2) == 0) return one_of({kFloat32, kFloat32, kFloat32, kFloat16, kFloat16, kBFloat16});
    if (is_for_npu_) return one_of({kFloat32, kFloat16, kInt32, kBool});
    return one_of(
        {kFloat64, kFloat64, kBool, kInt8, kInt16, kInt32, kInt32, kInt64, kUInt8, kUInt16, kUInt32, kUInt64});
  }

  Layout any_layout(const Shape& shape) {
    using enum Layout;
    const Layout layout = one_of({kFractalNZ, kNC1HWC0, kNDC1HWC0, kFractalZ, kFractalZ3D, kC1HWNCoC0});
    const bool fits = !is_dynamic_ && can_hold(layout, shape.size()) &&
                      TensorType{kInt8, shape, layout}.stored_count().value() <= 8 * kMaxElements;
    return fits ? layout : kRowMajor;
  }

  Value converted(Value x, Layout layout) {
    if (x.type().layout == layout) return x;
    return graph_.emit_typed(conversion_op(), {x}, {}, {{x.dtype(), x.shape(), layout}})[0];
  }

  /// The NPU refuses the one cast that it would round twice.
  Value recast(Value x, DType dtype) const {
    return cast(is_for_npu_ && x.dtype() == kInt32 && dtype == kBFloat16 ? cast(x, kFloat32) : x, dtype);
  }

  Value first_input() {
    Shape shape(below(8) == 0 ? 5 : 1 + below(4));
    for (Extent& extent : shape) extent = shape.size() == 5 ? one_of({1, 2, 3, 3, 17}) : any_extent();
    while (size_of(shape) > kMaxElements) shape.erase(shape.begin());
    const Layout layout = below(2) == 0 ? any_layout(shape) : Layout::kRowMajor;
    if (layout == Layout::kRowMajor) return new_input(shape, any_dtype());
    return converted(graph_.in(shape, any_dtype(), layout), Layout::kRowMajor);
  }

  Value new_input(const Shape& shape, DType dtype) { return assignable_.emplace_back(graph_.in(shape, dtype)); }

  /// A value that broadcasts against `x`, from the graph so far if there is one.
  Value partner(Value x) {
    Values fitting;
    for (const Value other : pool_) {
      try {
        if (size_of(broadcast(x.shape(), other.shape())) <= kMaxElements) fitting.push_back(other);
      } catch (const std::runtime_error&) {
        continue;
      }
    }
    if (below(5) == 0) return graph_.constant(x.dtype(), one_of({0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -3.0}));
    if (!fitting.empty() && below(3) > 0) return recast(fitting[below(std::ssize(fitting))], x.dtype());
    Shape shape = x.shape();
    for (Extent& extent : shape) extent = below(3) == 0 ? 1 : extent;
    return new_input(shape, x.dtype());
  }

  Value step(Value x) {
    if (x.rank() == 0) return reshape(x, {1});
    if (x.dtype() == kBool) return on_mask(x);
    const int64_t choice = below(26);
    if (choice < 6) return combined(x);
    if (choice < 9) return mapped(x);
    if (choice < 12) return reduced(x);
    if (choice < 14) return transposed(x);
    if (choice < 15) return reshaped(x);
    if (choice < 16) return recast(x, any_dtype());
    if (choice < 17) return select(compared(x), x, partner(x));
    if (choice < 18) return compared(x);
    if (choice < 19) return updated(x);
    if (choice < 20) return multiplied(x);
    if (choice < 22) return composed(x);
    if (choice < 23) return is_for_npu_ ? by_index(x) : beyond_the_npu(x);
    return moved(x);
  }

  Value combined(Value x) {
    using enum Op;
    const bool may_divide = is_float(x.dtype()) || !is_for_npu_;
    return binary(one_of({kAdd, kAdd, kSub, kMul, kMul, kMaximum, kMinimum, may_divide ? kDiv : kSub}), x, partner(x));
  }

  Value mapped(Value x) {
    using enum Op;
    if (!is_float(x.dtype()) || below(3) == 0)
      return unary(one_of({kNeg, kNeg, kAbs, kFloor, kCeil, kRound, kTrunc}), x);
    if (below(4) == 0) return unary(one_of({kSqrt, kLog, kLog1p}), below(2) == 0 ? abs(x) : x);
    // The NPU's sine has a limited range.
    return unary(one_of({kTanh, kSigmoid, kErf, kExp, is_for_npu_ ? kTanh : one_of({kSin, kCos})}), x);
  }

  Value compared(Value x) {
    using enum Op;
    if (below(6) == 0) return unary(one_of({kIsNan, kIsInf}), x);
    return binary(one_of({kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual}), x, partner(x));
  }

  Value on_mask(Value x) {
    const int64_t choice = below(9);
    if (choice < 1) return binary(one_of({Op::kLogicalAnd, Op::kLogicalOr}), x, partner(x));
    if (choice < 2) return reduce(one_of({Op::kReduceAny, Op::kReduceAll}), x, {any_axis(x)});
    if (choice < 3) return transposed(x);
    if (choice < 4) return unary(Op::kLogicalNot, x);
    if (choice < 5) return cast(x, any_dtype());
    if (choice < 7) return keep_where(x, new_input(x.shape(), any_dtype()));
    return moved(x);
  }

  Value reduced(Value x) {
    using enum Op;
    Ints axes = {any_axis(x)};
    while (below(3) == 0) axes.push_back(any_axis(x));
    const Op op = below(12) == 0 ? kReduceProd : one_of({kReduceSum, kReduceSum, kReduceMax, kReduceMin});
    // Sums of one value over other axes may share its read.
    if (below(5) == 0) side_results_.push_back(sum(x, {any_axis(x)}));
    const Attributes attrs = {attr::kAxes(axes), attr::kKeepDims(below(4) > 0)};
    if (below(8) == 0) return graph_.emit(one_of({kReduceArgMax, kReduceArgMin}), {x}, attrs);
    return graph_.emit(x.dtype() == kFloat32 && below(5) == 0 ? kReduceVariance : op, {x}, attrs);
  }

  Value transposed(Value x) {
    Ints perm = axis_range(0, x.rank());
    for (int64_t i = 1; i < std::ssize(perm); ++i) std::swap(perm[i], perm[below(i + 1)]);
    return transpose(x, perm);
  }

  Value reshaped(Value x) {
    Extent rest = element_count(x.shape());
    Shape shape;
    for (int tries = 0; tries < 4; ++tries) {
      const int64_t factor = any_length();
      if (const std::optional<Extent> quotient = rest.divided_by(factor)) {
        shape.emplace_back(factor);
        rest = *quotient;
      }
    }
    shape.insert(shape.begin() + below(std::ssize(shape) + 1), rest);
    return reshape(x, shape);
  }

  Value updated(Value x) {
    const auto target = std::ranges::find(assignable_, x.type(), &Value::type);
    return target == assignable_.end() ? x : *target = graph_.emit(Op::kAssign, {*target, x});
  }

  Value multiplied(Value x) {
    if (x.rank() < 2 || size_of({x.shape().back()}) > 300) return x;
    const int64_t columns = one_of({1, 3, 16, 17, 40});
    const Value weight = below(2) == 0 ? new_input({x.shape().back(), columns}, x.dtype())
                                       : transpose(new_input({columns, x.shape().back()}, x.dtype()), {1, 0});
    const Value product = graph_.emit(Op::kContract, {x, weight});
    // Products that share an operand, and a batch norm's sums.
    if (below(4) == 0) side_results_.push_back(graph_.emit(Op::kContract, {new_input(x.shape(), x.dtype()), weight}));
    if (product.dtype() == kFloat32 && below(4) == 0)
      side_results_.push_back(reduce(Op::kReduceVariance, product, {any_axis(product)}));
    return is_float(x.dtype()) && below(3) == 0 ? attended(product) : product;
  }

  /// Rows that are normalised after a product, and perhaps multiplied again: the stages of one kernel.
  Value attended(Value scores) {
    const Shape shape = scores.shape();
    const Shape square(shape.end() - 2, shape.end());
    if (below(2) == 0) {
      const Value is_past =
          cast(places_along(graph_, square, 1), kInt64) <= cast(places_along(graph_, square, 0), kInt64);
      scores = select(is_past, scores, graph_.constant(scores.dtype(), -kInf));
    }
    const Value weights = graph_.op("Softmax", {scores})[0];
    if (below(4) == 0) side_results_.push_back(weights);
    if (below(4) == 0) return weights;
    Shape values = shape;
    values.end()[-2] = std::exchange(values.back(), one_of({1, 5, 16, 40}));
    return graph_.emit(Op::kContract, {weights, new_input(values, weights.dtype())});
  }

  Value composed(Value x) {
    if (!is_float(x.dtype())) return x;
    const int64_t choice = below(4);
    if (choice < 2)
      return graph_.op(one_of({"Softmax", "LogSoftmax", "ReduceMean"}), {x}, {attr::kAxes({any_axis(x)})})[0];
    if (choice < 3) return graph_.op(one_of({"GeLU", "ReLU", "Rsqrt", "Square"}), {x})[0];
    const Value gain = new_input({x.shape().back()}, x.dtype());
    return graph_.op("LayerNorm", {x, gain, gain},
                     {Attr<int64_t>{"begin_norm_axis"}(-1), Attr<int64_t>{"begin_params_axis"}(-1)})[0];
  }

  Value by_index(Value x) {
    const auto indices = [&](const Extent& count) { return new_input({count}, one_of({kInt32, kInt64})) - 1; };
    const int64_t choice = below(4);
    if (choice < 2) return graph_.emit(Op::kGather, {x, indices(1 + below(12))}, {attr::kAxis(any_axis(x))});
    if (choice < 3 && byte_size(x.dtype()) < 8)
      return graph_.emit(Op::kSegmentSum, {x, indices(x.shape()[0])}, {attr::kNumSegments(5)});
    return graph_.emit(Op::kCumSum, {x}, {attr::kAxis(any_axis(x)), attr::kExclusive(below(3) == 0)});
  }

  Value beyond_the_npu(Value x) {
    const auto indices = [&](const Extent& count) { return new_input({count}, one_of({kInt32, kInt64})) - 1; };
    switch (below(9)) {
      case 0:
      case 1:
        return graph_.emit(Op::kGather, {x, indices(1 + below(12))}, {attr::kAxis(any_axis(x))});
      case 2:
        return graph_.emit(Op::kSegmentSum, {x, indices(x.shape()[0])}, {attr::kNumSegments(5)});
      case 3: {
        const Value pairs = transposed(binary(Op::kComplex, cast(x, kFloat32), cast(partner(x), kFloat32)));
        side_results_.push_back(pairs);
        return unary(one_of({Op::kCReal, Op::kCImag}), pairs);
      }
      case 4: {
        const int64_t side = 1 + below(18);
        return graph_.emit(Op::kCholesky, {new_input({2, side, side}, one_of({kFloat32, kFloat64}))});
      }
      case 5:
      case 6:
        return graph_.emit(one_of({Op::kCumSum, Op::kCumSum, Op::kCumProd}), {x},
                           {attr::kAxis(any_axis(x)), attr::kExclusive(below(3) == 0), attr::kReverse(below(3) == 0)});
      default:
        if (is_integer(x.dtype()) && below(2) == 0) {
          return binary(one_of({Op::kBitwiseAnd, Op::kBitwiseOr, Op::kBitwiseXor, Op::kLeftShift, Op::kRightShift}), x,
                        partner(x));
        }
        return binary(one_of({Op::kFloorDiv, Op::kFloorMod, Op::kPow}), x, partner(x));
    }
  }

  Value moved(Value x) {
    const int64_t axis = any_axis(x);
    Shape shape = x.shape();
    Ints first(x.rank(), 0);
    Ints second(x.rank(), 0);
    switch (below(shape[axis] == 0 ? 3 : 5)) {
      case 0:
        first[axis] = below(10);
        second[any_axis(x)] = below(10);
        return pad(x, first, second, 1.5);
      case 1:
        shape[axis] = below(20);
        return concat({x, new_input(shape, x.dtype()), x.dtype() == kBool ? x : -x}, axis);
      case 2:
        shape.insert(shape.begin(), 1 + below(5));
        return broadcast_to(x, shape);
      case 3:
        return graph_.emit(
            Op::kWindow, {x},
            {attr::kAxis(axis), attr::kSize(std::min<int64_t>(shape[axis].value(), 3)), attr::kStride(1 + below(2))});
      default:
        std::ranges::fill(second, 1);
        first[axis] = below(shape[axis].value());
        second[axis] = one_of({1, 1, 2, -1});
        shape[axis] = second[axis] > 0 ? ceil_div(shape[axis] - first[axis], second[axis]) : first[axis] + 1;
        return graph_.emit(Op::kSlice, {x},
                           {attr::kBegin({first.begin(), first.end()}), attr::kStrides(second), attr::kShape(shape)});
    }
  }

  /// An infinity becomes an integer type's extreme. Few enough are strewn that some sums stay finite.
  void strew_awkward_numbers(Tensor& tensor) {
    const int64_t gap = one_of({3, 15, 15, 500});
    for (int64_t i = below(8); i < tensor.size(); i += 1 + below(gap)) {
      const double number = one_of({kNaN, kInf, -kInf, 0.0, -0.0, 1e-7, 1e-40, -1e-310, 3e38, -1.0});
      tensor.set(i, Scalar::of(tensor.dtype(), number));
    }
  }

  std::mt19937_64 random_;
  const bool is_for_npu_;
  const bool is_dynamic_;
  Bindings bindings_;
  TestGraph graph_;
  Values pool_;
  Values side_results_;
  /// The latest version of each input.
  Values assignable_;
};

}  // namespace

Case random_case(uint64_t seed, Repertoire repertoire) { return Generator(seed, repertoire).generate(seed % 2 == 1); }

std::vector<uint64_t> test_seeds(uint64_t usual, int shard, int shards) {
  const char* setting = std::getenv("GKFUSE_TEST_SEEDS");
  const std::string asked = setting != nullptr ? setting : std::to_string(usual);
  const size_t dash = asked.find('-');
  const uint64_t first = dash == std::string::npos ? 0 : std::stoull(asked);
  const uint64_t count = std::stoull(asked.substr(dash + 1)) - first;
  ensure(static_cast<int64_t>(count) > 0, "GKFUSE_TEST_SEEDS names some seeds");
  std::vector<uint64_t> seeds(count * (shard + 1) / shards - count * shard / shards);
  std::iota(seeds.begin(), seeds.end(), first + count * shard / shards);
  return seeds;
}

}  // namespace gkfuse
