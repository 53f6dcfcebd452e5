#include "ir/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "ir/errors.h"
#include "ir/spelling.h"

namespace gkfuse {
namespace {

struct Row {
  std::string_view name;
  int bytes;
  FloatFormat format = {};
};

// In the order of the enum.
constexpr std::array kRows = {
    Row{"bool", 1},
    Row{"int8", 1},
    Row{"int16", 2},
    Row{"int32", 4},
    Row{"int64", 8},
    Row{"uint8", 1},
    Row{"uint16", 2},
    Row{"uint32", 4},
    Row{"uint64", 8},
    Row{"float16", 2, {10, 15}},
    Row{"bfloat16", 2, {7, 127}},
    Row{"float32", 4, {23, 127}},
    Row{"float64", 8, {52, 1023}},
    Row{"complex64", 8},
};

const Row& row(DType type) { return kRows[static_cast<size_t>(type)]; }

}  // namespace

int byte_size(DType type) { return row(type).bytes; }
std::string_view to_string(DType type) { return row(type).name; }
FloatFormat float_format(DType type) { return row(type).format; }

DType parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kRows.size(); ++i) {
    if (equal_ignoring_case(kRows[i].name, name)) return static_cast<DType>(i);
  }
  if (equal_ignoring_case(name, "complex128")) throw Unsupported("complex128 is not supported");
  std::vector<std::string> names(kRows.size());
  std::ranges::transform(kRows, names.begin(), [](const Row& known) { return std::string(known.name); });
  throw BadInput("unknown element type '{}'{}", name, suggestion(name, names));
}

double FloatFormat::epsilon() const { return std::ldexp(1.0, -fraction_bits); }
double FloatFormat::smallest_normal() const { return std::ldexp(1.0, 1 - max_exponent); }
double FloatFormat::largest() const { return std::ldexp(2 - epsilon(), max_exponent); }

}  // namespace gkfuse
