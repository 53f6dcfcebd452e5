#include "formats/kernel_json/layouts.h"

#include <algorithm>
#include <array>

#include "ir/blocking.h"
#include "ir/errors.h"
#include "ir/notation.h"

namespace gkfuse {
namespace {

Layout label_of(const TensorDescription& tensor) { return find_layout(tensor.format).value_or(Layout::kRowMajor); }

Ints integers_of(const OpDescription& op, std::initializer_list<std::string_view> spellings) {
  Ints list;
  for (const std::string_view key : spellings) {
    const auto* numbers = std::get_if<std::vector<Real>>(op.find_attr(key));
    for (size_t i = list.size(); numbers != nullptr && i < numbers->size(); ++i) {
      list.push_back(Scalar::of(DType::kInt32, (*numbers)[i]).integer());
    }
  }
  return list;
}

void reveal_conversion(OpDescription& op) {
  TensorDescription& from = op.inputs[0];
  TensorDescription& to = op.outputs[0];
  if (const auto* given = std::get_if<std::string>(op.find_attr("src_format"))) from.format = spell_format(*given);
  if (const auto* given = std::get_if<std::string>(op.find_attr("dst_format"))) to.format = spell_format(*given);
  if (from.format == to.format) return;
  const auto is_known = [](const TensorDescription& tensor) {
    const std::array keep_their_order = {"", "ND", "NC", "NCW", "NCHW", "NCDHW", "ChannelFirst"};
    return find_layout(tensor.format) || std::ranges::count(keep_their_order, tensor.format) > 0;
  };
  if (!is_known(from) || !is_known(to))
    throw Unsupported("a conversion from {} to {} is not supported", from.format, to.format);
  if (label_of(to) == Layout::kRowMajor && std::ranges::min(to.shape) >= 0) from.logical_shape = to.shape;
}

/// FRACTAL_Z merges a filter's channels with its window.
void reveal_filters(const OpDescription& op, TensorDescription& filters) {
  const Ints window = integers_of(op, {"kernel_size"});
  const std::optional<Shape> whole =
      whole_shape(label_of(filters), filters.dtype, {filters.shape.begin(), filters.shape.end()});
  if (!whole || window.size() + 2 != whole->size() || std::ranges::min(window) < 1) return;
  const Ints image = integers_of(op, {"input_size", "input_sizes"});
  const int64_t taps = element_count({window.begin(), window.end()}).value();
  filters.logical_shape = {(*whole)[0].value(), image.size() > 1 ? image[1] : (*whole)[1].value() / taps};
  filters.logical_shape.insert(filters.logical_shape.end(), window.begin(), window.end());
}

}  // namespace

Layout layout_of(const TensorDescription& tensor) {
  const Layout label = label_of(tensor);
  if (label == Layout::kRowMajor) return label;
  Shape stored(tensor.shape.begin(), tensor.shape.end());
  std::ranges::replace(stored, Extent(-1), Extent::symbol("any"));
  return whole_shape(label, tensor.dtype, stored) ? label : Layout::kRowMajor;
}

Shape with_rank_for(Layout layout, Shape shape) {
  if (layout == Layout::kRowMajor || layout == Layout::kFractalNZ || shape.size() > 2) return shape;
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  while (!can_hold(layout, shape.size())) shape.emplace_back(1);
  return shape;
}

TensorType type_with(const TensorDescription& tensor, Shape stored) {
  const Layout layout = layout_of(tensor);
  const std::optional<Shape> whole = whole_shape(layout, tensor.dtype, stored);
  if (!whole) return {tensor.dtype, std::move(stored)};
  const Ints& logical = tensor.logical_shape;
  TensorType given{tensor.dtype, with_rank_for(layout, {logical.begin(), logical.end()}), layout};
  if (!logical.empty() && can_hold(layout, given.shape.size()) && given.stored_shape() == stored) return given;
  return {tensor.dtype, *whole, layout};
}

void reveal_layouts(OpDescription& op) {
  if (op.name == "TransData" && op.inputs.size() == 1) reveal_conversion(op);
  for (TensorDescription& input : op.inputs) {
    if (input.format.starts_with("FRACTAL_Z") && input.logical_shape.empty()) reveal_filters(op, input);
  }
}

bool broadcasts_stored_shapes(const OpDescription& op) {
  const auto blocked = std::ranges::find_if(op.inputs, [](const TensorDescription& input) {
    return layout_of(input) != Layout::kRowMajor && layout_of(input) != Layout::kFractalNZ;
  });
  return blocked != op.inputs.end() && std::ranges::any_of(op.inputs, [&](const TensorDescription& input) {
           const bool hides_window = input.format.starts_with("FRACTAL_Z") && input.shape != blocked->shape;
           return input.shape != Ints{1} && (layout_of(input) != layout_of(*blocked) || hides_window);
         });
}

void share_padding(Values& operands, const std::vector<bool>& is_stated) {
  for (const Value padded : Values(operands)) {
    const TensorType type = padded.type();
    if (type.layout == Layout::kRowMajor) continue;
    for (Value& x : operands) {
      if (is_stated[&x - operands.data()]) continue;
      const TensorType own = x.type();
      if (own.layout != type.layout || own.shape != whole_shape(own.layout, own.dtype, own.stored_shape())) continue;
      Shape shape = own.stored_shape() == type.stored_shape() ? type.shape : own.shape;
      // Images and their vectors of channels differ in all else.
      const bool is_image = type.layout == Layout::kNC1HWC0 || type.layout == Layout::kNDC1HWC0;
      if (is_image && element_count(shape) == shape[1]) shape[1] = type.shape[1];
      if (TensorType{own.dtype, shape, own.layout}.stored_shape() == own.stored_shape())
        x = reshape(x, shape, own.layout);
    }
  }
}

}  // namespace gkfuse
