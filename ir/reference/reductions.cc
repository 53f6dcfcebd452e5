#include "ir/reference/reductions.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ir/reduction.h"
#include "ir/reference/movement.h"
#include "ir/reference/ranges.h"
#include "ir/reference/scalar_ops.h"

namespace gkfuse {
namespace {

/// The longest run of terms that an implementation may add one after the other.
constexpr double kLongestBlock = 256;
constexpr double kRoundingsPerDoubling = 8;

/// What a sum of `terms` numbers, whose magnitudes total `magnitude`, may lose to rounding. A term may be rounded once
/// on its way in, then by each addition in its block, then a few times for each doubling of the length.
Real summation_error(DType dtype, int64_t terms, Real magnitude) {
  if (magnitude == 0) return 0;
  const auto count = static_cast<double>(terms);
  const FloatFormat format = float_format(widened(dtype));
  const double roundings = std::min(count + 1, kLongestBlock + kRoundingsPerDoubling * std::log2(count));
  return (magnitude * roundings / 2 + Real{format.smallest_normal()} * count) * format.epsilon();
}

/// The exact total of a sum's terms, of their lower and upper bounds, and of their finite magnitudes.
struct Totals {
  Real value = 0;
  Real low = 0;
  Real high = 0;
  Real magnitude = 0;
  int64_t terms = 0;

  void add(const Bounded& x, int64_t index) {
    const Real least = x.low.at(index).real();
    const Real most = x.high.at(index).real();
    value += x.value.at(index).real();
    low += least;
    high += most;
    magnitude += std::max(std::isfinite(least) ? std::abs(least) : 0, std::isfinite(most) ? std::abs(most) : 0);
    ++terms;
  }

  void store(Bounded& result, int64_t index) const {
    const DType dtype = result.value.dtype();
    const Real error = summation_error(dtype, terms, magnitude);
    const bool may_overflow = magnitude + error > float_format(widened(dtype)).largest();
    const Scalar least = Scalar::of(dtype, low - error);
    const Scalar most = Scalar::of(dtype, high + error);
    result.set(index, Scalar::of(dtype, value),
               may_overflow ? Range::anything(dtype) : Range{least, least}.hull({most, most}));
  }
};

/// A product's factors may be taken in any order, so it is certain only if no subset overflows or underflows.
struct Factors {
  Real value = 1;
  Real growing = 1;
  Real shrinking = 1;
  Real relative_error = 0;

  void add(const Bounded& x, int64_t index) {
    const Real factor = x.value.at(index).real();
    const Range range = x.range(index);
    value *= factor;
    if (factor != 0 && std::isfinite(factor)) (std::abs(factor) > 1 ? growing : shrinking) *= std::abs(factor);
    const Real inherited = range.is_exact() ? 0 : range.width() / std::abs(factor);
    relative_error =
        (1 + relative_error) * (1 + inherited) * (1 + float_format(widened(range.low.dtype)).epsilon()) - 1;
  }

