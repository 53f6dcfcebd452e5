#include "backends/cpu/indices.h"

#include <algorithm>
#include <utility>

#include "ir/errors.h"

namespace gkfuse {
namespace {

/// Calls `action` with `indices` as a pointer to their type.
template <typename Action>
void with_type(DType dtype, const void* indices, Action action) {
  const auto as = [&]<typename Signed>(Signed) {
    is_signed(dtype) ? action(static_cast<const Signed*>(indices))
                     : action(static_cast<const std::make_unsigned_t<Signed>*>(indices));
  };
  if (byte_size(dtype) == 1) return as(int8_t{});
  if (byte_size(dtype) == 2) return as(int16_t{});
  byte_size(dtype) == 4 ? as(int32_t{}) : as(int64_t{});
}

template <typename Index>
Index checked(Index index, int64_t low, int64_t high) {
  if (std::cmp_less(index, low) || std::cmp_greater_equal(index, high)) throw BadIndex::of(+index, high);
  return index;
}

}  // namespace

void copy_checked_indices(DType dtype, int64_t count, int64_t low, int64_t high, const void* indices, void* copy) {
  with_type(dtype, indices, [&]<typename Index>(const Index* first) {
    std::transform(first, first + count, static_cast<Index*>(copy),
                   [=](Index index) { return checked(index, low, high); });
  });
}

void find_last_places(DType dtype, int64_t rows, const Ints& shape, const void* indices, int64_t* places) {
  std::fill_n(places, element_count({shape.begin(), shape.end()}).value(), -1);
  with_type(dtype, indices, [&](const auto* next) {
    for (int64_t row = 0; row < rows; ++row) {
      int64_t named = 0;
      for (const int64_t extent : shape) named = named * extent + static_cast<int64_t>(checked(*next++, 0, extent));
      places[named] = row;
    }
  });
}

}  // namespace gkfuse
