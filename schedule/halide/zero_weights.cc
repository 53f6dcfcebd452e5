#include "schedule/halide/zero_weights.h"

#include "schedule/cpu/packing.h"
#include "schedule/halide/access.h"

namespace gkfuse {
namespace {

/// Whether any of `count` vectors has a lane that is not zero.
Expr any_nonzero(Scope& scope, Halide::Type type, const Expr& count,
                 const std::function<Expr(const Expr& number)>& vector) {
  const Halide::Type word = Halide::UInt(type.bits());
  const std::string found = scope.allocate(word, type.lanes());
  const Expr so_far = load(found, word, run_of(position(0), type.lanes()));
  scope.add(store(found, position(0), hl::make_zero(so_far.type())));
  scope.repeat(count, [&](Scope& step, const Expr& i) {
    step.add(store(found, position(0), so_far | bits_as(word, vector(i))));
  });
  // The sign of a zero does not count.
  return scope.bind(any_lane((so_far << 1) != 0));
}

}  // namespace

void note_finiteness(Scope& scope, const std::string& values, Halide::Type panel, const Extent& count) {
  const Expr has_other = any_nonzero(scope, panel, position(count), [&](const Expr& i) {
    return load(values, panel.element_of(), run_of(i * position(panel.lanes()), panel.lanes())) * hl::make_zero(panel);
  });
  scope.add(store(scratch_name(kFinitenessPiece), position(0), converted(Halide::UInt(8), !has_other)));
}

Expr without_trailing_zeros(Scope& scope, const Place& weights, const Extent& pitch, const Expr& rows,
                            const Extent& length, Halide::Type panel) {
  const Expr width = position(panel.lanes());
  const Expr k = position(length);
  const std::string rest = scope.allocate(Halide::Int(64), 1);
  const Expr end = load(rest, Halide::Int(64), position(0));
  scope.add(store(rest, position(0), k));
  const Expr is_finite = load(scratch_name(kFinitenessPiece), Halide::UInt(8), position(0)) != 0;
  const Expr steps = Halide::select(is_finite, Halide::div_round_to_zero(k - position(1), width), position(0));
  scope.repeat(steps, [&](Scope& step, const Expr& i) {
    Scope look(step, 0);
    const Expr first = look.bind(k - (i + position(1)) * width);
    const Expr has_other = any_nonzero(look, panel, rows, [&](const Expr& row) {
      return load(weights.buffer, panel.element_of(),
                  run_of(weights.position + row * position(pitch) + first, panel.lanes()));
    });
    look.add(hl::IfThenElse::make(!has_other, store(rest, position(0), first)));
    step.add(hl::IfThenElse::make(end == k - i * width, look.finish()));
  });
  return scope.bind(end);
}

}  // namespace gkfuse