  void store(Bounded& result, int64_t index) const {
    const DType dtype = result.value.dtype();
    const FloatFormat format = float_format(widened(dtype));
    const bool is_certain = relative_error < 1 && 2 * growing < format.largest() &&
                            shrinking * (1 - relative_error) > format.smallest_normal();
    const Scalar least = Scalar::of(dtype, value * (1 - relative_error));
    const Scalar most = Scalar::of(dtype, value * (1 + relative_error));
    result.set(index, Scalar::of(dtype, value),
               is_certain ? Range{least, least}.hull({most, most}) : Range::anything(dtype));
  }
};

/// Combines the elements of `x` into the results that `slot_of` names, or into none where it gives -1.
template <typename SlotOf>
Bounded combine(Op combiner, const Bounded& x, const TensorType& type, SlotOf slot_of) {
  Bounded result = Bounded::zeros(type);
  const auto each_element = [&](auto visit) {
    for (int64_t i = 0; i < x.value.size(); ++i) {
      if (const int64_t slot = slot_of(i); slot >= 0) visit(slot, i);
    }
  };
  const auto accumulate = [&](auto empty) {
    std::vector states(result.value.size(), empty);
    each_element([&](int64_t slot, int64_t i) { states[slot].add(x, i); });
    for (int64_t slot = 0; slot < result.value.size(); ++slot) states[slot].store(result, slot);
    return result;
  };
  if (is_float(type.dtype) && combiner == Op::kAdd) return accumulate(Totals{});
  if (is_float(type.dtype) && combiner == Op::kMul) return accumulate(Factors{});

  // Every order gives the same result.
  const Scalar identity = identity_of(combiner, type.dtype);
  for (int64_t slot = 0; slot < result.value.size(); ++slot) result.set(slot, identity, {identity, identity});
  each_element([&](int64_t slot, int64_t i) {
    const Scalar value = evaluate(combiner, type.dtype, {result.value.at(slot), x.value.at(i)});
    result.set(slot, value, result_range(combiner, type.dtype, std::array{result.range(slot), x.range(i)}));
  });
  return result;
}

/// Integers wrap, so every order gives the same result.
struct Wrapping {
  Op combiner;
  Scalar value;
  Range range = {value, value};

  void add(const Bounded& x, int64_t index) {
    range = result_range(combiner, value.dtype, std::array{range, x.range(index)});
    value = evaluate(combiner, value.dtype, {value, x.value.at(index)});
  }

  void store(Bounded& result, int64_t index) const { result.set(index, value, range); }
};

template <typename State>
Bounded running_results(const Bounded& x, const Attributes& attrs, const State& empty) {
  const Ints& shape = x.value.shape();
  const size_t axis = normalize_axis(attrs[attr::kAxis], shape.size());
  const int64_t stride = row_major_strides(shape)[axis];
  const bool is_exclusive = attrs[attr::kExclusive];
  const bool is_reversed = attrs[attr::kReverse];
  Bounded result = Bounded::zeros(x.value.type());
  for (int64_t line = 0; line * shape[axis] < x.value.size() && shape[axis] > 0; ++line) {
    State state = empty;
    for (int64_t step = 0; step < shape[axis]; ++step) {
      const int64_t along = is_reversed ? shape[axis] - 1 - step : step;
      const int64_t index = (line / stride * shape[axis] + along) * stride + line % stride;
      if (is_exclusive) state.store(result, index);
      state.add(x, index);
      if (!is_exclusive) state.store(result, index);
    }
  }
  return result;
}

template <typename Number>
std::vector<Number> multiply(const std::vector<Number>& a, const std::vector<Number>& b, const Ints& shape,
                             int64_t depth) {
  const int64_t rows = shape.end()[-2];
  const int64_t columns = shape.back();
  std::vector<Number> product(element_count({shape.begin(), shape.end()}).value());
  for (int64_t row = 0; row * columns < std::ssize(product); ++row) {
    for (int64_t k = 0; k < depth; ++k) {
      const Number left = a[row * depth + k];
      const Number* right = &b[(row / rows * depth + k) * columns];
      for (int64_t column = 0; column < columns; ++column) product[row * columns + column] += left * right[column];
    }
  }
  return product;
}

/// Multiplies the matrices that `read(operand, index)` gives.
template <typename Number, typename Read>
std::vector<Number> product_of(const Bounded& a, const Bounded& b, const Ints& shape, Read read) {
  const auto numbers = [&](const Bounded& x) {
    std::vector<Number> all(x.value.size());
    for (int64_t i = 0; i < x.value.size(); ++i) all[i] = static_cast<Number>(read(x, i));
    return all;
  };
  return multiply(numbers(a), numbers(b), shape, a.value.shape().back());
}

Real finite_magnitude(const Bounded& x, int64_t i) {
  const Real number = x.value.at(i).real();
  return std::isfinite(number) ? std::abs(number) : 0;
}

template <typename Number>
void contract_floats(const Bounded& a, const Bounded& b, Bounded& result) {
  const Ints& shape = result.value.shape();
  const auto value = product_of<Number>(a, b, shape, [](const Bounded& x, int64_t i) { return x.value.at(i).real(); });
  const auto magnitude = product_of<Number>(a, b, shape, finite_magnitude);
  const auto reach = [](const Bounded& x, int64_t i) { return finite_magnitude(x, i) + x.range(i).width(); };
  const bool is_exact = a.is_exact() && b.is_exact();
  const auto largest = is_exact ? magnitude : product_of<Number>(a, b, shape, reach);
  for (int64_t i = 0; i < result.value.size(); ++i) {
    const Real inherited = largest[i] - magnitude[i];
    const bool is_known = std::isfinite(inherited) && (is_exact || std::isfinite(value[i]));
    Totals{value[i], value[i] - inherited, value[i] + inherited, is_known ? largest[i] : INFINITY,
           a.value.shape().back()}
        .store(result, i);
  }
}

Bounded with_batch_of(const Bounded& x, Ints shape) {
  std::copy_n(x.value.shape().end() - 2, 2, shape.end() - 2);
  const Tensor value = broadcast_tensor(x.value, shape);
  if (x.is_exact()) return Bounded::exact(value);
  return {value, broadcast_tensor(x.low, shape), broadcast_tensor(x.high, shape)};
}

}  // namespace

Bounded reference_reduction(Op op, const Bounded& x, const Attributes& attrs, const TensorType& result) {
  const Ints& shape = x.value.shape();
  const std::vector<bool> reduced = reduced_axes(attrs, shape.size());
  return combine(combiner_of(op), x, result, [&](int64_t index) {
    int64_t slot = 0;
    int64_t stride = 1;
    for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
      if (reduced[axis]) continue;
      slot += index % shape[axis] * stride;
      stride *= shape[axis];
    }
    return slot;
  });
}

