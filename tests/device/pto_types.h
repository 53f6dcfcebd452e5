// PTO's first header, without the attributes that only the device compiler knows.
#pragma once

#include "enumerations.h"
#include "language.h"

#include <pto/common/type.hpp>

#undef AICORE
#undef OP_NAME
#undef OP_TYPE
#define AICORE
#define OP_NAME(name)
#define OP_TYPE(kind)
