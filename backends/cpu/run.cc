#include "backends/cpu/run.h"

#include <algorithm>

#include "ir/errors.h"
#include "ir/reference/interpreter.h"
#include "runtime/float_mode.h"
#include "runtime/ports.h"
#include "runtime/specialize.h"
#include "schedule/cpu/cost.h"

namespace gkfuse {
namespace {

/// A wave that is predicted to take less runs on the calling thread: handing out tasks takes about a microsecond.
constexpr double kParallelNanoseconds = 8000;

int threads_for(const SizedProgram::Wave& wave, int offered) {
  return wave.nanoseconds < kParallelNanoseconds ? 1 : std::min(wave.tasks(), offered);
}

class Runner {
 public:
  Runner(const SizedProgram& sized, std::span<void* const> ports, const Environment& environment)
      : sized_(sized),
        program_(sized.program()),
        ports_(ports),
        environment_(environment),
        arena_(static_cast<std::byte*>(environment.workspace) +
               -reinterpret_cast<uintptr_t>(environment.workspace) % kCacheLineBytes) {}

  void run() {
    for (size_t i = 0; i < program_.launches().size(); ++i) {
      const CpuProgram::Launch& launch = program_.launches()[i];
      const auto run_launch = [&] {
        if (launch.library != nullptr) return run_library(launch);
        launch.calls.empty() ? run_interpreter(launch) : run_code(launch, sized_.launches()[i]);
      };
      environment_.watcher ? environment_.watcher(sized_, launch, addresses(launch.ports), run_launch) : run_launch();
    }
  }

 private:
  std::vector<void*> addresses(const std::vector<Location>& locations) const {
    std::vector<void*> found;
    found.reserve(locations.size());
    for (const Location& location : locations) {
      switch (location.kind) {
        case Location::Kind::kPort:
          found.push_back(ports_[location.index]);
          break;
        case Location::Kind::kConstant:
          found.push_back(program_.graph().nodes()[location.index].attrs[attr::kValue].bytes().data());
          break;
        case Location::Kind::kTemporary:
          found.push_back(arena_ + sized_.arena().offsets[location.index]);
          break;
      }
    }
    return found;
  }

  void share(int32_t tasks, bool is_worth_threads, const Workers::Work& work) const {
    if (!is_worth_threads || environment_.workers.size() == 1) return work(0, 0, tasks);
    environment_.workers.run(tasks, work);
  }

  void run_code(const CpuProgram::Launch& launch, const SizedProgram::SizedLaunch& sized) const {
    std::vector<std::vector<void*>> buffers;
    buffers.reserve(launch.calls.size());
    for (const CpuProgram::Call& call : launch.calls) buffers.push_back(addresses(call.buffers));
    for (const SizedProgram::Wave& wave : sized.waves) {
      const auto work = [&](int thread, int32_t first_task, int32_t task_count) {
        const FloatMode mode(environment_.flushes_subnormals);
        std::byte* scratch = arena_ + sized_.arena().bytes + thread * sized_.scratch_bytes();
        for (const SizedProgram::Wave::Part& part : wave.parts) {
          const int32_t first = std::max(first_task, part.first_task);
          const int32_t count = std::min(first_task + task_count, part.end_task) - first;
          if (count > 0)
            part.entry(buffers[part.call].data(), sized.sizes[part.call].data(), scratch, first - part.first_task,
                       count);
        }
      };
      share(wave.tasks(), threads_for(wave, environment_.workers.size()) > 1, std::cref(work));
    }
  }

  void run_library(const CpuProgram::Launch& launch) const {
    const Graph& body = launch.node->kernel->body;
    const Node& node = body.nodes().back();
    const std::vector<void*> ports = addresses(launch.ports);
    const auto type_of = [&](ValueId value) {
      return TensorType{body.type(value).dtype, substitute(body.type(value).shape, sized_.bindings())};
    };
    LibraryRun call{.attrs = node.attrs, .result = type_of(node.result())};
    call.attrs.substitute(sized_.bindings());
    for (const ValueId operand : node.operands) {
      const Node* scalar = body.defined_by(operand, Op::kConstant);
      call.operands.push_back(type_of(operand));
      call.addresses.push_back(scalar != nullptr ? scalar->attrs[attr::kValue].bytes().data()
                                                 : ports[port_of(body, operand)]);
    }
    call.addresses.push_back(ports.back());
    call.share = [&](int64_t tasks, const std::function<void(int64_t)>& work) {
      if (tasks > INT32_MAX) throw Unsupported("it has {} tasks, which is too many", tasks);
      share(static_cast<int32_t>(tasks), tasks > 1, [&](int /*thread*/, int32_t first, int32_t count) {
        const FloatMode mode(environment_.flushes_subnormals);
        for (int32_t task = first; task < first + count; ++task) work(task);
      });
    };
    launch.library->run(call);
  }

  void run_interpreter(const CpuProgram::Launch& launch) const {
    const FloatMode mode;
    const Graph body = specialize(launch.node->kernel->body, sized_.bindings());
    const std::vector<void*> ports = addresses(launch.ports);
    const BoundedResults results = interpret(body, read_inputs(body, ports));
    auto port = ports.begin() + std::ssize(body.inputs());
    for (const Port& output : body.outputs()) {
      std::ranges::copy(results.at(output.name).value.bytes(), static_cast<std::byte*>(*port++));
    }
  }

  const SizedProgram& sized_;
  const CpuProgram& program_;
  std::span<void* const> ports_;
  const Environment& environment_;
  /// The threads' scratch memory follows it.
  std::byte* arena_;
};

}  // namespace

void run_program(const SizedProgram& program, std::span<void* const> ports, const Environment& environment) {
  Runner(program, ports, environment).run();
}

double predicted_nanoseconds(const SizedProgram& program, int threads) {
  double total = 0;
  for (const SizedProgram::SizedLaunch& launch : program.launches()) {
    total += kLaunchNanoseconds;
    for (const SizedProgram::Wave& wave : launch.waves) total += wave.nanoseconds / threads_for(wave, threads);
  }
  return total;
}

}  // namespace gkfuse
