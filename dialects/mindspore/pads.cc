// Padding. Some primitives take the widths as a tensor, which the program may have captured. For a static operand,
// MindSpore fixes the result's shape by what that holds at first, but reads at each run how the padding is shared
// between the two ends. So where the tensor is no constant, or a mirror has a dynamic length, the elements are gathered
// by indices.
#include <algorithm>

#include "dialects/mindspore/rules.h"
#include "expanders/formula.h"
#include "ir/spelling.h"

namespace gkfuse::mindspore {
namespace {

/// How an axis is padded.
struct Margin {
  size_t axis;
  /// Of both ends together.
  int64_t width;
  /// Scalars: the widths before the first element, and after the last.
  Value head;
  Value tail;
};

/// Of the pair at `place` among the paddings.
Margin margin_of(const Arguments& a, size_t place, size_t axis) {
  const Ints usual = a.usual_integers("paddings");
  const Value all = reshape(a["paddings"].tensor(), {std::ssize(usual)});
  const auto width_at = [&](size_t index) {
    return cast(reshape(part_along(all, 0, static_cast<int64_t>(index), 1), {}), DType::kInt64);
  };
  return {axis, usual[2 * place] + usual[2 * place + 1], width_at(2 * place), width_at(2 * place + 1)};
}

/// Fails the run unless a mirror of `room` elements can fill either end.
Margin fitting(Margin margin, const Extent& room) {
  const Value most = count_like(margin.head, room);
  const auto is_amiss = [&](Value width) { return either(width < 0, binary(Op::kGreater, width, most)); };
  margin.head = failing_if(either(is_amiss(margin.head), is_amiss(margin.tail)), margin.head);
  return margin;
}

Value numbers_below(Value beside, const Extent& count) {
  return cast(places_along(beside.builder(), {count}, 0), DType::kInt64);
}

/// An index outside the axis gives zero.
Value gathered(Value x, size_t axis, Value indices) {
  return x.builder().emit(Op::kGather, {x, indices}, {attr::kAxis(static_cast<int64_t>(axis))});
}

/// For each place of the padded axis, where it lies from the first element.
Value offsets_of(Value x, const Margin& margin) {
  return numbers_below(x, x.shape()[margin.axis] + margin.width) - margin.head;
}

/// `skipped` is 1 if the mirror does not repeat the outermost element, and otherwise 0.
Value mirrored(Value x, const Margin& margin, int skipped) {
  const Value offset = offsets_of(x, margin);
  const Value last = count_like(offset, x.shape()[margin.axis] - 1);
  const Value source =
      select(offset < 0, (skipped - 1) - offset, select(offset > last, 2 * last + (1 - skipped) - offset, offset));
  return gathered(x, margin.axis, source);
}

/// The adjoint of `mirrored`.
Value folded_back(Value dy, const Margin& margin, int skipped) {
  const Extent length = dy.shape()[margin.axis] - margin.width;
  const Value place = numbers_below(dy, length);
  const Value last = count_like(place, length - 1);
  const auto image = [&](Value is_shown, Value offset) {
    return gathered(dy, margin.axis, select(is_shown, margin.head + offset, count_like(place, -1)));
  };
  return gathered(dy, margin.axis, margin.head + place) + image(place >= skipped, (skipped - 1) - place) +
         image(place <= last - skipped, 2 * last + (1 - skipped) - place);
}

/// Its paddings are a pair for each axis, from the first.
Values mirror(const Arguments& a, bool is_gradient) {
  const Ints pairs = a.usual_integers("paddings");
  const Shape shape = a.first().shape();
  const std::string mode = to_string(a["mode"]);
  const int skipped = equal_ignoring_case(mode, "reflect") ? 1 : 0;
  if (skipped == 0 && !equal_ignoring_case(mode, "symmetric"))
    throw BadInput("expected the mode REFLECT or SYMMETRIC, found '{}'", mode);
  if (pairs.size() != 2 * shape.size() || std::ranges::any_of(pairs, [](int64_t width) { return width < 0; }))
    throw BadInput("expected 'paddings' to hold {} pairs of widths", shape.size());

  Shape from_last_axis;
  std::vector<size_t> padded;
  for (size_t axis = shape.size(); axis-- > 0;) {
    from_last_axis.insert(from_last_axis.end(), {pairs[2 * axis], pairs[2 * axis + 1]});
    if (pairs[2 * axis] != 0 || pairs[2 * axis + 1] != 0) padded.push_back(axis);
  }
  if (a.is_known("paddings") && std::ranges::all_of(padded, [&](size_t axis) { return shape[axis].is_static(); }))
    return a.apply(is_gradient ? "PadV3Grad" : "PadV3", {a.first()}, {{"paddings", Item::of(from_last_axis)}});

  Value x = is_gradient ? cast(a.first(), widened(a.first().dtype())) : a.first();
  for (const size_t axis : padded) {
    const Margin margin = margin_of(a, axis, axis);
    x = is_gradient ? folded_back(x, margin, skipped) : mirrored(x, fitting(margin, shape[axis] - skipped), skipped);
  }
  return a.apply("Identity", {cast(x, a.first().dtype())});
}

/// Its paddings are pairs from the last axis back. The gradient of a crop has them as a tensor.
Values pad_v3(const Arguments& a) {
  const Value filler = a.in_result_type("value");
  const bool is_plain = a["mode"] == Item{std::string("constant")} && a["paddings_contiguous"] == Item{true};
  if (a.is_known("paddings") || !is_plain)
    return a.apply("PadV3", a["value"].is_none() ? Values{a.first()} : Values{a.first(), filler});
  const size_t count = a.usual_integers("paddings").size();
  Value x = a.first();
  if (count % 2 != 0 || count > 2 * x.rank()) throw BadInput("expected 'paddings' to hold at most {} pairs", x.rank());
  Value is_inside = filled(a.builder(), Scalar::of(DType::kBool, 1), x.shape());
  for (size_t place = 0; place < count / 2; ++place) {
    const Margin margin = margin_of(a, place, x.rank() - 1 - place);
    const Value source = offsets_of(x, margin);
    x = gathered(x, margin.axis, source);
    is_inside = gathered(is_inside, margin.axis, source);
  }
  return {select(is_inside, x, as_scalar(filler))};
}

}  // namespace

void add_pads(Rules& rules) {
  rules.add_alike({"Pad"});
  rules.add({"PadV3", "ConstantPadND"}, {"PadV3", {"x", "paddings", "value"}, pad_v3});
  rules.add_alike({"PadV3Grad"}, on_floats);
  rules.add({"MirrorPad"},
            {"PadV3", {"x", "paddings"}, [](const Arguments& a) { return mirror(a, /*is_gradient=*/false); }});
  rules.add(
      {"MirrorPadGrad"},
      on_floats({"PadV3Grad", {"dy", "paddings"}, [](const Arguments& a) { return mirror(a, /*is_gradient=*/true); }}));
}

}  // namespace gkfuse::mindspore
