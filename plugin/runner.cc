#include "plugin/runner.h"

#include <algorithm>

#include "ir/reference/interpreter.h"
#include "plugin/float_mode.h"

namespace gkfuse {
namespace {

/// A stage that is predicted to take less runs on the calling thread: handing out tasks takes about a microsecond.
constexpr double kParallelNanoseconds = 8000;

Tensor read_tensor(const TensorType& type, const void* address) {
  Tensor tensor(type);
  std::copy_n(static_cast<const std::byte*>(address), tensor.bytes().size(), tensor.bytes().data());
  return tensor;
}

class Runner {
 public:
  Runner(const Program& program, std::span<void* const> ports, const Environment& environment)
      : program_(program),
        ports_(ports),
        environment_(environment),
        arena_(static_cast<std::byte*>(environment.workspace) +
               -reinterpret_cast<uintptr_t>(environment.workspace) % kCacheLineBytes) {}

  void run() {
    for (const Program::Launch& launch : program_.launches()) {
      const auto run_launch = [&] { launch.code ? run_code(launch) : run_interpreter(launch); };
      environment_.watcher ? environment_.watcher(launch, addresses(launch.ports), run_launch) : run_launch();
    }
  }

 private:
  std::vector<void*> addresses(const std::vector<Program::Place>& places) const {
    std::vector<void*> found;
    found.reserve(places.size());
    for (const Program::Place& place : places) {
      switch (place.kind) {
        case Program::Place::Kind::kPort:
          found.push_back(ports_[place.index]);
          break;
        case Program::Place::Kind::kConstant:
          found.push_back(program_.graph().nodes()[place.index].attrs[attr::kValue].bytes().data());
          break;
        case Program::Place::Kind::kArena:
          found.push_back(arena_ + program_.arena().offsets[place.index]);
          break;
      }
    }
    return found;
  }

  void run_code(const Program::Launch& launch) const {
    const std::vector<void*> buffers = addresses(launch.buffers);
    std::byte* scratch = arena_ + program_.arena().bytes;
    for (size_t i = 0; i < launch.code->stages.size(); ++i) {
      const CpuObject::Stage& stage = launch.code->stages[i];
      const auto work = [&](int thread, int32_t first_task, int32_t task_count) {
        const FloatMode mode(environment_.flushes_subnormals);
        launch.code->entries[i](buffers.data(), scratch + thread * program_.scratch_bytes(), first_task, task_count);
      };
      if (stage.tasks == 1 || environment_.workers.size() == 1 || stage.nanoseconds < kParallelNanoseconds) {
        work(0, 0, stage.tasks);
      } else {
        environment_.workers.run(stage.tasks, std::cref(work));
      }
    }
  }

  void run_interpreter(const Program::Launch& launch) const {
    const FloatMode mode;
    const Graph& body = launch.node->kernel->body;
    const std::vector<void*> ports = addresses(launch.ports);
    const BoundedResults results = interpret(body, read_inputs(body, ports));
    auto port = ports.begin() + std::ssize(body.inputs());
    for (const Port& output : body.outputs()) {
      std::ranges::copy(results.at(output.name).value.bytes(), static_cast<std::byte*>(*port++));
    }
  }

  const Program& program_;
  std::span<void* const> ports_;
  const Environment& environment_;
  /// The threads' scratch memory follows it.
  std::byte* arena_;
};

}  // namespace

void run_program(const Program& program, std::span<void* const> ports, const Environment& environment) {
  Runner(program, ports, environment).run();
}

NamedTensors read_inputs(const Graph& graph, std::span<void* const> ports) {
  NamedTensors tensors;
  auto port = ports.begin();
  for (const Port& input : graph.inputs()) tensors[input.name] = read_tensor(graph.type(input.value), *port++);
  return tensors;
}

NamedTensors read_results(const Graph& graph, std::span<void* const> ports) {
  NamedTensors tensors;
  for (const Port& result : graph.results()) {
    tensors[result.name] = read_tensor(graph.type(result.value), ports[port_of(graph, result.value)]);
  }
  return tensors;
}

}  // namespace gkfuse
