#include "schedule/ascend/emitter.h"

#include <algorithm>

namespace gkfuse::ascend {
namespace {

/// The opcodes of one operator.
struct Family {
  Opcode of_tiles;
  std::optional<Opcode> with_scalar = {};
  Opcode along_rows = Opcode::kRowSum;
  Opcode along_columns = Opcode::kColumnSum;
};

// TDIVS may multiply by the reciprocal, which rounds twice.
Family family_of(Op op) {
  using enum Opcode;
  if (op == Op::kMaximum) return {kMax, kMaxScalar, kRowMax, kColumnMax};
  if (op == Op::kMinimum) return {kMin, kMinScalar, kRowMin, kColumnMin};
  if (op == Op::kAdd) return {kAdd, kAddScalar};
  if (op == Op::kMul) return {kMul, kMulScalar};
  return {op == Op::kSub ? kSub : kDiv};
}

}  // namespace

Operand Emitter::emit(Instruction instruction, DType dtype, Form form) {
  instruction.result = nest_.add({dtype, form});
  return of_tile(*step_.emplace_back(std::move(instruction)).result);
}

Operand Emitter::emit_once(Instruction instruction, DType dtype, Form form) {
  const auto [entry, is_new] = known_.try_emplace(
      {instruction.opcode, instruction.operands[0], dtype, instruction.mode, form.rows, form.columns});
  if (is_new) entry->second = emit(std::move(instruction), dtype, form).tile;
  return of_tile(entry->second);
}

Operand Emitter::load(DType dtype, Form form, GlobalIndex index) {
  const TileId tile = nest_.add({dtype, form, Role::kLoaded});
  step_.push_back({.opcode = Opcode::kLoad, .result = tile, .global = std::move(index)});
  return of_tile(tile);
}

Operand Emitter::evaluate(TermId term, DType dtype, Form form) {
  const TileId tile = nest_.add({dtype, form, Role::kEvaluated});
  step_.push_back({.opcode = Opcode::kEvaluate, .result = tile, .term = term});
  return of_tile(tile);
}

void Emitter::store(Operand value, GlobalIndex index, bool is_atomic) {
  const Role role = nest_.tiles[value.tile].role;
  if (role != Role::kLocal && role != Role::kStored) value = unary(Opcode::kMove, value);
  nest_.tiles[value.tile].role = Role::kStored;
  step_.push_back(
      {.opcode = Opcode::kStore, .operands = {value.tile}, .global = std::move(index), .is_atomic = is_atomic});
}

Operand Emitter::spread(Operand value, Form form) {
  if (value.constant) {
    // The scalar unit has no bfloat16.
    const DType dtype = value.dtype == DType::kBFloat16 ? DType::kFloat32 : value.dtype;
    return convert(emit({.opcode = Opcode::kFill, .scalar = *convert(value, dtype).constant}, dtype, form),
                   value.dtype);
  }
  if (value.form == form) return value;
  value = as_number(value);
  if (const Form wide{value.form.rows, form.columns}; value.form != wide) {
    // TROWEXPAND goes through the scalar unit, which can issue no load meanwhile. A product with ones is exact too.
    const auto ones = [&] { return spread(constant(value.dtype, 1), wide); };
    value = facts_of(Opcode::kFillBlocks).takes(value.dtype)
                ? *with_broadcast(Opcode::kMul, ones(), value)
                : emit_once({.opcode = Opcode::kRowExpand, .operands = {value.tile}}, value.dtype, wide);
  }
  if (value.form.rows == form.rows) return value;
  return emit_once({.opcode = Opcode::kColumnExpand, .operands = {value.tile}}, value.dtype, form);
}

Operand Emitter::transpose(Operand value) {
  const TileId scratch = nest_.add({.dtype = value.dtype, .form = value.form, .has_whole_fractals = true});
  return emit({.opcode = Opcode::kTranspose, .operands = {value.tile}, .scratch = scratch}, value.dtype,
              value.form.transposed());
}

Operand Emitter::convert(Operand value, DType dtype, Op rounding) {
  if (value.dtype == dtype) return value;
  if (value.constant && is_float(dtype)) return constant(dtype, value.constant->real());
  return emit_once({.opcode = Opcode::kConvert, .operands = {spread(value, value.form).tile}, .mode = rounding}, dtype,
                   value.form);
}

Operand Emitter::as_number(Operand value) {
  if (value.dtype != DType::kBool) return value;
  return select(value, constant(DType::kFloat16, 1), constant(DType::kFloat16, 0));
}

Operand Emitter::unary(Opcode opcode, Operand value) {
  return emit({.opcode = opcode, .operands = {spread(value, value.form).tile}}, value.dtype, value.form);
}

std::optional<Operand> Emitter::with_broadcast(Opcode opcode, Operand a, Operand b) {
  if (a.constant || b.constant || !facts_of(Opcode::kFillBlocks).takes(a.dtype) || a.form.columns == kNoAxis)
    return std::nullopt;
  if (a.form.rows != kNoAxis && b.form == Form{kNoAxis, a.form.columns})
    return emit({.opcode = opcode, .operands = {a.tile, b.tile}, .broadcast = Broadcast::kAlongColumns}, a.dtype,
                a.form);
  if (b.form != Form{a.form.rows, kNoAxis}) return std::nullopt;
  const auto [blocks, is_new] = in_blocks_.try_emplace(b.tile);
  if (is_new) {
    const TileId in_a_row = b.form.rows == kNoAxis ? b.tile : transpose(b).tile;
    blocks->second = emit({.opcode = Opcode::kFillBlocks, .operands = {in_a_row}}, b.dtype, b.form).tile;
    nest_.tiles[blocks->second].fills_blocks = true;
  }
  return emit({.opcode = opcode, .operands = {a.tile, blocks->second}, .broadcast = Broadcast::kAlongRows}, a.dtype,
              a.form);
}

Operand Emitter::binary(Op op, Operand a, Operand b) {
  if (op == Op::kSub && is_float(a.dtype) && b.constant)
    return binary(Op::kAdd, a, constant(b.dtype, -b.constant->real()));
  const Family family = family_of(op);
  const Form form = a.form.joined(b.form);
  if (family.with_scalar && (a.constant || (a.form != form && b.form == form && !b.constant))) std::swap(a, b);
  if (const std::optional<Operand> result = with_broadcast(family.of_tiles, a, b)) return *result;
  const TileId first = spread(a, form).tile;
  if (family.with_scalar && b.constant) {
    return emit({.opcode = *family.with_scalar, .operands = {first}, .scalar = *b.constant}, a.dtype, form);
  }
  return emit({.opcode = family.of_tiles, .operands = {first, spread(b, form).tile}}, a.dtype, form);
}

Operand Emitter::compare(Op op, Operand a, Operand b) {
  // PTO's headers from before 24 July 2026 get the mode NE wrong, for int32 and for NaN.
  if (op == Op::kNotEqual) {
    Operand equality = compare(Op::kEqual, a, b);
    equality.is_inverted = true;
    return equality;
  }
  const Form form = a.form.joined(b.form);
  return emit({.opcode = Opcode::kCompare, .operands = {spread(a, form).tile, spread(b, form).tile}, .mode = op},
              DType::kBool, form);
}

Operand Emitter::select(Operand truth, Operand yes, Operand no) {
  const Form form = truth.form.joined(yes.form).joined(no.form);
  truth = spread(truth, form);
  if (truth.dtype != DType::kBool) truth = compare(Op::kNotEqual, truth, constant(truth.dtype, 0));
  if (truth.is_inverted) std::swap(yes, no);
  return emit({.opcode = Opcode::kSelect,
               .operands = {truth.tile, spread(yes, form).tile, spread(no, form).tile},
               .scratch = nest_.add({DType::kInt32, {}})},
              yes.dtype, form);
}

Operand Emitter::fold(Op op, Operand value, Form kept) {
  const Family family = family_of(op);
  if (value.form.columns != kept.columns) {
    const TileId scratch = nest_.add({value.dtype, value.form});
    value = emit({.opcode = family.along_rows, .operands = {value.tile}, .scratch = scratch}, value.dtype,
                 {value.form.rows, kNoAxis});
  }
  if (value.form.rows == kept.rows) return value;
  return emit({.opcode = family.along_columns, .operands = {value.tile}}, value.dtype, kept);
}

void Emitter::fill(TileId tile, Scalar scalar) {
  step_.push_back({.opcode = Opcode::kFill, .result = tile, .scalar = scalar});
}

void Emitter::accumulate(Op op, TileId running, Operand value) {
  step_.push_back({.opcode = family_of(op).of_tiles, .result = running, .operands = {running, value.tile}});
}

void Emitter::assign(TileId running, Operand value) {
  step_.push_back({.opcode = Opcode::kMove, .result = running, .operands = {value.tile}});
}

Step Emitter::finish() {
  // A result such as x to the power of 0 needs nothing of its operand.
  std::vector<bool> is_read(nest_.tiles.size());
  for (size_t i = step_.size(); i-- > 0;) {
    const std::optional<TileId> result = step_[i].result;
    if (result && !is_read[*result] && nest_.tiles[*result].role != Role::kRunning) {
      step_.erase(step_.begin() + static_cast<ptrdiff_t>(i));
    } else {
      for (const TileId operand : step_[i].operands) is_read[operand] = true;
    }
  }
  std::ranges::stable_sort(step_, {},
                           [&](const Instruction& instruction) { return pipe_of(instruction, nest_.tiles); });
  return std::move(step_);
}

}  // namespace gkfuse::ascend
