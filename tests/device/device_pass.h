// The device compiler's pass for an A2 or A3 core, in which PTO's own templates make the instructions.
#pragma once

#define __NPU_ARCH__ 2201
#define __CCE_AICORE__ 220
// Turns PTO's assertions on.
#define _DEBUG

#include "builtins.h"
#include "pto_types.h"
#include "unmodelled.h"

// For a core, the tiles would have the compiler's own vector types.
#undef __CCE_AICORE__
#include <pto/common/arch_macro.hpp>
#include <pto/common/memory.hpp>
#include <pto/common/pto_tile.hpp>
#define __CCE_AICORE__ 220
