#include "plugin/host/host_tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

namespace gkfuse {
namespace {

using Axes = std::span<const int64_t>;

template <size_t kBytes>
void copy_elements(Axes shape, const std::byte* from, Axes from_strides, std::byte* to, Axes to_strides) {
  for (int64_t i = 0; i < shape[0]; ++i, from += from_strides[0], to += to_strides[0]) {
    if (shape.size() == 1) {
      std::memcpy(to, from, kBytes);
    } else {
      copy_elements<kBytes>(shape.subspan(1), from, from_strides.subspan(1), to, to_strides.subspan(1));
    }
  }
}

void copy_elements(DType dtype, Axes shape, const std::byte* from, Axes from_strides, std::byte* to, Axes to_strides) {
  constexpr std::array kBySize = {copy_elements<1>, copy_elements<2>, copy_elements<4>, copy_elements<8>};
  kBySize[std::countr_zero(static_cast<unsigned>(byte_size(dtype)))](shape, from, from_strides, to, to_strides);
}

Ints dense_strides(DType dtype, const Ints& shape) {
  Ints strides = row_major_strides(shape);
  for (int64_t& stride : strides) stride *= byte_size(dtype);
  return strides;
}

}  // namespace

HostTensor::HostTensor(DType dtype, const Ints& shape, void* address, const int64_t* strides)
    : dtype_(dtype), shape_(shape), address_(static_cast<std::byte*>(address)) {
  if (strides == nullptr || std::ranges::count(shape, 0) != 0) return;
  const Ints dense = dense_strides(dtype_, shape_);
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    if (shape_[axis] != 1 && strides[axis] != dense[axis]) strides_.assign(strides, strides + shape_.size());
  }
}

bool HostTensor::is_same_as(const HostTensor& other) const {
  return address_ == other.address_ && is_dense() && other.is_dense() && dtype_ == other.dtype_ &&
         shape_ == other.shape_;
}

std::span<std::byte> HostTensor::reach() const {
  if (is_dense()) {
    return {address_,
            std::accumulate(shape_.begin(), shape_.end(), static_cast<size_t>(byte_size(dtype_)), std::multiplies())};
  }
  std::byte* lowest = address_;
  std::byte* highest = address_;
  for (size_t axis = 0; axis < shape_.size(); ++axis)
    (strides_[axis] < 0 ? lowest : highest) += strides_[axis] * (shape_[axis] - 1);
  return {lowest, highest + byte_size(dtype_)};
}

Tensor HostTensor::read() const {
  Tensor copy(dtype_, shape_);
  if (is_dense()) {
    std::ranges::copy(reach(), copy.bytes().begin());
  } else {
    copy_elements(dtype_, shape_, address_, strides_, copy.bytes().data(), dense_strides(dtype_, shape_));
  }
  return copy;
}

void HostTensor::write(const Tensor& content) const {
  if (is_dense()) {
    std::ranges::copy(content.bytes(), address_);
  } else {
    copy_elements(dtype_, shape_, content.bytes().data(), dense_strides(dtype_, shape_), address_, strides_);
  }
}

std::optional<std::pair<size_t, size_t>> find_overlap(std::span<const HostTensor> tensors,
                                                      const std::vector<bool>& updated) {
  struct Stretch {
    std::byte* begin;
    std::byte* end;
    size_t tensor;
  };
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::span<std::byte> reach = tensors[i].reach();
    if (!reach.empty()) stretches.push_back({reach.data(), reach.data() + reach.size(), i});
  }
  std::ranges::sort(stretches, {}, &Stretch::begin);
  // Those that reach furthest so far.
  Stretch any{};
  Stretch written{};
  for (const Stretch& next : stretches) {
    if (std::less()(next.begin, written.end)) return std::pair(written.tensor, next.tensor);
    if (updated[next.tensor] && std::less()(next.begin, any.end)) return std::pair(next.tensor, any.tensor);
    if (std::less()(any.end, next.end)) any = next;
    if (updated[next.tensor]) written = next;
  }
  return std::nullopt;
}

}  // namespace gkfuse
