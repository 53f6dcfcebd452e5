#include "expanders/composites.h"

#include <algorithm>

#include "expanders/text_attributes.h"
#include "ir/builder.h"

namespace gkfuse {
namespace {

/// Checks the text attributes ahead of the formula, so that none can take an unknown text for its last case.
OpDef guarded(OpDef op) {
  const auto is_text = [](const AttrDef& attr) { return std::holds_alternative<std::string>(attr.fallback); };
  if (op.kind != OpKind::kComposite || std::ranges::none_of(op.attrs, is_text)) return op;
  op.formula = [formula = std::move(op.formula)](const Values& operands, const Attributes& attrs) {
    return formula(operands, with_known_texts(attrs));
  };
  return op;
}

}  // namespace

const OpDef& conversion_op() {
  static const OpDef op{.name = "TransData",
                        .operands = {"x"},
                        .formula = [](const Values& operands, const Attributes&) { return operands; },
                        .widens = false,
                        .note = "The same logical tensor in the result's layout, with zeros for padding."};
  return op;
}

std::vector<OpDef> further_ops() {
  std::vector<OpDef> all = {conversion_op()};
  for (const auto family :
       {activation_ops,    adaptive_pooling_ops, arithmetic_ops, array_ops,     attention_ops, convolution_ops,
        division_ops,      factorisation_ops,    function_ops,   im2col_ops,    indexing_ops,  loss_ops,
        mindspore_cpu_ops, normalization_ops,    opaque_ops,     optimizer_ops, padding_ops,   pooling_ops,
        product_ops,       quantisation_ops,     ranking_ops,    recurrent_ops, resize_ops,    slice_ops,
        sorting_ops,       statistics_ops,       thor_ops}) {
    for (OpDef& op : family()) all.push_back(guarded(std::move(op)));
  }
  return all;
}

}  // namespace gkfuse
