// Brings saved graphs of earlier versions up to the present one, so that the reader knows only that.
#pragma once

#include "ir/operator.h"

namespace gkfuse {

namespace proto {
class File;
}

/// Rewrites `file` so that it means in the present version what it meant in its own. `table` is the one that it will
/// be read with. Throws BadInput.
void migrate(proto::File& file, const OpTable& table);

}  // namespace gkfuse
