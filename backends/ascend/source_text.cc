#include "backends/ascend/source_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/extent_code.h"

namespace gkfuse::ascend {

void SourceText::line(std::string_view content) {
  const bool is_flush = content.empty() || content.starts_with('#');
  text_ += fmt::format("{:{}}{}\n", "", is_flush ? 0 : 2 * indent_, content);
}

void SourceText::open(std::string_view head) {
  line(head.empty() ? "{" : fmt::format("{} {{", head));
  ++indent_;
}

void SourceText::close() {
  --indent_;
  line("}");
}

std::string SourceText::of(const Extent& extent) const {
  const std::string sum = c_expression(extent, [&](const std::string& symbol) { return name_of(symbol); });
  return sum.find(" + ") == std::string::npos ? sum : "(" + sum + ")";
}

std::string SourceText::name_of(const std::string& symbol) const {
  const auto found = std::ranges::find(symbols_, symbol);
  return found != symbols_.end() ? fmt::format("size{}", found - symbols_.begin()) : symbol.substr(1);
}

std::string type_name(DType dtype) {
  if (is_float(dtype)) return dtype == DType::kFloat32 ? "float" : dtype == DType::kFloat16 ? "half" : "bfloat16_t";
  return fmt::format("{}int{}_t", is_signed(dtype) ? "" : "u", 8 * byte_size(dtype));
}

std::string literal(Scalar scalar) {
  if (!is_float(scalar.dtype)) return fmt::format("int32_t({})", scalar.integer());
  const auto number = static_cast<float>(scalar.real());
  std::string text = fmt::format("{:#}f", number);
  if (std::isinf(number)) text = number < 0 ? "-__builtin_inff()" : "__builtin_inff()";
  if (std::isnan(number)) text = "__builtin_nanf(\"\")";
  return scalar.dtype == DType::kFloat16 ? fmt::format("half({})", text) : text;
}

}  // namespace gkfuse::ascend
