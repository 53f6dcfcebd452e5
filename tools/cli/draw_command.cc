#include <fmt/format.h>

#include "formats/files.h"
#include "ir/errors.h"
#include "tools/cli/commands.h"
#include "tools/cli/svg.h"

namespace gkfuse {

Status draw_command(const Path& dot) {
  fmt::print("{}", in_context(dot.string(), [&] {
               return render_svg(std::string(without_byte_order_mark(read_file(dot, limit::kGraphFile))));
             }));
  return Status::kOk;
}

}  // namespace gkfuse
