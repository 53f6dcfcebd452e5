#include "schedule/ascend/product.h"

#include <algorithm>

#include "fusion/kernel/overlaps.h"
#include "fusion/kernel/subspace.h"
#include "ir/errors.h"
#include "schedule/ascend/cube_nest.h"

namespace gkfuse::ascend {
namespace {

/// Which tensors are copied unless each of their sides lies evenly.
struct Evenness {
  bool of_operands;
  bool of_result;
};

void put_first(AxisSet axes, Side& side) {
  std::stable_partition(side.begin(), side.end(), [&](size_t axis) { return has_axis(axes, axis); });
}

class Splitter {
 public:
  Splitter(LoopSpace space, Evenness evenness) : space_(std::move(space)), evenness_(evenness), product_(space_) {
    const bool is_left_loaded = space_.terms[product_.left].kind == Term::Kind::kLoad;
    depth_ =
        by_stride(space_.terms[product_.sums].reduced, largest_load(is_left_loaded ? product_.left : product_.right));
  }

  /// Empty if the cube unit could not take what it leaves.
  std::optional<ProductParts> split() {
    const DType dtype = space_.terms[product_.left].dtype;
    if (!facts_of(Opcode::kMatmul).takes(dtype)) throw Unsupported("the NPU's cube unit has no {}", to_string(dtype));
    const Side rows = product_.rows;
    const Side columns = product_.columns;
    source_depth_ = depth_;
    std::optional<Term> left = evenness_.of_operands ? std::nullopt : image(product_.left, product_.rows);
    std::optional<Term> right = evenness_.of_operands || left ? std::nullopt : image(product_.right, product_.columns);
    if (!left) left = operand(product_.left, product_.rows);
    if (!right) right = operand(product_.right, product_.columns);
    const Store store =
        result(/*keeps_order=*/rows.back() == product_.rows.back() && columns.back() == product_.columns.back());
    space_.terms[product_.left] = *left;
    space_.terms[product_.right] = *right;
    space_.stores = {store};
    parts_.cube = tidied(space_);
    return fits_cube(parts_.cube) ? std::optional(std::move(parts_)) : std::nullopt;
  }

 private:
  Index largest_load(TermId root) const {
    const std::vector<bool> needed = space_.needed_by({root});
    Index largest = Index::zero(space_.axes.size());
    for (TermId id = 0; id < needed.size(); ++id) {
      const Term& term = space_.terms[id];
      if (needed[id] && term.kind == Term::Kind::kLoad && space_.points(term.axes) > space_.points(largest.axes()))
        largest = term.index;
    }
    return largest;
  }

  /// Adds a workspace to `space`, with the batch outermost and without the axes that are not in `axes`.
  Term workspace(LoopSpace& space, DType dtype, AxisSet axes, const Side& outer, const Side& inner) {
    Side order = product_.batch;
    for (const Side* side : {&outer, &inner}) order.insert(order.end(), side->begin(), side->end());
    std::erase_if(order, [&](size_t axis) { return !has_axis(axes, axis); });
    Term load = add_workspace(space, dtype, order);
    space_.buffers = space.buffers;
    return load;
  }

  /// The copy also repeats a factor that is broadcast along the depth.
  Term copied(LoopSpace space, TermId id, const Side& outer, const Side& inner) {
    Term copy =
        workspace(space, space.terms[id].dtype, space.terms[id].axes | set_of(outer) | set_of(inner), outer, inner);
    space.stores = {{copy.buffer, copy.index, id}};
    parts_.prologues.push_back(std::move(space));
    return copy;
  }

