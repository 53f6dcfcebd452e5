// A call's arguments, as the rules read them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "dialects/imperative/body.h"
#include "dialects/mindspore/call.h"

namespace gkfuse::mindspore {

/// A new primitive takes its settings as arguments, and an old one keeps them as attributes. Either is found by the
/// parameter's name. Each method throws a Refusal if the argument is unknown, or of another kind.
class Arguments {
 public:
  Arguments(const Call& call, std::span<const std::string> parameters, Builder& builder, Device device)
      : call_(call), parameters_(parameters), builder_(builder), device_(device) {}

  bool is_on_cpu() const { return device_ == Device::kCpu; }
  Builder& builder() const { return builder_; }

  const Items& as_given() const { return call_.arguments; }
  /// None if it is not given.
  Item operator[](std::string_view name) const;
  /// An enumeration's number as its name, which is in lower case unless it is a format.
  Item named(std::string_view name) const;
  bool is_known(std::string_view name) const;
  /// The integers that a tensor of any rank holds, or else held when MindSpore fixed the result's shape by it.
  Ints usual_integers(std::string_view name) const;
  int64_t integer(std::string_view name) const { return (*this)[name].extent().value(); }
  /// Counted from the start.
  size_t axis(std::string_view name) const { return normalize_axis(integer(name), first().rank()); }

  Value first() const { return at(0).tensor(); }
  /// The first arguments, without those at the end that are None, and with lists spread out. A number takes the type of
  /// the tensors beside it.
  Values tensors(size_t count) const;
  /// The same in the result's type, in which MindSpore computes.
  Values promoted(size_t count) const;
  /// A tensor or a number in the result's type, and `otherwise` for None.
  Value in_result_type(std::string_view name, double otherwise = 0) const;
  /// As MindSpore casts it on this device.
  Value converted(Value x, DType dtype) const;
  DType result_dtype(size_t number = 0) const;
  /// As MindSpore declares it, with -1 for an unknown extent.
  std::optional<Shape> result_shape(size_t number = 0) const;

  /// Emits an operator of the table. Its attributes are `settings`, or else the arguments of the same names.
  Values apply(std::string_view op, const Values& operands, const NamedItems& settings = {}) const;
  Values apply(const OpDef& op, const Values& operands, const NamedItems& settings = {}) const;

 private:
  Value as_result(const Item& item) const;
  Item at(size_t place) const;
  const Item* find(std::string_view name) const;

  const Call& call_;
  std::span<const std::string> parameters_;
  Builder& builder_;
  Device device_;
};

}  // namespace gkfuse::mindspore
