#include <spdlog/spdlog.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ir/builder.h"
#include "ir/printer.h"
#include "plugin/pipeline.h"
#include "runtime/specialize.h"
#include "tools/cli/check.h"
#include "tools/cli/failure.h"
#include "tools/cli/shrink.h"

namespace gkfuse {
namespace {

Status outcome_of(Case given, const CommonOptions& common, uint64_t seed) try {
  given.expected.clear();
  const Bindings bindings = bind_symbols(given.graph, shapes_of(given.graph, given.inputs));
  const Workload workload{given, specialize(reference_form(given.graph), bindings)};
  ThreadPool pool(common.threads);
  return check(workload, common, pool, seed).last().ok() ? Status::kOk : Status::kMismatch;
} catch (const std::exception& error) {
  return status_of(error);
}

/// In a process of its own, so that a crash can be shrunk too.
Status check_apart(const Case& given, const CommonOptions& common, uint64_t seed) {
  const pid_t child = fork();
  if (child == 0) {
    spdlog::set_level(spdlog::level::off);
    _exit(static_cast<int>(outcome_of(given, common, seed)));
  }
  int outcome = 0;
  if (child < 0 || waitpid(child, &outcome, 0) != child) throw Unsupported("no process could be started");
  return WIFEXITED(outcome) ? static_cast<Status>(WEXITSTATUS(outcome)) : Status::kOurFault;
}

std::string size_of(const Case& given) {
  int64_t elements = 0;
  for (const auto& [name, tensor] : given.inputs) elements += tensor.size();
  const auto operators = std::ranges::count_if(inline_kernels(given.graph).nodes(),
                                               [](const Node& node) { return !node.is(Op::kConstant); });
  return fmt::format("{} on {}", count_of(operators, "operator"), count_of(elements, "element"));
}

}  // namespace

Status shrink_command(const ShrinkOptions& options, const CommonOptions& common) {
  Case failing = load_workload(options.graph, common, options.inputs, options.seed);
  CommonOptions trial = common;
  share_fast_math(failing, trial);
  trial.no_cache = true;
  trial.dump_passes.clear();
  const Status failure = check_apart(failing, trial, options.seed);
  if (failure != Status::kMismatch && failure != Status::kOurFault) {
    throw BadInput("there is nothing to shrink: it {}",
                   failure == Status::kOk ? "agrees with the interpreter" : "is refused, as `replay` explains");
  }
  Case small =
      shrink(failing, [&](const Case& candidate) { return check_apart(candidate, trial, options.seed) == failure; });
  small.fast_math = failing.fast_math;
  save_case(options.output, small, common.files.get());
  fmt::print("{}{} became {}\n", to_string(small.graph), size_of(failing), size_of(small));
  return Status::kOk;
}

}  // namespace gkfuse
