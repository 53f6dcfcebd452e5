#include <cstdio>
#include <cstdlib>

#include "formats/formulas/user_operators.h"
#include "plugin/api/boundary.h"
#include "schedule/cpu/target.h"

using namespace gkfuse;

namespace {

thread_local std::string last_error;
thread_local int last_status = GKFUSE_OK;

void print_warning(void* /*context*/, const char* message) { std::fprintf(stderr, "gkfuse: warning: %s\n", message); }

int fail(int status, const char* message) {
  last_error = message;
  return last_status = status;
}

}  // namespace

int gkfuse::status_of_current_exception() noexcept {
  try {
    throw;
  } catch (const BadIndex& error) {
    return fail(GKFUSE_BAD_INDEX, error.what());
  } catch (const BadInput& error) {
    return fail(GKFUSE_BAD_INPUT, error.what());
  } catch (const Unsupported& error) {
    return fail(GKFUSE_UNSUPPORTED, error.what());
  } catch (const std::bad_alloc&) {
    return fail(GKFUSE_UNSUPPORTED, "this machine has too little memory");
  } catch (const std::exception& error) {
    return fail(GKFUSE_FAULT, error.what());
  } catch (...) {
    return fail(GKFUSE_FAULT, "an unknown exception");
  }
}

const char* gkfuse::lend(std::string text) {
  thread_local std::string lent;
  return (lent = std::move(text)).c_str();
}

const char* gkfuse_version() { return GKFUSE_VERSION; }
const char* gkfuse_last_error() { return last_error.c_str(); }
int gkfuse_last_status() { return last_status; }

gkfuse_compiler* gkfuse_compiler_create(void (*warn)(void* context, const char* message), void* context) {
  return guarded([&] {
    const char* chosen = std::getenv("GKFUSE_CPU");
    const std::string_view cpu = chosen != nullptr && *chosen != '\0' ? chosen : "native";
    const Machine machine = in_context("GKFUSE_CPU", [&] { return Machine::named(cpu); });
    const auto sink = [warn = warn != nullptr ? warn : print_warning, context](const std::string& message) {
      warn(context, message.c_str());
    };
    return new gkfuse_compiler{std::make_shared<HostCompiler>(
        std::make_shared<CpuTarget>(machine), std::make_shared<KernelCache>(machine, DiskCache::of_user()), sink)};
  });
}

void gkfuse_compiler_destroy(gkfuse_compiler* compiler) { delete compiler; }

int gkfuse_compiler_set(gkfuse_compiler* compiler, const char* option, const char* value) {
  return guarded([&]() -> int {
    const std::scoped_lock lock(not_null(compiler, "compiler")->mutex);
    compiler->options.set(not_null(option, "option"), not_null(value, "value"));
    return GKFUSE_OK;
  });
}

int gkfuse_compiler_define(gkfuse_compiler* compiler, const char* definitions) {
  return guarded([&]() -> int {
    gkfuse_operators& operators = *not_null(compiler, "compiler")->operators;
    const std::scoped_lock lock(operators.mutex);
    operators.table = with_user_operators(operators.table, not_null(definitions, "definitions"));
    return GKFUSE_OK;
  });
}

int gkfuse_compiler_warn(gkfuse_compiler* compiler, const char* message) {
  return guarded([&]() -> int {
    not_null(compiler, "compiler")->compiler->journal().warn(not_null(message, "message"));
    return GKFUSE_OK;
  });
}

double gkfuse_compiler_statistic(const gkfuse_compiler* compiler, const char* name) {
  return guarded([&] { return not_null(compiler, "compiler")->compiler->journal().statistic(not_null(name, "name")); });
}

const char* gkfuse_compiler_call_site(const gkfuse_compiler* compiler, const char* op, const char* reason) {
  return guarded([&] {
    const Journal& journal = not_null(compiler, "compiler")->compiler->journal();
    return lend(to_string(journal.site_of(not_null(op, "op"), reason != nullptr ? reason : "")));
  });
}

const char* gkfuse_compiler_profile(const gkfuse_compiler* compiler, const char* form) {
  return guarded([&] {
    const Profile& profile = not_null(compiler, "compiler")->compiler->journal().profile;
    const std::string_view wanted = not_null(form, "form");
    if (wanted == "table") return lend(to_table(profile.kernels()));
    if (wanted == "json") return lend(to_json(profile.kernels()));
    if (wanted == "trace") return lend(profile.trace());
    throw BadInput("expected table, json or trace, found '{}'", wanted);
  });
}

int gkfuse_compiler_report(const gkfuse_compiler* compiler,
                           void (*visit)(void* context, const char* op, const char* reason, int64_t count,
                                         int64_t bytes),
                           void* context) {
  return guarded([&]() -> int {
    for (const Journal::Tally& tally : not_null(compiler, "compiler")->compiler->journal().tallies()) {
      const char* reason = tally.reason.empty() ? nullptr : tally.reason.c_str();
      not_null(visit, "visit")(context, tally.op.c_str(), reason, tally.count, tally.bytes);
    }
    return GKFUSE_OK;
  });
}
