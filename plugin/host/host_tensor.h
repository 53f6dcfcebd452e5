// A tensor in a host's memory.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ir/tensor.h"

namespace gkfuse {

class HostTensor {
 public:
  /// `shape` must outlive it. `strides` are in bytes, and without them the tensor is dense and row-major.
  HostTensor(DType dtype, const Ints& shape, void* address, const int64_t* strides = nullptr);

  bool is_dense() const { return strides_.empty(); }
  void* address() const { return address_; }
  /// Whether both are dense, and the same elements in the same shape.
  bool is_same_as(const HostTensor& other) const;
  /// From its lowest byte to its highest.
  std::span<std::byte> reach() const;

  /// A dense copy.
  Tensor read() const;
  void write(const Tensor& content) const;

 private:
  DType dtype_;
  const Ints& shape_;
  std::byte* address_;
  Ints strides_;
};

/// One of the `updated` tensors and another whose reaches overlap, if there are such.
std::optional<std::pair<size_t, size_t>> find_overlap(std::span<const HostTensor> tensors,
                                                      const std::vector<bool>& updated);

}  // namespace gkfuse
