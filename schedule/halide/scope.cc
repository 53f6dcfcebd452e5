#include "schedule/halide/scope.h"

namespace gkfuse {
namespace {

/// A length is not negative, and an unsigned division needs no correction.
Expr quotient(const Expr& length, int64_t divisor) {
  const std::optional<int64_t> known = hl::as_const_int(length);
  if (known) return position(*known / divisor);
  const auto as_unsigned = [](const Expr& x) { return converted(Halide::UInt(64), x); };
  return converted(Halide::Int(64), Halide::div_round_to_zero(as_unsigned(length), as_unsigned(position(divisor))));
}

}  // namespace

Interval part_of(const Interval& whole, const Expr& number, int64_t size) {
  const std::optional<int64_t> length = hl::as_const_int(whole.length);
  if (length.value_or(kEndless) <= size) return {position(0), whole.begin, whole.length};
  const Expr skipped = number * position(size);
  const bool is_even = size == 1 || (length && *length % size == 0);
  return {number, whole.begin + skipped,
          is_even ? position(size) : Halide::min(position(size), whole.length - skipped)};
}

Expr count_parts(const Interval& whole, int64_t size) {
  if (size >= kEndless) return position(1);
  const std::optional<int64_t> length = hl::as_const_int(whole.length);
  return quotient(length ? position(*length + size - 1) : whole.length + position(size - 1), size);
}

Scope::Scope(Scope& parent, AxisSet axes)
    : space_(parent.space_),
      machine_(parent.machine_),
      parent_(&parent),
      own_axes_(axes),
      tiling_(parent.tiling_),
      tiles_(parent.tiles_) {}

Scope::Scope(Scope& parent, size_t axis, const Expr& start) : Scope(parent, 0) {
  parent_ = nullptr;
  keeps_terms_ = true;
  tiles_[axis].start = bind(start);
}

Expr Scope::bind(const Expr& value) {
  if (hl::is_const(value) || value.as<hl::Variable>() != nullptr) return value;
  // Registers keep their own names, so that a later slice finds them.
  if (std::vector<Expr> parts = parts_of(value); parts.size() > 1) {
    for (Expr& part : parts) part = bind(part);
    return concatenate(parts);
  }
  if (const auto* uniform = value.as<hl::Broadcast>()) return splat(bind(uniform->value), uniform->lanes);
  const std::string name = hl::unique_name('v');
  bind(name, value);
  return hl::Variable::make(value.type(), name);
}

void Scope::bind(const std::string& name, const Expr& value) { steps_.push_back({.name = name, .value = value}); }
void Scope::add(const Stmt& statement) { steps_.push_back({.statement = statement}); }

std::string Scope::allocate(Halide::Type element, int count) {
  return steps_.emplace_back(Step{.name = hl::unique_name('a'), .element = element, .size = count}).name;
}

Stmt Scope::finish() const {
  Stmt rest = hl::Evaluate::make(0);
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (step->value.defined()) {
      rest = hl::LetStmt::make(step->name, step->value, rest);
    } else if (step->statement.defined()) {
      rest = hl::Block::make(step->statement, rest);
    } else {
      rest = hl::Allocate::make(step->name, step->element, Halide::MemoryType::Stack, {step->size}, hl::const_true(),
                                rest);
    }
  }
  return rest;
}

Expr Scope::finish(Expr result) const {
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step)
    result = hl::Let::make(step->name, step->value, result);
  return result;
}

void Scope::repeat(const Expr& count, const std::function<void(Scope&, const Expr&)>& body) {
  if (hl::is_const_zero(count)) return;
  Scope inner(*this, 0);
  if (hl::is_const_one(count)) {
    body(inner, position(0));
    return add(inner.finish());
  }
  const std::string name = hl::unique_name('i');
  body(inner, converted(Halide::Int(64), hl::Variable::make(Halide::Int(32), name)));
  add(hl::For::make(name, 0, converted(Halide::Int(32), count), hl::ForType::Serial, Halide::Partition::Never,
                    Halide::DeviceAPI::None, inner.finish()));
}

void Scope::for_blocks(std::span<const size_t> axes, const Ints& sizes, Block block,
                       const std::function<void(Scope&, const Block&)>& body) {
  if (axes.empty()) return body(*this, block);
  const size_t axis = axes[0];
  repeat(count_parts(block[axis], sizes[axis]), [&](Scope& inner, const Expr& number) {
    const Interval part = part_of(block[axis], number, sizes[axis]);
    block[axis] = {part.number, inner.bind(part.begin), inner.bind(part.length)};
    inner.for_blocks(axes.subspan(1), sizes, block, body);
  });
}

void Scope::for_tiles(const Tiling& tiling, std::span<const size_t> axes, const Block& block, const Body& body) {
  if (axes.empty()) return body(*this);
  const size_t axis = axes[0];
  const Interval& interval = block[axis];
  const auto tile_at = [&](Scope& outer, const Expr& start, int64_t count, const Expr& inside = {}) {
    Scope inner(outer, axis_bit(axis));
    inner.tiling_ = &tiling;
    inner.tiles_[axis] = {inner.bind(start), static_cast<int>(count), inside};
    inner.for_tiles(tiling, axes.subspan(1), block, body);
    return inner.finish();
  };
  const int64_t tile = tiling.tile[axis];
  const Expr whole_tiles = bind(quotient(interval.length, tile));
  repeat(whole_tiles, [&](Scope& loop, const Expr& number) {
    loop.add(tile_at(loop, interval.begin + number * position(tile), tile));
  });
  const Extent& extent = space_.axes[axis];
  if (extent.divided_by(tile)) return;
  const Expr end = interval.begin + interval.length;
  if (extent.is_static()) {
    const int64_t ragged = extent.value() % tile;
    return add(hl::IfThenElse::make(end == position(extent), tile_at(*this, position(extent - ragged), ragged)));
  }
  const int64_t step = axis != tiling.order.back() ? 1 : tile % machine_.lanes() == 0 ? machine_.lanes() : tile;
  const Expr tail = bind(interval.begin + whole_tiles * position(tile));
  repeat(count_parts({.length = end - tail}, step), [&](Scope& loop, const Expr& number) {
    const Expr start = loop.bind(tail + number * position(step));
    loop.add(tile_at(loop, start, step, step == 1 ? Expr() : loop.bind(converted(Halide::Int(32), end - start))));
  });
}

Expr Scope::mask(const Lanes& lanes, int first, int count) const {
  for (const LaneAxis& entry : lanes) {
    if (!tiles_[entry.axis].inside.defined()) continue;
    std::vector<Expr> coordinates(count);
    for (int lane = 0; lane < count; ++lane) coordinates[lane] = coordinate(lanes, first + lane, entry.axis);
    return concatenate(coordinates) < splat(tiles_[entry.axis].inside, count);
  }
  return {};
}

Lanes Scope::lanes(AxisSet axes) const {
  Lanes found;
  if (tiling_ == nullptr) return found;
  for (const size_t axis : tiling_->order) {
    if (has_axis(axes, axis) && tiles_[axis].count > 1) found.push_back({axis, tiles_[axis].count});
  }
  return found;
}

Scope& Scope::home(AxisSet axes) { return keeps_terms_ || (own_axes_ & axes) != 0 ? *this : parent_->home(axes); }

Expr Scope::find(TermId term) const {
  const auto known = terms_.find(term);
  if (known != terms_.end()) return known->second;
  return parent_ != nullptr ? parent_->find(term) : Expr();
}

}  // namespace gkfuse
