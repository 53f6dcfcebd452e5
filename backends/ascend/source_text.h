// What the printers of kernels share: lines of C++, and its words for types and numbers.
#pragma once

#include <string>
#include <vector>

#include "ir/extent.h"
#include "ir/scalar.h"

namespace gkfuse::ascend {

class SourceText {
 public:
  /// The graph's symbols become `size0`, `size1` and so on.
  explicit SourceText(std::vector<std::string> symbols) : symbols_(std::move(symbols)) {}

  void line(std::string_view content);
  /// A line that ends in an opening brace, and the line that closes it.
  void open(std::string_view head);
  void close();

  /// It can stand as a factor.
  std::string of(const Extent& extent) const;
  std::string name_of(const std::string& symbol) const;
  const std::vector<std::string>& symbols() const { return symbols_; }
  const std::string& text() const { return text_; }

 private:
  std::vector<std::string> symbols_;
  std::string text_;
  int indent_ = 0;
};

std::string type_name(DType dtype);
/// Of a float, or of an int32.
std::string literal(Scalar scalar);

}  // namespace gkfuse::ascend
