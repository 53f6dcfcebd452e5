// The one interface to a target: what a kernel would cost there, and how a fused graph is run or exported.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "dialects/imperative/body.h"
#include "fusion/target.h"
#include "ir/reference/interpreter.h"
#include "runtime/workers.h"

namespace gkfuse {

/// Each file's content, by its path within one folder.
using Files = std::map<std::string, std::string>;

struct BackendOptions {
  /// The CPU's instruction set, as `Machine::named` takes it.
  std::string cpu = "native";
  int compile_threads = 1;
  bool uses_disk_cache = true;
  /// Whether the interpreter may run a kernel that has no code.
  bool allows_fallback = true;
};

/// Sees each kernel with numbers for its symbols, what it got and what it gave.
using KernelWatcher = std::function<void(const Graph& body, const NamedTensors& inputs, const NamedTensors& results)>;

struct RunSettings {
  Workers& workers;
  bool flushes_subnormals = false;
  /// Orders whatever a simulator runs side by side, and must change no result.
  uint64_t seed = 0;
  KernelWatcher on_kernel = {};
};

struct SelfTest {
  NamedTensors inputs;
  BoundedResults expected;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// What clustering asks for prices.
  virtual const Target& target() const = 0;
  /// Whose kernels a host's operators follow.
  virtual Device device() const = 0;
  /// Its results come from a simulator, and its times from a model.
  virtual bool is_simulated() const = 0;
  /// False if it lacks the operator whatever the types are.
  virtual bool takes(const OpDef& op) const = 0;

  /// Compiles the graph and runs it once. It changes no input, and gives `fused.results()` by name.
  virtual NamedTensors run(Graph fused, const NamedTensors& inputs, const RunSettings& settings) const = 0;
  /// Files that build into another program, without gkfuse. `name` is an identifier. A target that cannot be tried
  /// here adds a test of itself, unless `make_test` is empty.
  virtual Files export_files(Graph fused, const std::string& name,
                             const std::function<SelfTest()>& make_test) const = 0;
  /// Each kernel's schedule and code, for people.
  virtual Files describe_kernels(const Graph& fused) const = 0;
  /// One kernel's schedule alone, in a few lines.
  virtual std::string describe_schedule(const Kernel& kernel) const = 0;
};

std::vector<std::string> backend_names();

/// `name` is one of `backend_names()`.
std::unique_ptr<const Backend> make_backend(std::string_view name, const BackendOptions& options = {});

}  // namespace gkfuse
