// Sort and TopK. A job takes them only where gkfuse is faster, and MindSpore's order of equal elements is a stable one.
#include "dialects/mindspore/rules.h"
#include "expanders/formula.h"

namespace gkfuse::mindspore {
namespace {

/// In elements. On two cores with AVX2, gkfuse sorts float32 rows of 128 3.5 times as fast as MindSpore, and rows of
/// 256 no faster. It takes twice as long on int64.
constexpr int64_t kLongestSortedAxis = 64;

Item attribute_of(const Call& call, std::string_view name) {
  const auto found = call.attributes.find(name);
  return found != call.attributes.end() ? found->second : Item{};
}

/// Throws a Refusal if the call has no such axis.
Extent sorted_length(const Call& call) {
  const Shape shape = shape_at(call, 0);
  const Item axis = attribute_of(call, "axis");
  return shape[normalize_axis(axis.is_none() ? -1 : axis.extent().value(), shape.size())];
}

const char* sort_policy(const Call& call) {
  const Extent length = sorted_length(call);
  return length.is_static() && length.value() <= kLongestSortedAxis ? nullptr
                                                                    : "MindSpore sorts a long or dynamic axis faster";
}

/// MindSpore's kernel sorts whole rows if it is asked for over half of each, as it is in the gradient of Sort.
bool sorts_whole_rows(const Extent& length, int64_t count, const Item& is_sorted) {
  return length.is_static() && count > length.value() / 2 && is_sorted != Item{false};
}

const char* top_k_policy(const Call& call) {
  const Ints kept = call.results.empty() ? Ints{} : call.results[0].shape.value_or(Ints{});
  if (kept.empty() || !sorts_whole_rows(sorted_length(call), kept.back(), attribute_of(call, "sorted")))
    return "MindSpore's kernel has an order of its own for equal elements";
  return sort_policy(call);
}

Values top_k(const Arguments& a) {
  Value x = a.first();
  const Extent count = Item::of(a.usual_integers("k")).extent();
  if (!a.is_known("k")) x = failing_if(!equal(a["k"].tensor(), count.value()), x);
  if (x.rank() == 0 || !sorts_whole_rows(x.shape().back(), count.value(), a["sorted"]))
    return a.apply("TopK", {x}, {{"k", {count}}});
  Values sorted = a.apply("Sort", {x}, {{"descending", {true}}});
  for (Value& result : sorted) result = part_along(result, x.rank() - 1, 0, count);
  return sorted;
}

}  // namespace

void add_sorts(Rules& rules) {
  rules.add({"Sort"}, kept(like("Sort"), sort_policy));
  rules.add({"TopK"}, kept({"TopK", {"x", "k", "sorted"}, top_k}, top_k_policy));
}

}  // namespace gkfuse::mindspore
