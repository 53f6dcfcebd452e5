#include "plugin/operators.h"

#include "expanders/composites.h"

namespace gkfuse {

const OpTable& builtin_operators() {
  static const OpTable table([] {
    std::vector<OpDef> ops = composite_ops();
    ops.push_back(
        {.name = "Custom",
         .operands = {"inputs..."},
         .kind = OpKind::kOpaque,
         .why_opaque = "a Custom operator is defined by its user's own source code, which gkfuse does not run"});
    ops.push_back({.name = "Opaque",
                   .operands = {"inputs..."},
                   .kind = OpKind::kOpaque,
                   .why_opaque = "only the host that saved this graph can run the operator"});
    return ops;
  }());
  return table;
}

}  // namespace gkfuse
