// The values of a dynamically typed language, as MindIR and users' formulas have them, and calls of operators on them.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ir/builder.h"

namespace gkfuse {

struct Item;
using Items = std::vector<Item>;
using NamedItems = std::map<std::string, Item, std::less<>>;

/// None, or what is known before the graph runs, or a tensor. An integer may be a dynamic extent.
struct Item {
  std::variant<std::monostate, bool, Extent, double, std::string, Items, Value> content = {};

  static Item of(const Shape& shape);
  static Item of(const AttrValue& value);

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&content);
  }
  bool is_none() const { return content.index() == 0; }
  bool is_number() const { return as<bool>() != nullptr || as<Extent>() != nullptr || as<double>() != nullptr; }

  // These also read constant tensors, and throw BadInput for anything else.
  Items list() const;
  Extent extent() const;
  double real() const;
  /// None is an empty list, and an integer a list of one. Inner lists are joined.
  Shape shape() const;

  /// Throws BadInput unless it is a tensor.
  Value tensor() const;

  bool operator==(const Item&) const = default;
};

/// Throws Unsupported past a size and a depth, which lists that hold each other twice soon reach.
Item checked_list(Items list);

/// As Python would print it, but with 1 and 0 for truths.
std::string to_string(const Item& item);

AttrValue to_attribute(const AttrValue& like, const Item& item);

/// The type that numbers take beside these: the first floating-point type, or else the first that is not bool.
DType type_for_numbers(const Items& operands);

/// A tensor as it is, and a number as one of `dtype`.
Value to_tensor(Builder& builder, const Item& item, DType dtype);

/// Python's meaning of an elementwise operator on numbers. Throws Unsupported if it depends on a dynamic extent.
Item fold_numbers(Op op, const Items& numbers);

struct BoundCall {
  Values operands;
  Attributes attrs;
};

/// `arguments` are the operands, of which a repeated one may be a list, and then attributes in the operator's order.
/// Numbers take the type of the tensors beside them. What `named` has beyond the attributes is ignored.
BoundCall bind_call(Builder& builder, const OpDef& op, const Items& arguments, const NamedItems& named);

}  // namespace gkfuse
