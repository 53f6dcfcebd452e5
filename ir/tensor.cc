#include "ir/tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/errors.h"
#include "ir/memory.h"

namespace gkfuse {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Calls `visit(dense position, strided position)` for each element of `shape`.
template <typename Visit>
void walk(const Ints& shape, int64_t size, const Ints& strides, int64_t offset, Visit visit) {
  Ints index(shape.size());
  for (int64_t dense = 0; dense < size; ++dense) {
    visit(dense, offset);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        offset += strides[axis];
        break;
      }
      offset -= strides[axis] * (shape[axis] - 1);
      index[axis] = 0;
    }
  }
}

template <typename Word>
uint64_t read(const std::byte* address) {
  Word word = 0;
  std::memcpy(&word, address, sizeof(word));
  return word;
}

}  // namespace

Tensor::Tensor(DType dtype, Ints shape)
    : dtype_(dtype),
      element_bytes_(byte_size(dtype)),
      shape_(std::move(shape)),
      size_(type().stored_count().value()),
      data_(allocate(type().bytes().value())) {}

Tensor::Tensor(Scalar scalar) : Tensor(scalar.dtype, {}) { set(0, scalar); }

Scalar Tensor::at(int64_t index) const {
  const std::byte* address = data_.get() + index * element_bytes_;
  if (element_bytes_ == 4) return {dtype_, read<uint32_t>(address)};
  if (element_bytes_ == 2) return {dtype_, read<uint16_t>(address)};
  return {dtype_, element_bytes_ == 8 ? read<uint64_t>(address) : read<uint8_t>(address)};
}

void Tensor::set(int64_t index, Scalar scalar) {
  std::byte* address = data_.get() + index * element_bytes_;
  // A copy of a known size is one instruction.
  element_bytes_ == 4 ? std::memcpy(address, &scalar.bits, 4) : std::memcpy(address, &scalar.bits, element_bytes_);
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  std::ranges::copy(bytes(), copy.bytes().begin());
  return copy;
}

Tensor Tensor::reshaped(Ints shape) const {
  Tensor view = *this;
  view.shape_ = std::move(shape);
  ensure(view.type().stored_count() == size_, "a reshape keeps the size");
  return view;
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ && std::ranges::equal(bytes(), other.bytes());
}

NamedTensors clone(const NamedTensors& tensors) {
  NamedTensors copies;
  for (const auto& [name, tensor] : tensors) copies[name] = tensor.clone();
  return copies;
}

Ints row_major_strides(const Ints& shape) {
  Ints strides(shape.size(), 1);
  // An empty tensor's other extents may have a product that overflows.
  if (std::ranges::count(shape, 0) != 0) return strides;
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Tensor strided_copy(const Tensor& source, const Ints& shape, const Ints& strides, int64_t offset) {
  Tensor result(source.dtype(), shape);
  walk(shape, result.size(), strides, offset, [&](int64_t to, int64_t from) { result.set(to, source.at(from)); });
  return result;
}

void strided_write(const Tensor& source, Tensor& target, const Ints& strides, int64_t offset) {
  walk(source.shape(), source.size(), strides, offset,
       [&](int64_t from, int64_t to) { target.set(to, source.at(from)); });
}

}  // namespace gkfuse
