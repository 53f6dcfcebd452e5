#include "schedule/halide/terms.h"

#include <algorithm>

#include "ir/errors.h"
#include "schedule/cpu/work.h"
#include "schedule/halide/arithmetic.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/vector_math.h"

namespace gkfuse {
namespace {

Address with_index(Scope& scope, Address address, const Index& index) {
  address.origin = position(index.offset);
  address.strides = index.strides;
  for (const Index::Lookup& lookup : index.lookups) {
    const AxisSet axes = scope.space().terms[lookup.term].axes;
    address.lookups.push_back({value_of(scope, lookup.term, axes), axes, lookup.stride});
  }
  return address;
}

/// LLVM follows a constant out of a branch, and can abort if that leads through the spare lanes of a ragged register.
Expr constant_side(const Scope& scope, const Expr& value) {
  const int lanes = lane_count(value);
  if (lanes == 1 || lanes % scope.machine().lanes() == 0) return value;
  const Halide::Type word = Halide::UInt(value.type().bits());
  const Expr zero = converted(word, hl::Variable::make(Halide::Int(32), kHiddenZero));
  return bits_as(value.type(), bits_as(word, value) ^ splat(zero, lanes));
}

Expr choose(Scope& scope, const Term& term) {
  const TermId condition = term.operands[0];
  const AxisSet deciding = scope.space().terms[condition].axes;
  const Expr holds = value_of(scope, condition, deciding);
  const auto side = [&](TermId operand) {
    Scope inner(scope, deciding);
    return inner.finish(value_of(inner, operand, term.axes));
  };
  if (lane_count(holds) == 1) {
    const auto arm = [&](TermId operand) {
      return scope.space().terms[operand].axes == 0 ? constant_side(scope, side(operand)) : side(operand);
    };
    const Expr yes = arm(term.operands[1]);
    return branch(holds, yes, arm(term.operands[2]));
  }
  // Padding is seldom so wide that a whole tile can skip what is padded.
  const bool pads = scope.space().terms[term.operands[2]].kind == Term::Kind::kConstant;
  const auto side_if = [&](const Expr& is_wanted, TermId operand) {
    if (pads) return value_of(scope, operand, term.axes);
    Expr value = side(operand);
    if (hl::is_const(value)) return value;
    return scope.bind(branch(any_lane(is_wanted), value, constant_side(scope, hl::make_zero(value.type()))));
  };
  const Expr yes = side_if(holds, term.operands[1]);
  const Expr no = side_if(!holds, term.operands[2]);
  return apply(scope.machine(), Op::kSelect, {value_of(scope, condition, term.axes), yes, no}, term.dtype, term.dtype);
}

/// As in a softmax.
bool is_less_its_maximum(const LoopSpace& space, const Term& term) {
  if (term.kind != Term::Kind::kApply || term.op != Op::kSub) return false;
  const Term& maximum = space.terms[term.operands[1]];
  return maximum.kind == Term::Kind::kReduce && maximum.op == Op::kMaximum && maximum.operands[0] == term.operands[0];
}

Expr compute(Scope& scope, const Term& term) {
  const LoopSpace& space = scope.space();
  switch (term.kind) {
    case Term::Kind::kConstant:
      return literal(term.constant);
    case Term::Kind::kIndex:
      return positions_of(scope, with_index(scope, {}, term.index));
    case Term::Kind::kLoad:
      return read_tile(scope, address_of(scope, term.buffer, term.index),
                       term.may_stray ? std::optional(space.buffers[term.buffer].size) : std::nullopt);
    case Term::Kind::kChoose:
      return choose(scope, term);
    case Term::Kind::kApply: {
      std::vector<Expr> operands;
      for (const TermId operand : term.operands) operands.push_back(value_of(scope, operand, term.axes));
      const bool is_plain = term.dtype == DType::kFloat32 && lane_count(operands[0]) % scope.machine().lanes() == 0;
      if (term.op == Op::kExp && is_plain && is_less_its_maximum(space, space.terms[term.operands[0]]))
        return hl::common_subexpression_elimination(vector_math::exp_of_negative(operands[0]));
      return apply(scope.machine(), term.op, operands, working_type(space, term), term.dtype);
    }
    case Term::Kind::kReduce:
    case Term::Kind::kScan:
      break;
  }
  throw std::logic_error("a reduction is used before its sweep");
}

}  // namespace

Expr value_of(Scope& scope, TermId id, AxisSet axes) {
  const Term& term = scope.space().terms[id];
  Expr value = scope.find(id);
  if (!value.defined()) {
    Scope& home = scope.home(term.axes);
    value = home.bind(compute(home, term));
    home.remember(id, value);
  }
  return scope.bind(rearrange(value, scope.lanes(term.axes), scope.lanes(axes)));
}

Address address_of(Scope& scope, BufferId buffer, const Index& index) {
  return with_index(scope, {buffer_name(buffer), scope.space().buffers[buffer].dtype}, index);
}

Expr outgrows_caches(const Streaming& streaming) { return position(streaming.spare_bytes) < position(0); }

void emit_stores(Scope& scope, const std::vector<Store>& stores, const Streaming& streaming) {
  std::vector<std::pair<Address, Expr>> writes;
  for (const Store& store : stores) {
    const Address address = address_of(scope, store.buffer, store.index);
    writes.emplace_back(address, value_of(scope, store.value, address.axes()));
  }
  for (size_t i = 0; i < stores.size(); ++i) {
    write_tile(scope, writes[i].first, writes[i].second,
               streaming.is_non_temporal(stores[i].buffer) ? outgrows_caches(streaming) : Expr());
  }
}

}  // namespace gkfuse
