// Scaled dot-product attention and its gradient. Clustering makes one kernel of the operators that they expand to.
#include <cmath>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<double> kScale{"scale"};
constexpr Attr<bool> kIsCausal{"is_causal"};
constexpr Attr<double> kKeepProb{"keep_prob"};

/// Works on [..., key heads, queries for each key head, length, width], so that keys broadcast within their groups.
class Attention {
 public:
  /// `operands` are q, k and v, and perhaps the two masks.
  Attention(std::span<const Value> operands, const Attributes& attrs) : attrs_(attrs) {
    const Shape q = operands[0].shape();
    const Shape k = operands[1].shape();
    if (q.size() < 3) throw BadInput("expected 'q' to have heads, a length and a width, found {}", to_string(q));
    require_rank(operands[1], q.size(), "k");
    require_rank(operands[2], q.size(), "v");
    const Shape batch(q.begin(), q.end() - 3);
    const Extent& key_heads = k.end()[-3];
    const std::optional<Extent> group = q.end()[-3].divided_by(key_heads);
    if (!group && !key_heads.is_static())
      require_shape(operands[1], joined({batch, {q.end()[-3], k.end()[-2], k.back()}}), "k");
    if (!group)
      throw BadInput("expected the heads of 'k' to divide those of 'q', found {} and {}", to_string(k), to_string(q));
    require_shape(operands[1], joined({batch, {key_heads, k.end()[-2], q.back()}}), "k");
    require_shape(operands[2], joined({batch, {key_heads, k.end()[-2], operands[2].shape().back()}}), "v");
    heads_ = joined({batch, {key_heads, *group}});
    scores_ = joined({batch, {q.end()[-3], q.end()[-2], k.end()[-2]}});
    q_ = grouped(operands[0]);
    k_ = shared(operands[1]);
    v_ = shared(operands[2]);
    weights_ = softmax_parts(masked_scores(operands.subspan(3)), {-1}).probability;
    if (operands.size() > 4) kept_ = cast(grouped(broadcast_to(operands[4], scores_)), DType::kBool);
  }

  Value result() const { return ungrouped(contract(dropped(weights_), v_)); }

  Values gradients(Value dy) const {
    require_shape(dy, joined({{scores_.begin(), scores_.end() - 1}, {v_.shape().back()}}), "dy");
    dy = grouped(dy);
    const Value dweights = dropped(contract(dy, transposed(v_)));
    Value dscores = weights_ * (dweights - sum(dweights * weights_, {-1}));
    if (visible_) dscores = keep_where(*visible_, dscores);
    dscores = scaled(dscores);
    return {ungrouped(contract(dscores, k_)), over_all_queries(dscores, q_), over_all_queries(dropped(weights_), dy)};
  }

 private:
  static Shape matrix_of(Value x) {
    const Shape shape = x.shape();
    return {shape.end() - 2, shape.end()};
  }

  Value grouped(Value x) const { return reshape(x, joined({heads_, matrix_of(x)})); }
  Value shared(Value x) const { return reshape(x, joined({{heads_.begin(), heads_.end() - 1}, {1}, matrix_of(x)})); }
  Value ungrouped(Value x) const { return reshape(x, joined({{scores_.begin(), scores_.end() - 2}, matrix_of(x)})); }

  /// The transpose of `a` times `b`, summed over the queries of each key head.
  Value over_all_queries(Value a, Value b) const {
    const auto stacked = [&](Value x) {
      const Shape matrix = matrix_of(x);
      return reshape(x, joined({{heads_.begin(), heads_.end() - 1}, {heads_.back() * matrix[0], matrix[1]}}));
    };
    return contract(transposed(stacked(a)), stacked(b));
  }

  Value scaled(Value x) const {
    if (attrs_[kScale] != 0) return x * attrs_[kScale];
    const Extent width = q_.shape().back();
    return width.is_static() ? x * (1 / std::sqrt(static_cast<double>(width.value()))) : x / sqrt(count_like(x, width));
  }

  Value dropped(Value x) const { return kept_ ? keep_where(*kept_, x * (1 / attrs_[kKeepProb])) : x; }

  Value masked_scores(std::span<const Value> masks) {
    Value scores = scaled(contract(q_, transposed(k_)));
    Builder& builder = scores.builder();
    if (!masks.empty()) {
      const Value mask = grouped(broadcast_to(masks[0], scores_));
      if (mask.dtype() == DType::kBool) visible_ = mask;
      if (mask.dtype() != DType::kBool) scores = scores + mask;
    }
    if (attrs_[kIsCausal]) {
      const Shape square = matrix_of(scores);
      const Value is_past = places_along(builder, square, 1) <= places_along(builder, square, 0);
      visible_ = visible_ ? both(*visible_, is_past) : is_past;
    }
    return visible_ ? select(*visible_, scores, builder.constant(scores.dtype(), -INFINITY)) : scores;
  }

  const Attributes& attrs_;
  Shape heads_;
  /// As the user sees them, with one axis of heads.
  Shape scores_;
  Value q_;
  Value k_;
  Value v_;
  Value weights_;
  std::optional<Value> visible_;
  std::optional<Value> kept_;
};

Values attention(const Values& operands, const Attributes& attrs) { return {Attention(operands, attrs).result()}; }

Values attention_grad(const Values& operands, const Attributes& attrs) {
  return Attention(std::span(operands).subspan(1), attrs).gradients(operands[0]);
}

}  // namespace

std::vector<OpDef> attention_ops() {
  const std::vector<AttrDef> attrs = {kScale.or_else(0), kIsCausal.or_else(false), kKeepProb.or_else(1)};
  return {
      {.name = "Attention",
       .operands = {"q", "k", "v", "mask?", "kept?"},
       .attrs = attrs,
       .formula = attention,
       .note =
           "`softmax(q k^T * scale + mask) v`, on `[..., heads, length, width]`. k and v may have fewer heads, each of "
           "which serves a run of the queries' heads. A `scale` of 0 means `1/sqrt(width)`. A boolean mask is true "
           "where a key is seen, and with `is_causal` query i sees the keys up to i. A query that sees none gives "
           "NaN. `kept` is a dropout mask for the weights, which are then divided by `keep_prob`."},
      {.name = "AttentionGrad",
       .operands = {"dy", "q", "k", "v", "mask?", "kept?"},
       .attrs = attrs,
       .formula = attention_grad,
       .note = "Gives the gradients of q, k and v."},
  };
}

}  // namespace gkfuse
