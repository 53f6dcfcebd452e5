#include "schedule/halide/register_tile.h"

#include <span>

#include "ir/memory.h"
#include "schedule/halide/intrinsics.h"

namespace gkfuse {
namespace {

/// Loops with so few steps in all are written out, as for a window of 3 by 3.
constexpr int64_t kWrittenSteps = 9;

using Loop = RegisterTile::Loop;

class TileWriter {
 public:
  TileWriter(const RegisterTile& tile, Scope& scope)
      : tile_(tile),
        element_(tile.vector.element_of()),
        lanes_(tile.vector.lanes()),
        rows_(static_cast<int>(tile.rows.size())),
        registers_(scope.allocate(element_, rows_ * tile.vectors * lanes_)) {}

  void emit(Scope& scope) const {
    for (int y = 0; y < rows_; ++y) {
      for (int x = 0; x < tile_.vectors; ++x) scope.add(store(registers_, slot(y, x), hl::make_zero(tile_.vector)));
      prefetch_near(scope, {tile_.sums.buffer, sum_at(y, 0)}, element_, tile_.vectors * lanes_);
    }
    emit_loops(scope, tile_.loops, position(0), position(0));
    const Stmt first = write_sums(/*adds=*/false);
    scope.add(hl::is_const_one(tile_.is_first)
                  ? first
                  : hl::IfThenElse::make(tile_.is_first, first, write_sums(/*adds=*/true)));
  }

 private:
  Expr slot(int y, int x) const { return position((int64_t{y} * tile_.vectors + x) * lanes_); }
  Expr running(int y, int x) const { return load(registers_, element_, run_of(slot(y, x), lanes_)); }
  Expr sum_at(int y, int x) const { return tile_.sums.position + position(tile_.sums_pitch * y + int64_t{x} * lanes_); }

  Stmt write_sums(bool adds) const {
    std::vector<Stmt> stores;
    for (int y = 0; y < rows_; ++y) {
      for (int x = 0; x < tile_.vectors; ++x) {
        const Expr earlier = load(tile_.sums.buffer, element_, run_of(sum_at(y, x), lanes_));
        stores.push_back(store(tile_.sums.buffer, sum_at(y, x), adds ? earlier + running(y, x) : running(y, x)));
      }
    }
    return hl::Block::make(stores);
  }

  Expr read_right(const Expr& at, int x) const {
    const Expr columns = hl::Ramp::make(x * lanes_, 1, lanes_);
    return load(tile_.right.buffer, element_, run_of(at + position(int64_t{x} * lanes_), lanes_),
                tile_.right_columns.defined() ? columns < splat(tile_.right_columns, lanes_) : Expr());
  }

  void emit_step(Scope& step, const Expr& left, const Expr& right) const {
    const Expr at = tile_.right.position + right;
    if (tile_.right_lead != 0)
      prefetch_near(step, {tile_.right.buffer, at + position(tile_.right_lead)}, element_, tile_.vectors * lanes_);
    std::vector<Expr> b(tile_.vectors);
    for (int x = 0; x < tile_.vectors; ++x) b[x] = step.bind(read_right(at, x));
    for (int y = 0; y < rows_; ++y) {
      const Place& row = tile_.rows[y];
      const Expr shared = tile_.is_depthwise ? Expr() : step.bind(load(row.buffer, element_, row.position + left));
      for (int x = 0; x < tile_.vectors; ++x) {
        const Expr a = shared.defined() ? splat(shared, lanes_)
                                        : load(row.buffer, element_,
                                               run_of(row.position + left + position(int64_t{x} * lanes_), lanes_));
        step.add(store(registers_, slot(y, x), intrinsics::fma(a, b[x], running(y, x))));
      }
    }
  }

  static bool are_short(std::span<const Loop> loops) {
    int64_t steps = 1;
    for (const Loop& loop : loops) steps *= hl::as_const_int(loop.length).value_or(kWrittenSteps + 1);
    return steps <= kWrittenSteps;
  }

  void emit_loops(Scope& scope, std::span<const Loop> loops, const Expr& left, const Expr& right) const {
    if (loops.empty()) return emit_step(scope, left, right);
    const Loop& loop = loops[0];
    const auto body = [&](Scope& inner, const Expr& k) {
      emit_loops(inner, loops.subspan(1), inner.bind(left + k * position(loop.left_stride)),
                 inner.bind(right + k * position(loop.right_stride)));
    };
    if (are_short(loops)) {
      for (int64_t k = 0; k < *hl::as_const_int(loop.length); ++k) body(scope, position(k));
      return;
    }
    if (loops.size() > 1) return scope.repeat(loop.length, body);
    const Expr unrolled = position(RegisterTile::kUnrolledSteps);
    const Expr whole = scope.bind(Halide::div_round_to_zero(loop.length, unrolled));
    scope.repeat(whole, [&](Scope& steps, const Expr& i) {
      if (tile_.look_ahead) tile_.look_ahead(steps, i);
      for (int64_t k = 0; k < RegisterTile::kUnrolledSteps; ++k) body(steps, i * unrolled + position(k));
    });
    if (loop.multiple % RegisterTile::kUnrolledSteps == 0) return;
    scope.repeat(loop.length - whole * unrolled, [&](Scope& step, const Expr& k) { body(step, whole * unrolled + k); });
  }

  const RegisterTile& tile_;
  const Halide::Type element_;
  const int lanes_;
  const int rows_;
  const std::string registers_;
};

}  // namespace

void RegisterTile::emit(Scope& scope) const { TileWriter(*this, scope).emit(scope); }

void prefetch_near(Scope& scope, const Place& place, Halide::Type element, int count) {
  for (int64_t done = 0; done < int64_t{count} * element.bytes(); done += kCacheLineBytes) {
    const Expr bytes = place.position * position(element.bytes()) + position(done);
    scope.add(intrinsics::prefetch(byte_address(place.buffer, bytes), intrinsics::Cache::kFirstLevel));
  }
}

}  // namespace gkfuse
