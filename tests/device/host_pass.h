// The device compiler's pass for the host, which compiles the launchers and must be able to parse the rest.
#pragma once

#include "language.h"
#include "pto_types.h"

#define GKFUSE_LAUNCH(kernel, cores, stream, ...) kernel(__VA_ARGS__)
