#include "expanders/composites.h"

namespace gkfuse {

std::vector<OpDef> composite_ops() {
  std::vector<OpDef> all;
  for (const auto family : {activation_ops, arithmetic_ops, array_ops, layout_ops, loss_ops, mindspore_cpu_ops,
                            normalization_ops, optimizer_ops, product_ops}) {
    for (OpDef& op : family()) all.push_back(std::move(op));
  }
  return all;
}

}  // namespace gkfuse
