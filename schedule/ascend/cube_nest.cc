// A side may have several axes, as the pixels of an image or the blocks of a layout do. Where they do not lie evenly,
// a load folds. Where it cannot, or the store is uneven, the outer axes leave the side and become loops of their own.
#include "schedule/ascend/cube_nest.h"

#include <algorithm>
#include <array>

#include "fusion/kernel/subspace.h"
#include "ir/errors.h"
#include "schedule/ascend/sizing.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

bool is_apply(const Term& term, Op op) { return term.kind == Kind::kApply && term.op == op; }

/// The term itself, unless it widens half precision.
TermId before_widening(const LoopSpace& space, TermId id) {
  const Term& term = space.terms[id];
  const bool widens =
      is_apply(term, Op::kCast) && term.dtype == DType::kFloat32 && is_half(space.terms[term.operands[0]].dtype);
  return widens ? term.operands[0] : id;
}

bool is_plain_load(const Term& term) { return term.kind == Kind::kLoad && term.operands.empty(); }

/// The operand of an elementwise term beside the one for which `is_known` holds.
std::optional<TermId> operand_beside(const Term& term, const auto& is_known) {
  if (is_known(term.operands[0])) return term.operands[1];
  return is_known(term.operands[1]) ? std::optional(term.operands[0]) : std::nullopt;
}

bool is_bias(const LoopSpace& space, const Product& product, const Term& term) {
  const auto runs_along = [&](const Side& side) {
    const AxisSet own = term.axes & ~set_of(product.batch);
    return own == set_of(side) && is_even(space, side, term.index) && term.index.strides[side.back()] == 1;
  };
  // The scalar unit has no bfloat16 to fill the other factor with.
  return is_plain_load(term) && term.dtype != DType::kBFloat16 &&
         (runs_along(product.rows) || runs_along(product.columns));
}

/// In the order of either operand, with the longest innermost axis that both can load. Empty if there is none.
Side depth_of(const LoopSpace& space, const Product& product) {
  const Term& left = space.terms[product.left];
  const Term& right = space.terms[product.right];
  const auto length = [&](const Side& side) { return side.empty() ? 0 : space.axes[side.back()].estimate(); };
  Side best;
  for (const Term* leader : {&left, &right}) {
    const Side depth = by_stride(space.terms[product.sums].reduced, leader->index);
    if (is_loadable(space, left, product.rows.back(), depth.back()) &&
        is_loadable(space, right, product.columns.back(), depth.back()) && length(depth) > length(best))
      best = depth;
  }
  return best;
}

class CubeWriter {
 public:
  explicit CubeWriter(const LoopSpace& space)
      : space_(space), product_(space), store_(space.stores[0]), depth_(depth_of(space, product_)) {
    const Term& left = space.terms[product_.left];
    const Term& right = space.terms[product_.right];
    shorten(product_.rows, {&left}, product_.batch);
    shorten(product_.columns, {&right}, product_.batch);
    shorten(depth_, {&left, &right}, outer_depth_);
  }

  Nest write() {
    Shape extents;
    for (const Side& side : sides()) extents.push_back(space_.count(set_of(side)));
    nest_ = {.extents = extents, .buffers = space_.buffers, .is_cube = true};
    for (Axis axis = 0; axis < std::ssize(extents); ++axis) nest_.order.push_back(axis);
    const auto row = static_cast<Axis>(product_.batch.size());
    const Axis column = row + 1;
    nest_.swept = axis_bit(extents.size()) - axis_bit(column + 1);
    const DType dtype = space_.terms[product_.left].dtype;
    const Step loads = {load(product_.left, {row, nest_.depth()}, Role::kStaged),
                        load(product_.right, {nest_.depth(), column}, Role::kStaged)};
    const TileId sums = nest_.add({DType::kFloat32, {row, column}, Role::kProduct, false, true});
    nest_.multiplying = multiply(loads, dtype, sums);

    const Finish finish = *finish_of(space_, Product(space_), store_.value);
    Step last = finish.bias ? add_bias(*finish.bias, sums) : Step{};
    last.push_back({.opcode = Opcode::kStore,
                    .operands = {sums},
                    .global = {store_.buffer, along_sides(store_.index)},
                    .rectifies = finish.rectifies});
    nest_.steps = {{}, loads, last};
    return std::move(nest_);
  }

