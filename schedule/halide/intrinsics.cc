// Halide turns a call of a function that it does not know into one call for each lane. So these are calls of a class of
// our own, which meets Halide's code generator as its visitor and asks it for one of LLVM's intrinsics.
#include "schedule/halide/intrinsics.h"

#include <fmt/format.h>

namespace gkfuse::intrinsics {
namespace {

/// Never an object: it only reaches what the code generator keeps for its subclasses.
class Generator : hl::CodeGen_LLVM {
 public:
  static void emit(CodeGen_LLVM& generator, const hl::Call& call) {
    llvm::Value* (CodeGen_LLVM::*generate)(const Expr&) = &Generator::codegen;
    llvm::Type* (CodeGen_LLVM::*type_of)(const Halide::Type&) const = &Generator::llvm_type_of;
    std::vector<llvm::Value*> arguments;
    arguments.reserve(call.args.size());
    for (const Expr& argument : call.args) arguments.push_back((generator.*generate)(argument));
    llvm::Type* result = call.is_pure() ? (generator.*type_of)(call.type) : generator.*&Generator::void_t;
    generator.*& Generator::value = (generator.*&Generator::simple_call_intrin)(call.name, arguments, result);
  }
};

struct Intrinsic : hl::Call {
  static Expr make(Halide::Type type, std::string name, std::vector<Expr> arguments, CallType kind) {
    auto* call = new Intrinsic();
    call->type = type;
    call->name = std::move(name);
    call->args = std::move(arguments);
    call->call_type = kind;
    return call;
  }

  void accept(hl::IRVisitor* visitor) const override {
    auto* generator = dynamic_cast<hl::CodeGen_LLVM*>(visitor);
    generator != nullptr ? Generator::emit(*generator, *this) : Call::accept(visitor);
  }

  /// A mutator would rebuild it as a plain call.
  Expr mutate_expr(hl::IRMutator* mutator) const override {
    std::vector<Expr> arguments;
    arguments.reserve(args.size());
    for (const Expr& argument : args) arguments.push_back(mutator->mutate(argument));
    return make(type, name, std::move(arguments), call_type);
  }
};

/// As LLVM writes a type in an intrinsic's name.
std::string suffix_of(Halide::Type type) {
  return fmt::format("{}{}{}", type.is_vector() ? fmt::format("v{}", type.lanes()) : "", type.is_float() ? 'f' : 'i',
                     type.bits());
}

Expr function(std::string_view name, const std::vector<Expr>& arguments) {
  const Halide::Type type = arguments[0].type();
  return Intrinsic::make(type, fmt::format("llvm.{}.{}", name, suffix_of(type)), arguments, hl::Call::PureExtern);
}

Stmt procedure(const std::string& name, std::vector<Expr> arguments) {
  return hl::Evaluate::make(Intrinsic::make(Halide::Int(32), "llvm." + name, std::move(arguments), hl::Call::Extern));
}

Expr pointer(const Expr& address) { return Halide::reinterpret(Halide::Handle(), address); }

}  // namespace

Expr fma(const Expr& a, const Expr& b, const Expr& c) { return function("fma", {a, b, c}); }
Expr sqrt(const Expr& x) { return function("sqrt", {x}); }
Expr opaque(const Expr& x) { return function("arithmetic.fence", {x}); }

Stmt prefetch(const Expr& address, Cache cache) {
  constexpr int kRead = 0;
  constexpr int kData = 1;
  return procedure("prefetch.p0", {pointer(address), kRead, cache == Cache::kFirstLevel ? 3 : 2, kData});
}

// LLVM has retired this intrinsic, and turns it into a store with the non-temporal mark, whatever the type.
Stmt non_temporal_store(const Expr& address, const Expr& value) {
  return procedure("x86.avx512.storent." + suffix_of(value.type()), {pointer(address), value});
}

Stmt fence() { return procedure("x86.sse.sfence", {}); }

}  // namespace gkfuse::intrinsics
