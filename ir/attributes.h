// Typed attributes of operators.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ir/tensor.h"
#include "ir/type.h"

namespace gkfuse {

using AttrValue = std::variant<bool, int64_t, double, std::string, Ints, Shape, DType, Layout, Tensor>;

/// An attribute's name and value. The name comes from an `Attr` constant, or belongs to the operator.
struct Attribute {
  std::string_view name;
  AttrValue value;

  bool operator==(const Attribute&) const = default;
};

/// What an operator says about one of its attributes.
struct AttrDef {
  std::string_view name;
  /// The default, which also gives the type.
  AttrValue fallback;
  bool is_required = false;
  /// Another spelling in files.
  std::string_view alias;
};

/// A key that knows the type of its value.
template <typename T>
struct Attr {
  std::string_view name;
  std::string_view alias = {};

  Attribute operator()(T value) const { return {name, std::move(value)}; }
  AttrDef required() const { return {name, T{}, true, alias}; }
  AttrDef or_else(T fallback) const { return {name, std::move(fallback), false, alias}; }
};

class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> entries) : entries_(entries) {}

  /// A node has every attribute of its operator, so this cannot miss on a node.
  template <typename T>
  const T& operator[](const Attr<T>& key) const {
    return std::get<T>(at(key.name));
  }

  const AttrValue* find(std::string_view name) const;
  void set(Attribute attribute);
  /// In each shape.
  void substitute(const Bindings& bindings);

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool operator==(const Attributes&) const = default;

 private:
  const AttrValue& at(std::string_view name) const;

  std::vector<Attribute> entries_;
};

std::string to_string(const AttrValue& value);

/// The attributes of the basic and the opaque operators.
namespace attr {

inline constexpr Attr<Ints> kAxes{"axis"};
inline constexpr Attr<int64_t> kAxis{"axis"};
inline constexpr Attr<Shape> kBegin{"begin"};
inline constexpr Attr<int64_t> kDilation{"dilation"};
inline constexpr Attr<DType> kDstType{"dst_type"};
inline constexpr Attr<Shape> kEnd{"end"};
inline constexpr Attr<Ints> kHead{"head"};
inline constexpr Attr<bool> kInverse{"inverse"};
inline constexpr Attr<bool> kKeepDims{"keep_dims"};
inline constexpr Attr<Layout> kLayout{"dst_format"};
inline constexpr Attr<Shape> kLength{"size"};
inline constexpr Attr<int64_t> kNumSegments{"num_segments"};
inline constexpr Attr<double> kPadValue{"pad_val"};
inline constexpr Attr<Ints> kPerm{"perm"};
inline constexpr Attr<Shape> kRange{"range"};
inline constexpr Attr<std::string> kReason{"reason"};
inline constexpr Attr<Shape> kShape{"shape"};
inline constexpr Attr<int64_t> kSize{"size"};
inline constexpr Attr<bool> kSkipMode{"skip_mode"};
inline constexpr Attr<int64_t> kStride{"stride"};
inline constexpr Attr<Ints> kStrides{"strides"};
inline constexpr Attr<Ints> kTail{"tail"};
inline constexpr Attr<Tensor> kValue{"value"};

}  // namespace attr
}  // namespace gkfuse
