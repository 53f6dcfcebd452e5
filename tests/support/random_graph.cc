#include "tests/support/random_graph.h"

#include <algorithm>
#include <random>

#include "tests/support/testing.h"

namespace gkfuse {
namespace {

constexpr int64_t kMaxElements = 60000;

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  Graph generate() {
    Shape shape(1 + below(4));
    for (Extent& extent : shape) extent = any_extent();
    while (element_count(shape).value() > kMaxElements) shape.erase(shape.begin());
    pool_ = {new_input(shape, one_of({kFloat32, kFloat32, kFloat32, kFloat16, kBFloat16, kFloat64, kInt32, kInt8,
                                      kUInt16, kInt64, kBool}))};
    for (int64_t steps = 1 + below(12); steps > 0; --steps) {
      const Value result = step(below(3) > 0 ? pool_.back() : pool_[below(std::ssize(pool_))]);
      if (element_count(result.shape()).value() <= 4 * kMaxElements && result.rank() <= 6) pool_.push_back(result);
    }
    Values outputs = {pool_.back()};
    for (int64_t more = below(3); more > 0; --more) outputs.push_back(pool_[below(std::ssize(pool_))]);
    return graph_.with_outputs(outputs);
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % std::max<int64_t>(limit, 1)); }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  int64_t any_extent() {
    return below(60) == 0 ? 0 : one_of({1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 31, 32, 33, 40, 64, 100, 257, 2100});
  }
  int64_t any_axis(Value x) { return below(static_cast<int64_t>(x.rank())); }

  Value new_input(const Shape& shape, DType dtype) { return assignable_.emplace_back(graph_.in(shape, dtype)); }

  /// A value that broadcasts against `x`, from the graph so far if there is one.
  Value partner(Value x) {
    Values fitting;
    for (const Value other : pool_) {
      try {
        if (element_count(broadcast(x.shape(), other.shape())).value() <= kMaxElements) fitting.push_back(other);
      } catch (const BadInput&) {
        continue;
      }
    }
    if (below(6) == 0) return graph_.constant(x.dtype(), one_of({0.0, -0.0, 1.0, 2.0, 0.5, -3.0}));
    if (!fitting.empty() && below(3) > 0) return cast(fitting[below(std::ssize(fitting))], x.dtype());
    Shape shape = x.shape();
    for (Extent& extent : shape) extent = below(3) == 0 ? 1 : extent;
    return new_input(shape, x.dtype());
  }

  Value step(Value x) {
    if (x.rank() == 0) return reshape(x, {1});
    if (x.dtype() == kBool) return on_mask(x);
    const int64_t choice = below(21);
    if (choice < 5)
      return binary(one_of({Op::kAdd, Op::kSub, Op::kMul, Op::kMaximum, Op::kMinimum, Op::kDiv}), x, partner(x));
    if (choice < 7)
      return unary(is_float(x.dtype()) ? one_of({Op::kTanh, Op::kSigmoid, Op::kNeg, Op::kErf}) : Op::kAbs, x);
    if (choice < 10) return reduced(x);
    if (choice < 12) return transposed(x);
    if (choice < 13) return reshaped(x);
    if (choice < 14) return cast(x, one_of({kFloat32, kFloat32, kFloat16, kBFloat16, kFloat64, kInt32}));
    if (choice < 15) return keep_where(x > partner(x), x);
    if (choice < 16) return updated(x);
    if (choice < 17) return multiplied(x);
    if (choice < 18) return x <= partner(x);
    return moved(x);
  }

  Value on_mask(Value x) {
    const int64_t choice = below(8);
    if (choice < 1) return binary(one_of({Op::kLogicalAnd, Op::kLogicalOr}), x, partner(x));
    if (choice < 2) return reduce(one_of({Op::kReduceAny, Op::kReduceAll}), x, {any_axis(x)});
    if (choice < 3) return transposed(x);
    if (choice < 4) return cast(x, one_of({kFloat32, kFloat16, kUInt8}));
    if (choice < 5) return keep_where(x, new_input(x.shape(), one_of({kFloat32, kFloat16, kInt8})));
    return moved(x);
  }

  Value reduced(Value x) {
    Ints axes = {any_axis(x)};
    while (below(3) == 0) axes.push_back(any_axis(x));
    const Op op = one_of({Op::kReduceSum, Op::kReduceSum, Op::kReduceMax, Op::kReduceMin});
    return graph_.emit(op, {x}, {attr::kAxes(axes), attr::kKeepDims(below(4) > 0)});
  }

  Value transposed(Value x) {
    Ints perm = axis_range(0, x.rank());
    for (int64_t i = 1; i < std::ssize(perm); ++i) std::swap(perm[i], perm[below(i + 1)]);
    return transpose(x, perm);
  }

  Value reshaped(Value x) {
    int64_t rest = element_count(x.shape()).value();
    Shape shape;
    for (int tries = 0; tries < 4; ++tries) {
      if (const int64_t factor = any_extent(); factor > 0 && rest % factor == 0) {
        shape.emplace_back(factor);
        rest /= factor;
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
    if (x.rank() < 2 || x.shape().back().value() > 300) return x;
    const int64_t columns = one_of({1, 3, 16, 17, 40});
    const Value weight = below(2) == 0 ? new_input({x.shape().back(), columns}, x.dtype())
                                       : transpose(new_input({columns, x.shape().back()}, x.dtype()), {1, 0});
    return graph_.emit(Op::kContract, {x, weight});
  }

  Value moved(Value x) {
    const int64_t axis = any_axis(x);
    Shape shape = x.shape();
    const int64_t length = shape[axis].value();
    Ints first(x.rank(), 0);
    Ints second(x.rank(), 0);
    switch (below(length == 0 ? 3 : 6)) {
      case 0:
        first[axis] = below(10);
        second[any_axis(x)] = below(10);
        return graph_.emit(Op::kPad, {x}, {attr::kHead(first), attr::kTail(second), attr::kPadValue(1.5)});
      case 1:
        shape[axis] = below(20);
        return graph_.emit(Op::kConcat, {x, new_input(shape, x.dtype()), x.dtype() == kBool ? x : -x},
                           {attr::kAxis(axis)});
      case 2:
        return graph_.emit(Op::kGather, {x, new_input({1 + below(12)}, kInt32) - 1}, {attr::kAxis(axis)});
      case 3:
        return graph_.emit(Op::kWindow, {x},
                           {attr::kAxis(axis), attr::kSize(std::min<int64_t>(length, 3)), attr::kStride(1 + below(2))});
      case 4:
        if (x.dtype() == kBool) x = cast(x, kInt32);
        return graph_.emit(Op::kSegmentSum, {x, new_input({shape[0]}, kInt32) - 1}, {attr::kNumSegments(5)});
      default:
        std::ranges::fill(second, 1);
        first[axis] = below(length);
        second[axis] = one_of({1, 1, 2, -1});
        shape[axis] = second[axis] > 0 ? ceil_div(length - first[axis], second[axis]) : first[axis] + 1;
        return graph_.emit(Op::kSlice, {x}, {attr::kBegin(first), attr::kStrides(second), attr::kShape(shape)});
    }
  }

  std::mt19937_64 random_;
  TestGraph graph_;
  Values pool_;
  /// The latest version of each input.
  Values assignable_;
};

}  // namespace

Graph random_graph(uint64_t seed) { return Generator(seed).generate(); }

}  // namespace gkfuse