 private:
  /// By axis of the nest.
  std::vector<Side> sides() const {
    std::vector<Side> all;
    for (const size_t axis : product_.batch) all.push_back({axis});
    all.insert(all.end(), {product_.rows, product_.columns});
    for (const size_t axis : outer_depth_) all.push_back({axis});
    all.push_back(depth_);
    return all;
  }

  /// Whether a load must start a new piece after the inner axes of a side. A run may not reach into the next one.
  bool folds_after(const Term& load, size_t outer, const Side& inner) const {
    const Shape& strides = load.index.strides;
    if (!is_even(space_, {outer, inner.front()}, load.index)) return true;
    const Extent run = space_.count(set_of(inner)) * space_.axes[outer];
    const auto is_reached = [&](const Side& other) {
      const Extent& pitch = strides[other.back()];
      return other.back() != inner.back() && pitch != 0 && !is_never_below_zero(pitch - run);
    };
    return strides[inner.back()] == 1 &&
           std::ranges::any_of(std::array{product_.rows, product_.columns, depth_}, is_reached);
  }

  void shorten(Side& side, const std::vector<const Term*>& loads, Side& loops) const {
    auto first = side.end() - 1;
    for (; first != side.begin(); --first) {
      const Side inner(first, side.end());
      const Extent period = space_.count(set_of(inner));
      const auto is_taken = [&](const Term* load) {
        const int64_t grain = load->index.strides[side.back()] == 1 ? kFractal : 1;
        return !folds_after(*load, first[-1], inner) || (period.is_static() && period.value() % grain == 0);
      };
      if (!is_even(space_, {first[-1], *first}, store_.index) || !std::ranges::all_of(loads, is_taken)) break;
    }
    loops.insert(loops.end(), side.begin(), first);
    side.erase(side.begin(), first);
  }

  Index along_sides(const Index& index) const {
    Index flat{index.offset, {}, {}};
    for (const Side& side : sides()) flat.strides.push_back(index.strides[side.back()]);
    return flat;
  }

  Instruction load(TermId id, Form form, Role role) {
    const Term& term = space_.terms[id];
    GlobalIndex global{term.buffer, along_sides(term.index)};
    for (const Axis axis : {form.rows, form.columns}) {
      const Side side = axis == kNoAxis ? Side{} : sides()[axis];
      for (size_t first = side.size(); first-- > 1;) {
        const Side inner(side.begin() + static_cast<ptrdiff_t>(first), side.end());
        if (!folds_after(term, side[first - 1], inner)) continue;
        const Shape& strides = term.index.strides;
        global.folds.push_back({axis, space_.count(set_of(inner)).value(),
                                strides[side[first - 1]] - strides[side[first]] * space_.axes[side[first]]});
      }
    }
    const TileId staged = nest_.add({term.dtype, form, role, global.stride(form.columns) != 1, true});
    return {.opcode = Opcode::kLoad, .result = staged, .global = std::move(global)};
  }

  /// The moves of two staged factors into L0, and their product.
  Step multiply(const Step& staging, DType dtype, TileId sums) {
    Step step;
    for (const Role role : {Role::kLeft, Role::kRight}) {
      const TileId staged = *staging[step.size()].result;
      step.push_back({.opcode = Opcode::kMove,
                      .result = nest_.add({dtype, nest_.tiles[staged].form, role, false, true}),
                      .operands = {staged}});
    }
    step.push_back({.opcode = Opcode::kMatmul, .result = sums, .operands = {*step[0].result, *step[1].result}});
    return step;
  }

  /// As a last product, of the bias with ones, which rounds just as an Add after the sum does. The bias table could
  /// only start the sum, where a large bias would cost the small terms their digits.
  Step add_bias(TermId id, TileId sums) {
    const Term& bias = space_.terms[id];
    const auto [row, column] = nest_.tiles[sums].form;
    Step step;
    for (const Form form : {Form{row, kNoAxis}, Form{kNoAxis, column}}) {
      const bool is_own = (bias.axes & set_of(sides()[std::max(form.rows, form.columns)])) != 0;
      step.push_back(is_own ? load(id, form, Role::kBias)
                            : Instruction{.opcode = Opcode::kFill,
                                          .result = nest_.add({bias.dtype, form, Role::kBias, false, true}),
                                          .scalar = Scalar::of(bias.dtype, 1)});
    }
    std::ranges::copy(multiply(step, bias.dtype, sums), std::back_inserter(step));
    return step;
  }

