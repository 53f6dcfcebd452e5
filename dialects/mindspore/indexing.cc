// Operators that find indices or follow them.
#include <algorithm>
#include <array>
#include <cmath>

#include "dialects/mindspore/rules.h"
#include "expanders/formula.h"
#include "expanders/indexing.h"
#include "expanders/operators.h"

namespace gkfuse::mindspore {
namespace {

Values gather(const Arguments& a) {
  if (!a["batch_dims"].is_none() && a.integer("batch_dims") != 0) {
    throw Unsupported("'batch_dims' is {}, which gkfuse does not take", a.integer("batch_dims"));
  }
  return a.apply("Gather", a.tensors(2));
}

Values embedding(const Arguments& a) {
  if (!a["max_norm"].is_none()) throw Unsupported("with 'max_norm' it rescales its weight");
  return a.apply("Gather", {a["weight"].tensor(), a.first()});
}

/// An index outside its part of the table gives zeros.
Values embedding_lookup(const Arguments& a) {
  const Value indices = cast(a["indices"].tensor(), DType::kInt64);
  return {a.builder().emit(Op::kGather, {a.first(), indices - a.integer("offset")})};
}

Values scatter_nd(const Arguments& a) {
  return a.apply("ScatterNd", a.tensors(2), {{"shape", asked_shape(a, "shape")}});
}

/// `x` plus what `scatter` makes of the updates, rounded once. Subtracting the opposite keeps a -0 that nothing names.
Values plus_scattered(Value x, Value updates, const std::function<Value(Value)>& scatter) {
  if (!is_float(x.dtype())) return {x + scatter(updates)};
  const DType wide = widened(x.dtype());
  return {cast(cast(x, wide) - scatter(-cast(updates, wide)), x.dtype())};
}

Values scatter_add(const Arguments& a) {
  return plus_scattered(a.first(), a["updates"].tensor(), [&](Value updates) {
    return a.builder().emit(builtin_operators().at("ScatterNd"), {a["indices"].tensor(), updates},
                            {attr::kShape(a.first().shape())})[0];
  });
}

Values scatter_elements(const Arguments& a) {
  const Value index = a["index"].tensor();
  const Value updates =
      a["updates"].is_number() ? broadcast_to(a.in_result_type("updates"), index.shape()) : a["updates"].tensor();
  const Item reduce = a.named("reduce");
  if (reduce.is_none() || reduce == Item{std::string("none")})
    return a.apply("ScatterElements", {a.first(), index, updates});
  if (reduce != Item{std::string("add")} || !is_float(a.first().dtype()))
    throw Unsupported("it only replaces elements, or adds floats");
  return plus_scattered(a.first(), updates, [&](Value addends) {
    return a.builder().emit(builtin_operators().at("GatherDGradV2"), {cast(a.first(), addends.dtype()), index, addends},
                            {{"dim", a.integer("dim")}})[0];
  });
}

Rule scattering(const std::vector<std::string>& parameters) {
  const auto place_of = [&](std::string_view name) -> size_t {
    return std::ranges::find(parameters, name) - parameters.begin();
  };
  const Policy policy = [index = place_of("index"), dim = place_of("dim")](const Call& call) {
    const Shape shape = shape_at(call, 0);
    const bool is_few = dim < call.arguments.size() &&
                        has_few_in_each_line(shape, shape_at(call, index),
                                             normalize_axis(call.arguments[dim].extent().value(), shape.size()));
    return is_few ? nullptr : "MindSpore scatters faster, unless each line of the tensor has up to 4 indices";
  };
  return {"ScatterElements", parameters, scatter_elements, policy};
}

/// The place and the value of the maximum or the minimum along an axis. On the CPU each NaN is skipped, unless it
/// comes first.
Values extreme(const Arguments& a, bool is_greatest, Value x, const Item& axis, const Item& keeps_axis) {
  if (a.is_on_cpu() && is_float(x.dtype())) {
    const Value places = places_along(a.builder(), x.shape(), normalize_axis(axis.extent().value(), x.rank()));
    x = select(both(unary(Op::kIsNan, x), places > 0),
               a.builder().constant(x.dtype(), is_greatest ? -INFINITY : INFINITY), x);
  }
  const Value value =
      a.apply(is_greatest ? "ReduceMax" : "ReduceMin", {x}, {{"axis", axis}, {"keep_dims", keeps_axis}})[0];
  const Value place =
      a.apply(is_greatest ? "Argmax" : "Argmin", {x}, {{"axis", axis}, {"output_type", {std::string("int64")}}})[0];
  return {reshape(place, value.shape()), value};
}

Item or_else(const Item& item, int64_t usual) { return item.is_none() ? Item{Extent(usual)} : item; }

void add_extremes(Rules& rules, bool is_greatest, const std::array<const char*, 4>& names) {
  const auto& [place_only, place_of_all, place_first, value_first] = names;
  rules.add({place_only},
            {place_only, {"x", "axis", "output_type"}, [=](const Arguments& a) {
               return Values{cast(extreme(a, is_greatest, a.first(), or_else(a["axis"], -1), {})[0], a.result_dtype())};
             }});
  // Without an axis, it takes the tensor as one row.
  rules.add({place_of_all}, {place_only, {"x", "axis", "keep_dims"}, [=](const Arguments& a) {
                               const bool is_flat = a["axis"].is_none();
                               const Value x =
                                   is_flat ? reshape(a.first(), {element_count(a.first().shape())}) : a.first();
                               const Value place = extreme(a, is_greatest, x, or_else(a["axis"], 0),
                                                           is_flat ? Item{false} : a["keep_dims"])[0];
                               return Values{cast(place, a.result_dtype())};
                             }});
  for (const size_t place_at : {0, 1}) {
    rules.add({place_at == 0 ? place_first : value_first},
              {place_first, {"x", "axis", "keep_dims"}, [=](const Arguments& a) {
                 const Values found = extreme(a, is_greatest, a.first(), or_else(a["axis"], 0), a["keep_dims"]);
                 const Value place = cast(found[0], a.result_dtype(place_at));
                 return place_at == 0 ? Values{place, found[1]} : Values{found[1], place};
               }});
  }
}

}  // namespace

void add_indexing(Rules& rules) {
  rules.add({"OneHot"}, of_operands("OneHot", {"indices", "depth", "on", "off", "axis"}, {"indices", "on", "off"}));
  rules.add({"Gather", "GatherV2"}, {"Gather", {"x", "indices", "axis", "batch_dims"}, gather});
  rules.add({"Embedding"},
            {"Gather", {"indices", "weight", "padding_idx", "max_norm", "norm_type", "scale_grad_by_freq"}, embedding});
  rules.add({"EmbeddingLookup"}, {"GatherOrZero", {"x", "indices", "offset"}, embedding_lookup});
  rules.add_alike({"TensorScatterUpdate", "GatherNd", "UnsortedSegmentSum"});
  rules.add({"ScatterNd"}, {"ScatterNd", {"indices", "updates", "shape"}, scatter_nd});
  rules.add({"TensorScatterAdd"}, {"ScatterNd", {"x", "indices", "updates"}, scatter_add});
  rules.add({"GatherD"}, of_operands("GatherD", {"x", "dim", "index"}, {"x", "index"}));
  rules.add({"GatherDGradV2"}, of_operands("GatherDGradV2", {"x", "dim", "index", "dy"}, {"x", "index", "dy"}));
  add_extremes(rules, /*is_greatest=*/true, {"Argmax", "ArgMaxExt", "ArgMaxWithValue", "MaxDim"});
  add_extremes(rules, /*is_greatest=*/false, {"Argmin", "ArgMinExt", "ArgMinWithValue", "MinDim"});
  rules.add({"Scatter", "ScatterValue"}, scattering({"x", "dim", "index", "updates", "reduce"}));
  rules.add({"TensorScatterElements"}, scattering({"x", "index", "updates", "dim", "reduce"}));
}

}  // namespace gkfuse::mindspore
