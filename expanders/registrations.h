// What MindSpore registers of some operators for its own Ascend kernels. gkfuse takes all of it, and more: any layout
// that can hold a tensor, and fusion whatever the fusion type.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gkfuse {

struct Registration {
  struct Port {
    std::string dtype;
    std::string layout;
  };
  struct Combination {
    std::vector<Port> operands;
    std::vector<Port> results;
  };

  std::string_view op;
  std::string_view fusion_type;
  /// How MindSpore chooses its layout, if not from a list.
  std::string_view pattern;
  /// A port is `type:layout`, or a type alone if it is plain. T and L are each of the following in turn.
  std::string_view signature;
  std::string_view types;
  std::string_view layouts;

  std::vector<Combination> combinations() const;
};

/// Null if there is none.
const Registration* find_registration(std::string_view op);

}  // namespace gkfuse
