// Operators that make, reshape, slice or join tensors, and the views among them.
#include <algorithm>

#include "dialects/mindspore/rules.h"
#include "expanders/formula.h"
#include "ir/limits.h"

namespace gkfuse::mindspore {
namespace {

Rule sharing(Shares shares, Rule rule) {
  rule.shares = shares;
  return rule;
}

Rule view(Rule rule) { return sharing(Shares::kAlways, std::move(rule)); }

Values reshape_rule(const Arguments& a) {
  return a.apply("Reshape", {a.first()}, {{"shape", Item::of(asked_shape(a, "shape", 1).shape())}});
}

Values flatten(const Arguments& a) {
  const Shape shape = a.first().shape();
  if (shape.empty()) return {reshape(a.first(), {1})};
  const auto first = shape.begin() + static_cast<ptrdiff_t>(a.axis("start_dim"));
  const auto end = std::max(first, shape.begin() + static_cast<ptrdiff_t>(a.axis("end_dim"))) + 1;
  const Shape flat = joined({{shape.begin(), first}, {element_count({first, end})}, {end, shape.end()}});
  return {a.builder().emit(Op::kReshape, {a.first()}, {attr::kShape(flat)})};
}

Values broadcast_rule(const Arguments& a) {
  return a.apply("BroadcastTo", {a.first()}, {{"shape", Item::of(asked_shape(a, "shape").shape())}});
}

Rule filling(std::vector<std::string> parameters, double number = 0) {
  return {"BroadcastTo", std::move(parameters), [=](const Arguments& a) {
            const Value filler = as_scalar(a.in_result_type("value", number));
            return Values{broadcast_to(filler, asked_shape(a, "shape").shape())};
          }};
}

Rule filling_like(double number) {
  return {"BroadcastTo", {"x", "dtype"}, [=](const Arguments& a) {
            return Values{filled(a.builder(), Scalar::of(a.result_dtype(), number), a.first().shape())};
          }};
}

Values swap_axes(const Arguments& a) {
  Ints perm = axis_range(0, a.first().rank());
  if (!perm.empty()) std::swap(perm[a.axis("dim0")], perm[a.axis("dim1")]);
  return {transpose(a.first(), perm)};
}

/// `x[..., begin:end:step]` along the axis `dim`, or with `shrinks`, `x[..., begin]`.
Value slice_along(const Arguments& a, const Extent& begin, const Extent& end, int64_t step, bool shrinks = false) {
  const size_t axis = a.axis("dim");
  const auto last = [&](const Extent& before, const Extent& extent) {
    Shape list(axis, before);
    list.push_back(extent);
    return Item::of(list);
  };
  const Item whole_axes{Extent((int64_t{1} << axis) - 1)};
  return a.apply("StridedSlice", {a.first()},
                 {{"begin", last(0, begin)},
                  {"end", last(0, end)},
                  {"strides", last(1, step)},
                  {"begin_mask", whole_axes},
                  {"end_mask", whole_axes},
                  {"shrink_axis_mask", {Extent(shrinks ? int64_t{1} << axis : 0)}}})[0];
}

Values slice_view(const Arguments& a) {
  return {slice_along(a, a["start"].extent(), a["end"].extent(), a.integer("step"))};
}

Values select_view(const Arguments& a) { return {slice_along(a, a["index"].extent(), 0, 1, /*shrinks=*/true)}; }

Values narrow(const Arguments& a) {
  Shape shape = a.first().shape();
  Shape begin(shape.size());
  const size_t axis = a.axis("dim");
  const Extent start = a["start"].extent();
  begin[axis] = start.is_negative_number() ? shape[axis] + start : start;
  shape[axis] = a["length"].extent();
  return {subsample(a.first(), begin, Ints(shape.size(), 1), shape)};
}

/// The last part may be shorter.
Values split_every(const Arguments& a, int64_t size) {
  if (size < 1) throw BadInput("cannot split into parts of {}", size);
  const int64_t length = a.first().shape()[a.axis("dim")].value();
  limit::kOperators.check(length / size);
  Shape sizes(length / size, size);
  if (length % size != 0) sizes.emplace_back(length % size);
  return a.apply("SplitWithSize", {a.first()}, {{"split_size", Item::of(sizes)}});
}

Values chunk(const Arguments& a) {
  const int64_t length = a.first().shape()[a.axis("dim")].value();
  return split_every(a, a.integer("chunks") < 1 ? 0 : ceil_div(Extent(length), a.integer("chunks")).value());
}

Values split_tensor(const Arguments& a) { return split_every(a, a.integer("split_size")); }

Values strided_slice_grad(const Arguments& a) {
  return a.apply("StridedSliceGrad", {a.first()}, {{"shape", asked_shape(a, "shape")}});
}

Values slice_grad(const Arguments& a) {
  const Value x = a["x"].tensor();
  const Shape begin = a["begin"].shape();
  if (begin.size() != x.rank()) throw BadInput("expected 'begin' to have {} entries", x.rank());
  return {embed(filled(a.builder(), Scalar::of(a.first().dtype(), 0), x.shape()), a.first(), begin, Ints(x.rank(), 1))};
}

Values eye(const Arguments& a) {
  const Value zeros = filled(a.builder(), Scalar::of(a.result_dtype(), 0), {a["n"].extent(), a["m"].extent()});
  return {cast(equal(above_diagonal(zeros), 0), zeros.dtype())};
}

Values scalar_to_tensor(const Arguments& a) { return {a.in_result_type("x")}; }

Values range(const Arguments& a) {
  if (a["start"].as<Extent>() == nullptr || a["end"].as<Extent>() == nullptr || a["step"].as<Extent>() == nullptr)
    throw Unsupported("its bounds are no integers that gkfuse knows");
  const int64_t step = a.integer("step");
  const Extent span = (a["end"].extent() - a["start"].extent()) * (step < 0 ? -1 : 1);
  if (step == 0 || !span.is_never_negative()) throw Unsupported("its end may lie before its start");
  const Extent count = ceil_div(span, std::abs(step));
  if (!a["maxlen"].is_none() && (a.integer("maxlen") - count).is_negative_number())
    throw BadInput("it has over {} numbers", a.integer("maxlen"));
  const Value places = cast(places_along(a.builder(), {count}, 0), DType::kInt64);
  return {cast(places * count_like(places, step) + count_like(places, a["start"].extent()), a.result_dtype())};
}

Values vector_of(const Arguments& a, const Items& numbers) {
  Values parts;
  for (const Item& number : numbers) {
    parts.push_back(reshape(cast(to_tensor(a.builder(), number, a.result_dtype()), a.result_dtype()), {1}));
  }
  return {parts.empty() ? a.builder().constant(Tensor(a.result_dtype(), {0})) : concat(parts, 0)};
}

Values tuple_to_tensor(const Arguments& a) { return vector_of(a, a["x"].list()); }
Values tensor_shape(const Arguments& a) { return vector_of(a, Item::of(a.first().shape()).list()); }

void add_reshapes(Rules& rules) {
  const auto free = [](Rule rule) { return sharing(Shares::kIfOnlyRead, std::move(rule)); };
  rules.add({"Reshape", "View"}, free({"Reshape", {"x", "shape"}, reshape_rule}));
  for (const char* op : {"ExpandDims", "Squeeze", "Flatten"}) rules.add({op}, free(like(op)));
  rules.add({"FlattenExt"}, free({"Reshape", {"x", "start_dim", "end_dim"}, flatten}));
  rules.add({"ExpandDimsView"}, view(like("ExpandDims")));
  rules.add({"BroadcastTo"}, {"BroadcastTo", {"x", "shape"}, broadcast_rule});
  rules.add({"BroadcastToView"}, view({"BroadcastTo", {"x", "shape"}, broadcast_rule}));
  rules.add({"TransposeView"}, view(like("Transpose")));
  rules.add({"TransposeExtView"}, view({"Transpose", {"x", "dim0", "dim1"}, swap_axes}));
  rules.add({"TensorMove", "Identity", "Clone"}, like("Identity"));
  rules.add({"Contiguous"}, sharing(Shares::kUnlessView, like("Identity")));
  rules.add_alike({"Transpose", "Tile", "Concat", "Stack"});
  rules.add({"StackExt"}, like("Stack"));
}

void add_slices(Rules& rules) {
  rules.add_alike({"Slice", "StridedSlice", "Split", "SplitWithSize", "Unstack", "ReverseV2", "Roll", "Tril", "Triu"});
  rules.add({"SliceGrad"}, {"Slice", {"dy", "x", "begin", "size"}, slice_grad});
  rules.add({"StridedSliceGrad"}, {"StridedSliceGrad", like("StridedSliceGrad").parameters, strided_slice_grad});
  rules.add({"TensorCopySlices"}, like("StridedSliceUpdate"));
  rules.add({"NarrowView"}, view({"Slice", {"x", "dim", "start", "length"}, narrow}));
  rules.add({"SliceExtView"}, view({"Slice", {"x", "dim", "start", "end", "step"}, slice_view}));
  rules.add({"SelectExtView"}, view({"Slice", {"x", "dim", "index"}, select_view}));
  rules.add({"ChunkView"}, view({"SplitWithSize", {"x", "chunks", "dim"}, chunk}));
  rules.add({"SplitTensorView"}, view({"SplitWithSize", {"x", "split_size", "dim"}, split_tensor}));
  rules.add({"SplitWithSizeView"}, view(like("SplitWithSize")));
  rules.add({"UnstackExtView"}, view(like("Unstack")));
}

}  // namespace

void add_arrays(Rules& rules) {
  add_reshapes(rules);
  add_slices(rules);
  rules.add({"FillV2", "FillScalar"}, filling({"shape", "value", "dtype"}));
  rules.add({"Zeros"}, filling({"shape", "dtype"}));
  rules.add({"Ones"}, filling({"shape", "dtype"}, 1));
  rules.add({"ZerosLike", "ZerosLikeExt"}, filling_like(0));
  rules.add({"OnesLike", "OnesLikeExt"}, filling_like(1));
  rules.add({"Eye"}, {"BroadcastTo", {"n", "m", "dtype"}, eye});
  rules.add({"Range"}, {"Identity", {"start", "end", "step", "maxlen"}, range});
  rules.add({"Arange"}, {"Identity", {"start", "end", "step", "dtype"}, range});
  rules.add({"TensorShape"}, {"Identity", {"x", "dtype"}, tensor_shape});
  rules.add({"ScalarToTensor"}, {"Identity", {"x", "dtype"}, scalar_to_tensor});
  rules.add({"TupleToTensor", "tuple_to_array"}, {"Identity", {"x", "dtype"}, tuple_to_tensor});
}

}  // namespace gkfuse::mindspore
