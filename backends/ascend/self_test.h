// The test that goes with an exported program, for whoever has a device.
#pragma once

#include "backends/ascend/export.h"
#include "ir/reference/interpreter.h"

namespace gkfuse::ascend {

/// A program that runs what `export_program` wrote on `inputs`, and compares each result with its bounds, and its data.
Files export_self_test(const NpuProgram& program, const std::string& name, const NamedTensors& inputs,
                       const BoundedResults& expected);

}  // namespace gkfuse::ascend