  const LoopSpace& space_;
  Product product_;
  const Store& store_;
  Side depth_;
  Side outer_depth_;
  Nest nest_;
};

}  // namespace

AxisSet set_of(const Side& side) {
  AxisSet set = 0;
  for (const size_t axis : side) set |= axis_bit(axis);
  return set;
}

Product::Product(const LoopSpace& space)
    : sums(std::ranges::find(space.terms, Kind::kReduce, &Term::kind) - space.terms.begin()),
      left(space.terms[space.terms[sums].operands[0]].operands[0]),
      right(space.terms[space.terms[sums].operands[0]].operands[1]) {
  if (space.terms[before_widening(space, left)].dtype == space.terms[before_widening(space, right)].dtype) {
    left = before_widening(space, left);
    right = before_widening(space, right);
  }
  const Index& result = space.stores[0].index;
  const AxisSet kept = space.terms[sums].axes;
  const auto only = [&](TermId own, TermId other) { return space.terms[own].axes & ~space.terms[other].axes & kept; };
  if (has_axis(only(left, right), by_stride(kept, result).back())) std::swap(left, right);
  rows = by_stride(only(left, right), result);
  columns = by_stride(only(right, left), result);
  batch = by_stride(kept & ~set_of(rows) & ~set_of(columns), result);
}

std::optional<Finish> finish_of(const LoopSpace& space, const Product& product, TermId value) {
  const DType stored = space.terms[value].dtype;
  if (!facts_of(Opcode::kMatmul).takes(stored)) return std::nullopt;
  const auto is_zero = [&](TermId id) {
    return space.terms[id].kind == Kind::kConstant && space.terms[id].constant.bits == 0;
  };
  Finish finish;
  // A ReLU gives the same before a rounding as after it.
  for (std::optional<TermId> id = value; id;) {
    if (id == product.sums) return finish;
    const Term& term = space.terms[*id];
    if (is_apply(term, Op::kCast) && (term.dtype == stored || term.dtype == DType::kFloat32)) {
      id = term.operands[0];
    } else if (is_apply(term, Op::kMaximum)) {
      finish.rectifies = true;
      id = operand_beside(term, is_zero);
    } else if (is_apply(term, Op::kAdd)) {
      const std::optional<TermId> added = operand_beside(term, [&](TermId other) { return other == product.sums; });
      if (!added) break;
      finish.bias = before_widening(space, *added);
      id = is_bias(space, product, space.terms[*finish.bias]) ? std::optional(product.sums) : std::nullopt;
    } else {
      break;
    }
  }
  return std::nullopt;
}

bool is_loadable(const LoopSpace& space, const Term& term, size_t one, size_t other) {
  const auto has_runs = [&](size_t along, size_t across) {
    const Extent& pitch = term.index.strides[across];
    return term.index.strides[along] == 1 && is_never_below_zero(pitch - space.axes[along]) &&
           !(kMaxCubeStride - pitch).is_negative_number();
  };
  return is_plain_load(term) && (has_runs(one, other) || has_runs(other, one));
}

bool is_storable(const LoopSpace& space, const Product& product, const Index& index) {
  const Extent& pitch = index.strides[product.rows.back()];
  return index.strides[product.columns.back()] == 1 &&
         is_never_below_zero(pitch - space.axes[product.columns.back()]) && !(INT32_MAX - pitch).is_negative_number();
}

bool is_even(const LoopSpace& space, const Side& side, const Index& index) {
  const auto is_uneven = [&](size_t outer, size_t inner) {
    return index.strides[outer] != index.strides[inner] * space.axes[inner];
  };
  return std::ranges::adjacent_find(side, is_uneven) == side.end();
}

bool fits_cube(const LoopSpace& space) {
  const Product product(space);
  const Store& store = space.stores[0];
  return !product.rows.empty() && !product.columns.empty() && !depth_of(space, product).empty() &&
         is_storable(space, product, store.index) && finish_of(space, product, store.value);
}

Nest cube_nest(const LoopSpace& space) { return CubeWriter(space).write(); }

bool has_matmul(const LoopSpace& space) {
  return std::ranges::any_of(space.terms, [&](const Term& term) { return is_matmul(space, term); });
}

}  // namespace gkfuse::ascend
