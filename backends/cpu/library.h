// The operators for which the CPU generates no code, because gkfuse or a library has a function for them.
#pragma once

#include <functional>
#include <string>

#include "ir/graph.h"
#include "schedule/cpu/machine.h"

namespace gkfuse {

struct LibraryRun {
  /// With numbers for its symbols.
  Attributes attrs;
  std::vector<TensorType> operands;
  TensorType result;
  /// The operands, then the result.
  std::vector<void*> addresses;
  /// Runs that many tasks, on several threads if there are several.
  std::function<void(int64_t tasks, const std::function<void(int64_t task)>& work)> share;
};

struct LibrarySource {
  const Attributes& attrs;
  std::vector<TensorType> operands;
  TensorType result;
  /// In C: the operands, then the result.
  std::vector<std::string> addresses;
  std::function<std::string(const Extent&)> text_of;
};

struct LibraryKernel {
  Op op;
  void (*run)(const LibraryRun& run);
  /// Statements of C that do the same, for an exported program. Null if it needs a library.
  std::string (*write)(const LibrarySource& source);
};

extern const LibraryKernel kAssignRowsKernel;
extern const LibraryKernel kCholeskyKernel;
extern const LibraryKernel kCheckedIndexKernel;
extern const LibraryKernel kLastPlacesKernel;
extern const LibraryKernel kConcatKernel;

/// Generated code moves as few bytes at a time as it would floats, so plain copies are faster unless the runs are tiny.
bool concatenates_runs_of_bytes(const Graph& body, const Node& node);

/// Null unless the body is one operator that has such a function, with perhaps some scalars before it.
const LibraryKernel* find_library_kernel(const Graph& body, const Machine& machine);

/// The type of C that holds an element.
std::string c_type_of(DType dtype);

}  // namespace gkfuse
