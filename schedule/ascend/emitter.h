// Writes a step of vector instructions, with the broadcasts and the constants that their operands need.
#pragma once

#include <map>
#include <tuple>

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

class Emitter;

/// A tile, or a constant that has none yet. A truth is a mask, or else 0 or 1 in float16.
struct Operand {
  Emitter* emitter = nullptr;
  DType dtype = DType::kFloat32;
  Form form = {};
  TileId tile = 0;
  std::optional<Scalar> constant = {};
  /// A mask whose bits are set where the truth does not hold.
  bool is_inverted = false;
};

class Emitter {
 public:
  explicit Emitter(Nest& nest) : nest_(nest) {}

  Operand constant(DType dtype, Real number) { return {this, dtype, {}, 0, Scalar::of(dtype, number)}; }
  Operand of_tile(TileId id) { return {this, nest_.tiles[id].dtype, nest_.tiles[id].form, id}; }

  Operand load(DType dtype, Form form, GlobalIndex index);
  Operand evaluate(TermId term, DType dtype, Form form);
  void store(Operand value, GlobalIndex index, bool is_atomic = false);

  /// A tile of `form`, which has all the sides that the value has.
  Operand spread(Operand value, Form form);
  Operand transpose(Operand value);
  /// The pair of types must be one that `converts`.
  Operand convert(Operand value, DType dtype, Op rounding = Op::kRound);
  /// Turns a mask into numbers, and leaves all else.
  Operand as_number(Operand value);

  Operand unary(Opcode opcode, Operand value);
  /// Add, Sub, Mul, RealDiv, Maximum or Minimum.
  Operand binary(Op op, Operand a, Operand b);
  Operand compare(Op op, Operand a, Operand b);
  Operand select(Operand truth, Operand yes, Operand no);

  /// Combines by Add, Maximum or Minimum along the sides that `kept` lacks.
  Operand fold(Op op, Operand value, Form kept);
  void fill(TileId tile, Scalar scalar);
  void accumulate(Op op, TileId running, Operand value);
  void assign(TileId running, Operand value);

  /// Drops what no result needs. The loads move to the front, and the stores to the end.
  Step finish();

 private:
  Operand emit(Instruction instruction, DType dtype, Form form);
  /// For a conversion or a broadcast, which are made only once.
  Operand emit_once(Instruction instruction, DType dtype, Form form);
  /// An instruction that repeats `b` itself, if there is one for it.
  std::optional<Operand> with_broadcast(Opcode opcode, Operand a, Operand b);

  Nest& nest_;
  Step step_;
  std::map<std::tuple<Opcode, TileId, DType, Op, Axis, Axis>, TileId> known_;
  /// For a tile of one column, the one in which each row fills a block.
  std::map<TileId, TileId> in_blocks_;
};

}  // namespace gkfuse::ascend
