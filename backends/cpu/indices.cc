// The operators that fail for an index out of range. Each does so before anything follows the indices.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backends/cpu/library.h"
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

void copy_checked(const LibraryRun& call) {
  const Ints range = static_shape(call.attrs[attr::kRange]);
  with_type(call.result.dtype, call.addresses[0], [&]<typename Index>(const Index* first) {
    std::transform(first, first + call.result.stored_count().value(), static_cast<Index*>(call.addresses[1]),
                   [&](Index index) { return checked(index, range[0], range[1]); });
  });
}

void find_last_places(const LibraryRun& call) {
  const Ints shape = static_shape(call.result.shape);
  auto* const places = static_cast<int64_t*>(call.addresses[1]);
  std::fill_n(places, call.result.stored_count().value(), -1);
  with_type(call.operands[0].dtype, call.addresses[0], [&](const auto* next) {
    for (int64_t row = 0; row < call.operands[0].shape[0].value(); ++row) {
      int64_t named = 0;
      for (const int64_t extent : shape) named = named * extent + static_cast<int64_t>(checked(*next++, 0, extent));
      places[named] = row;
    }
  });
}

Extent row_bytes(const TensorType& target, int64_t depth) {
  return element_count({target.shape.begin() + depth, target.shape.end()}) * byte_size(target.dtype);
}

/// The first pass only checks, so that a bad index leaves the target as it was.
void assign_rows(const LibraryRun& call) {
  const Ints shape = static_shape(call.result.shape);
  const Ints indices = static_shape(call.operands[1].shape);
  const int64_t bytes = row_bytes(call.result, indices[1]).value();
  for (const bool writes : {false, true}) {
    with_type(call.operands[1].dtype, call.addresses[1], [&](const auto* next) {
      for (int64_t row = 0; row < indices[0]; ++row) {
        int64_t named = 0;
        for (int64_t axis = 0; axis < indices[1]; ++axis)
          named = named * shape[axis] + static_cast<int64_t>(checked(*next++, 0, shape[axis]));
        if (!writes) continue;
        std::copy_n(static_cast<const std::byte*>(call.addresses[2]) + row * bytes, bytes,
                    static_cast<std::byte*>(call.addresses[3]) + named * bytes);
      }
    });
  }
}

/// Declares the pointers `next` and `made`, and opens a loop over the result.
std::string write_start(const LibrarySource& call) {
  return fmt::format(
      "    const {0}* next = (const {0}*)({2});\n    {1}* const made = ({1}*)({3});\n    int64_t i;\n"
      "    for (i = 0; i < {4}; ++i) ",
      c_type_of(call.operands[0].dtype), c_type_of(call.result.dtype), call.addresses[0], call.addresses[1],
      call.text_of(call.result.stored_count()));
}

std::string write_check(const LibrarySource& call, const Extent& low, const Extent& high, size_t operand = 0) {
  const bool has_sign = is_signed(call.operands[operand].dtype);
  return fmt::format("      if ({0}({1}int64_t)*next >= ({1}int64_t)({2})) return -2;\n",
                     has_sign && low != INT64_MIN ? fmt::format("(int64_t)*next < {} || ", call.text_of(low)) : "",
                     has_sign ? "" : "u", call.text_of(high));
}

std::string write_checked_copy(const LibrarySource& call) {
  const Shape& range = call.attrs[attr::kRange];
  return write_start(call) + "{\n" + write_check(call, range[0], range[1]) + "      made[i] = *next++;\n    }\n";
}

std::string write_last_places(const LibrarySource& call) {
  std::string text =
      write_start(call) + fmt::format("made[i] = -1;\n    for (i = 0; i < {}; ++i) {{\n      int64_t named = 0;\n",
                                      call.text_of(call.operands[0].shape[0]));
  for (const Extent& extent : call.result.shape) {
    text += write_check(call, 0, extent) +
            fmt::format("      named = named * ({}) + (int64_t)*next++;\n", call.text_of(extent));
  }
  return text + "      made[named] = i;\n    }\n";
}

std::string write_assign_rows(const LibrarySource& call) {
  const Shape& indices = call.operands[1].shape;
  std::string text = fmt::format(
      "    int writes;\n    for (writes = 0; writes < 2; ++writes) {{\n      const {0}* next = (const {0}*)({1});\n"
      "      int64_t i;\n      for (i = 0; i < {2}; ++i) {{\n      int64_t named = 0;\n",
      c_type_of(call.operands[1].dtype), call.addresses[1], call.text_of(indices[0]));
  for (int64_t axis = 0; axis < indices[1].value(); ++axis) {
    text += write_check(call, 0, call.result.shape[axis], /*operand=*/1) +
            fmt::format("      named = named * ({}) + (int64_t)*next++;\n", call.text_of(call.result.shape[axis]));
  }
  return text + fmt::format(
                    "      if (writes) memcpy((char*)({1}) + named * ({0}), (const char*)({2}) + i * ({0}), {0});\n"
                    "      }}\n    }}\n",
                    call.text_of(row_bytes(call.result, indices[1].value())), call.addresses[3], call.addresses[2]);
}

}  // namespace

const LibraryKernel kAssignRowsKernel = {Op::kAssignRows, assign_rows, write_assign_rows};
const LibraryKernel kCheckedIndexKernel = {Op::kCheckedIndex, copy_checked, write_checked_copy};
const LibraryKernel kLastPlacesKernel = {Op::kLastPlaces, find_last_places, write_last_places};

}  // namespace gkfuse