  /// Copies an operand that is read through windows just once, padded and with its channels last. Each tap then finds
  /// its matrix in that copy. The channels become the innermost axis of the side that they share with the taps.
  std::optional<Term> image(TermId id, Side& own) {
    const std::vector<Overlap> windows = find_windows(space_, id, set_of(own), set_of(depth_));
    AxisSet sliding = 0;
    for (const Overlap& window : windows) sliding |= axis_bit(window.coarse) | axis_bit(window.fine);
    const bool are_taps_summed = space_.points(sliding & set_of(depth_)) <= space_.points(sliding & set_of(own));
    Side& taps = are_taps_summed ? depth_ : own;
    if (windows.empty() || is_subset(set_of(taps), sliding)) return std::nullopt;
    put_first(sliding, taps);

    LoopSpace once = space_;
    for (const Overlap& window : windows) fold_overlap(once, window);
    const Side pixels = by_stride((set_of(own) | set_of(depth_)) & ~axis_bit(taps.back()), largest_load(id));
    Term copy = copied(std::move(once), id, pixels, {taps.back()});
    for (const auto& [coarse, fine, step] : windows) copy.index.strides[coarse] = copy.index.strides[fine] * step;
    copy.axes = space_.terms[id].axes;
    return copy;
  }

  Term operand(TermId id, const Side& own) {
    const Term& term = space_.terms[id];
    if (is_loadable(space_, term, own.back(), depth_.back()) &&
        (!evenness_.of_operands || (is_even(space_, own, term.index) && is_even(space_, depth_, term.index))))
      return term;
    // Filters keep the order of their taps and channels, which makes their copy a plain transpose.
    const bool is_reordered = depth_.back() != source_depth_.back();
    if (is_reordered && !is_too_long(space_.count(set_of(own)) * space_.count(taps_after_channels())))
      return copied(space_, id, source_depth_, own);

    const auto length = [&](const Side& side) { return space_.count(set_of(side)); };
    if (is_too_long(length(own)) && is_too_long(length(depth_)))
      throw Unsupported("the NPU's cube unit takes no matrix with both sides over {}", kMaxCubeStride);
    // The side that lies together is one that surely fits a pitch, and else the one that lies together in the source.
    const auto fits = [&](const Side& side) { return (kMaxCubeStride - length(side)).is_never_negative(); };
    bool is_transposed = largest_load(id).strides[own.back()] == 1;
    if (fits(own) != fits(depth_)) is_transposed = fits(own);
    if (is_too_long(length(own)) || is_too_long(length(depth_))) is_transposed = is_too_long(length(depth_));
    return is_transposed ? copied(space_, id, depth_, own) : copied(space_, id, own, depth_);
  }

  static bool is_too_long(const Extent& pitch) { return (kMaxCubeStride - pitch).is_negative_number(); }

  AxisSet taps_after_channels() const {
    return set_of(Side(std::ranges::find(source_depth_, depth_.back()) + 1, source_depth_.end()));
  }

  Store result(bool keeps_order) {
    const Store& store = space_.stores[0];
    const bool is_even_enough = !evenness_.of_result || (is_even(space_, product_.rows, store.index) &&
                                                         is_even(space_, product_.columns, store.index));
    if (space_.stores.size() == 1 && keeps_order && is_even_enough && finish_of(space_, product_, store.value) &&
        is_storable(space_, product_, store.index))
      return store;
    const Term sums = workspace(space_, DType::kFloat32, space_.all_axes(), product_.rows, product_.columns);
    parts_.epilogue = space_;
    parts_.epilogue->terms[product_.sums] = sums;
    return {sums.buffer, sums.index, product_.sums};
  }

  LoopSpace space_;
  const Evenness evenness_;
  Product product_;
  /// In the order for the cube unit, and in that of the operands.
  Side depth_;
  Side source_depth_;
  ProductParts parts_;
};

}  // namespace

std::vector<ProductParts> splits_of(const LoopSpace& space) {
  std::vector<ProductParts> splits;
  for (const Evenness evenness : {Evenness{true, true}, {true, false}, {false, true}, {false, false}}) {
    std::optional<ProductParts> parts = Splitter(space, evenness).split();
    if (!parts) continue;
    const auto is_same = [&](const ProductParts& other) { return to_string(other.cube) == to_string(parts->cube); };
    if (std::ranges::none_of(splits, is_same)) splits.push_back(*std::move(parts));
    if (splits[0].prologues.empty() && !splits[0].epilogue) break;  // There is no copy to save.
  }
  if (splits.empty()) throw Unsupported("the NPU's cube unit cannot load the factors");
  return splits;
}

}  // namespace gkfuse::ascend