Bounded reference_scan(Op op, const Bounded& x, const Attributes& attrs) {
  const DType dtype = x.value.dtype();
  if (!is_float(dtype))
    return running_results(x, attrs, Wrapping{combiner_of(op), identity_of(combiner_of(op), dtype)});
  return op == Op::kCumSum ? running_results(x, attrs, Totals{}) : running_results(x, attrs, Factors{});
}

Bounded reference_segment_sum(const Bounded& x, const Bounded& ids, const TensorType& result) {
  const Ints shape = static_shape(result.shape);
  const int64_t inner = row_major_strides(shape)[0];
  Bounded sums = combine(Op::kAdd, x, result, [&](int64_t index) {
    const int64_t id = ids.value.at(index / inner).integer();
    return id >= 0 && id < shape[0] ? id * inner + index % inner : -1;
  });
  if (!ids.is_exact()) sums.forget_bounds();
  return sums;
}

Bounded reference_contraction(const Bounded& a, const Bounded& b, const TensorType& result) {
  Bounded product = Bounded::zeros(result);
  const Ints& shape = product.value.shape();
  const Bounded left = with_batch_of(a, shape);
  const Bounded right = with_batch_of(b, shape);
  if (result.dtype == DType::kFloat64) {
    contract_floats<Real>(left, right, product);
  } else if (is_float(result.dtype)) {
    contract_floats<double>(left, right, product);
  } else {
    const auto bits =
        product_of<uint64_t>(left, right, shape, [](const Bounded& x, int64_t i) { return x.value.at(i).bits; });
    for (int64_t i = 0; i < product.value.size(); ++i) product.value.set(i, Scalar::wrap(result.dtype, bits[i]));
    if (a.is_exact() && b.is_exact()) return Bounded::exact(product.value);
    product.forget_bounds();
  }
  return product;
}

}  // namespace gkfuse
