#include "expanders/composites.h"

#include "ir/builder.h"

namespace gkfuse {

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
  for (const auto family : {activation_ops, arithmetic_ops, array_ops, convolution_ops, division_ops, factorisation_ops,
                            im2col_ops, indexing_ops, loss_ops, mindspore_cpu_ops, normalization_ops, opaque_ops,
                            optimizer_ops, pooling_ops, product_ops, quantisation_ops, slice_ops, thor_ops}) {
    for (OpDef& op : family()) all.push_back(std::move(op));
  }
  return all;
}

}  // namespace gkfuse
