// The values that the text attributes of gkfuse's own operators may have.
#pragma once

#include "ir/attributes.h"

namespace gkfuse {

/// `attrs` with each text in the letter case that formulas compare with, such as "NHWC" for "nhwc". Throws BadInput
/// for a text that the attribute does not take.
Attributes with_known_texts(const Attributes& attrs);

}  // namespace gkfuse
