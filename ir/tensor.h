// Tensor data.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "ir/scalar.h"
#include "ir/type.h"

namespace gkfuse {

/// A dense row-major array. Copies share their memory; `clone` does not.
class Tensor {
 public:
  Tensor() = default;
  /// All zeros.
  Tensor(DType dtype, Ints shape);
  /// All zeros, in the type's stored shape.
  explicit Tensor(const TensorType& type) : Tensor(type.dtype, static_shape(type.stored_shape())) {}
  /// One element, of rank 0.
  explicit Tensor(Scalar scalar);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  TensorType type() const { return {dtype_, Shape(shape_.begin(), shape_.end())}; }
  int64_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data_.get(), static_cast<size_t>(size_ * element_bytes_)}; }
  std::string_view chars() const { return {reinterpret_cast<const char*>(data_.get()), bytes().size()}; }

  Scalar at(int64_t index) const;
  void set(int64_t index, Scalar scalar);

  Tensor clone() const;
  /// The same memory under another shape of the same size.
  Tensor reshaped(Ints shape) const;

  /// Compares types, shapes and bits.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = DType::kFloat32;
  int element_bytes_ = 0;
  Ints shape_;
  int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;
};

using NamedTensors = std::map<std::string, Tensor>;

NamedTensors clone(const NamedTensors& tensors);

/// The distance in elements between neighbours along each axis of a row-major array.
Ints row_major_strides(const Ints& shape);

/// A tensor of `shape` whose element at (i, j, ...) is `source[offset + i * strides[0] + j * strides[1] + ...]`.
Tensor strided_copy(const Tensor& source, const Ints& shape, const Ints& strides, int64_t offset = 0);
/// The reverse of `strided_copy`: spreads `source` over `target`.
void strided_write(const Tensor& source, Tensor& target, const Ints& strides, int64_t offset);

}  // namespace gkfuse
