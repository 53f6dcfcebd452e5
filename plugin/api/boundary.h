// What the functions of the C API share: the objects behind its handles, and the wall that stops exceptions.
#pragma once

#include <mutex>
#include <string>

#include "dialects/mindspore/translator.h"
#include "expanders/operators.h"
#include "ir/errors.h"
#include "plugin/api/gkfuse.h"
#include "plugin/host/compiler.h"

/// With the user's own.
struct gkfuse_operators {
  std::mutex mutex;
  gkfuse::OpTable table = gkfuse::builtin_operators();
};

struct gkfuse_compiler {
  std::shared_ptr<gkfuse::HostCompiler> compiler;
  std::shared_ptr<gkfuse_operators> operators = std::make_shared<gkfuse_operators>();
  std::mutex mutex;
  gkfuse::HostOptions options;
};

struct gkfuse_graph {
  std::shared_ptr<gkfuse::HostCompiler> compiler;
  std::shared_ptr<gkfuse_operators> operators;
  gkfuse::HostOptions options;
  gkfuse::ImperativeGraph host;
  gkfuse::mindspore::Translator mindspore{host, gkfuse::builtin_operators(),
                                          gkfuse::mindspore::Translator::Origin::kJob};
  /// Of the nodes that are added next.
  gkfuse::CallSite site = {};
  std::exception_ptr first_error = {};
  gkfuse::HostCompiler::Regions regions = {};
  /// What the latest `gkfuse_value_type` pointed at.
  gkfuse::Ints lent_shape = {};
};

namespace gkfuse {

/// Keeps the message of the exception that is being handled, and returns its status.
int status_of_current_exception() noexcept;

/// Keeps a text until this thread lends the next.
const char* lend(std::string text);

/// Returns what `action` does or, if that throws, null or a status.
template <typename Action>
auto guarded(Action action) noexcept -> decltype(action()) {
  try {
    return action();
  } catch (...) {
    const int status = status_of_current_exception();
    if constexpr (std::is_pointer_v<decltype(action())>) {
      return nullptr;
    } else {
      return status;
    }
  }
}

/// A step in building a graph, whose failure the graph remembers.
template <typename Step>
int32_t build(gkfuse_graph* graph, Step step) {
  return guarded([&] {
    if (graph == nullptr) throw BadInput("'graph' is NULL");
    if (graph->first_error) std::rethrow_exception(graph->first_error);
    try {
      return static_cast<int32_t>(step());
    } catch (...) {
      graph->first_error = std::current_exception();
      throw;
    }
  });
}

template <typename Pointer>
Pointer not_null(Pointer pointer, const char* argument) {
  if (pointer == nullptr) throw BadInput("'{}' is NULL", argument);
  return pointer;
}

template <typename Element>
std::span<Element> array_at(Element* first, size_t count, const char* argument) {
  return {count == 0 ? first : not_null(first, argument), count};
}

}  // namespace gkfuse
