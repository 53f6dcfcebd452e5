#include "expanders/operators.h"

#include "expanders/composites.h"

namespace gkfuse {

const OpTable& builtin_operators() {
  static const std::vector<OpDef> ops = further_ops();
  static const OpTable table(ops);
  return table;
}

}  // namespace gkfuse
