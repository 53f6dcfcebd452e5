#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "formats/files.h"
#include "formats/formulas/user_operators.h"
#include "ir/errors.h"
#include "plugin/pipeline.h"
#include "runtime/thread_pool.h"
#include "tools/cli/commands.h"
#include "tools/cli/failure.h"
#include "tools/cli/workload.h"

namespace gkfuse {
namespace {

constexpr const char* kGraphHelp = "Kernel JSON (.json, .info), MindIR or a saved gkfuse graph";
constexpr const char* kInputsHelp = "An npz file, or a folder with <input name>.npy for each input";
constexpr int kMaxThreads = 1024;

struct Arguments {
  CommonOptions common;
  OptOptions opt;
  RunOptions run;
  ReplayOptions replay;
  BenchOptions bench;
  CompileOptions compile;
  ShrinkOptions shrink;
  OpsOptions ops;
  Path dot;
  std::vector<Path> operator_files;
  bool verbose = false;
};

CLI::App& add_command(CLI::App& app, Arguments& arguments, const char* name, const char* summary, const char* example) {
  CLI::App& command = *app.add_subcommand(name, summary)->footer(std::string("Example:\n  ") + example);
  const char* group = "Common options";
  CommonOptions& common = arguments.common;
  std::vector<std::string> targets = backend_names();
  targets.emplace_back("reference");
  command
      .add_option("--target", common.target, "Where kernels run; ascend is simulated, and reference is the interpreter")
      ->check(CLI::IsMember(targets))
      ->capture_default_str()
      ->group(group);
  const std::vector<std::string_view> machines = Machine::names();
  command.add_option("--cpu", common.cpu, "The instruction set; native is the best that this processor has")
      ->check(CLI::IsMember(std::vector<std::string>(machines.begin(), machines.end())))
      ->envname("GKFUSE_CPU")
      ->capture_default_str()
      ->group(group);
  command.add_option("--threads", common.threads, "How many threads run a kernel; results do not depend on it")
      ->check(CLI::Range(1, kMaxThreads))
      ->capture_default_str()
      ->group(group);
  command.add_flag("--no-fallback", common.no_fallback, "Fail rather than run a kernel on the interpreter")
      ->group(group);
  command.add_flag("--fast-math", common.fast_math, "Skip roundings between operators, and divide by multiplying")
      ->group(group);
  command.add_flag("--no-cache", common.no_cache, "Neither read nor write the cache of kernels on disk")->group(group);
  command.add_option("--dump-passes", common.dump_passes, "Write the graph after each pass, and each kernel's loops")
      ->type_name("DIR")
      ->group(group);
  command.add_option("--disable-pass", common.disabled_passes, "Leave a pass out; may be repeated")
      ->check(CLI::IsMember(optional_passes()))
      ->allow_extra_args(false)
      ->type_name("NAME")
      ->group(group);
  command.add_option("--ops", arguments.operator_files, "A file that defines operators of your own; may be repeated")
      ->allow_extra_args(false)
      ->type_name("FILE")
      ->group(group);
  command.add_flag("-v,--verbose", arguments.verbose, "Log each pass, with its time")->group(group);
  return command;
}

void define_commands(CLI::App& app, Arguments& a) {
  CLI::App& opt = add_command(app, a, "opt", "Fuse a graph, and show or save the result",
                              "gkfuse opt graph.json --explain --svg graph.svg");
  opt.add_option("GRAPH", a.opt.graph, kGraphHelp)->required()->type_name("FILE");
  opt.add_option("-o,--output", a.opt.output, "Save the fused graph: as text for .txtpb or .txt, else as binary (.gkf)")
      ->type_name("FILE");
  opt.add_option("--dot", a.opt.dot, "Draw it in Graphviz's language")->type_name("FILE");
  opt.add_option("--svg", a.opt.svg, "Draw it as SVG")->type_name("FILE");
  opt.add_option("--html", a.opt.html, "Write a page on which to explore a whole model")->type_name("FILE");
  opt.add_flag("--overview", a.opt.overview, "Draw one box for each kernel in --dot and --svg");
  opt.add_option("--scope", a.opt.scope, "Show only this part of the model, such as encoder.3")->type_name("NAME");
  CLI::Option* json = opt.add_flag("--json", a.opt.json, "Print the kernels and the cuts as JSON");
  opt.add_flag("--explain", a.opt.explain, "List each kernel's operators, and the reason for each cut edge");
  opt.add_flag("--print", a.opt.print, "Print the fused graph, one operator a line")->excludes(json);

  CLI::App& run = add_command(app, a, "run", "Compile a graph and run it on npy files",
                              "gkfuse run graph.json --inputs in --outputs out");
  run.add_option("GRAPH", a.run.graph, kGraphHelp)->required()->type_name("FILE");
  run.add_option("--inputs", a.run.inputs, std::string(kInputsHelp) + "; by default, the graph's recorded inputs")
      ->type_name("PATH");
  run.add_option("--outputs", a.run.outputs, "Gets <name>.npy for each output and each input updated in place")
      ->required()
      ->type_name("DIR");
  run.add_option("--record", a.run.record, "Also save the graph with these inputs and outputs, for replay")
      ->type_name("FILE");

  CLI::App& replay =
      add_command(app, a, "replay", "Check graphs against their recorded outputs, or else the interpreter",
                  "gkfuse replay kernels/ --junit report.xml");
  replay.add_option("FILE_OR_DIR", a.replay.paths, "Graphs, or folders to search for them")
      ->required()
      ->type_name("PATH");
  replay.add_option("--inputs", a.replay.inputs, std::string(kInputsHelp) + "; by default, recorded or generated ones")
      ->type_name("PATH");
  replay.add_option("--seed", a.replay.seed, "For inputs that are not recorded, and the order of simulated pipes")
      ->capture_default_str();
  replay.add_option("--record", a.replay.record, "Save each graph with its inputs and expected outputs")
      ->type_name("DIR");
  replay.add_option("--junit", a.replay.junit, "Write a report in JUnit XML")->type_name("FILE");

  CLI::App& bench =
      add_command(app, a, "bench", "Time a graph, fused and unfused", "gkfuse bench graph.json --threads 2");
  bench.add_option("GRAPH", a.bench.graph, kGraphHelp)->required()->type_name("FILE");
  bench.add_option("--inputs", a.bench.inputs, std::string(kInputsHelp) + "; by default, recorded or generated ones")
      ->type_name("PATH");
  bench.add_flag("--profile", a.bench.profile, "Time each kernel, in place of the graph fused and unfused");
  bench.add_option("--trace", a.bench.trace, "Write the kernels' timeline, for Perfetto; for Ascend it is modelled")
      ->type_name("FILE");
  bench.add_option("--html", a.bench.html, "Write the page of opt --html, with each kernel's time")->type_name("FILE");
  bench.add_flag("--json", a.bench.json, "Print the times as JSON");

  CLI::App& compile = add_command(app, a, "compile", "Write kernels and a C header, to build into another program",
                                  "gkfuse compile graph.json -o generated --cpu avx2");
  compile.add_option("GRAPH", a.compile.graph, kGraphHelp)->required()->type_name("FILE");
  compile.add_option("-o,--output", a.compile.output, "Gets <name>.h and <name>.o, or for Ascend the sources")
      ->required()
      ->type_name("DIR");
  compile.add_option("--name", a.compile.name, "Of the files and their functions; by default, the graph file's");
  compile.add_flag("--no-self-test", a.compile.no_self_test, "For Ascend: leave out the self-test and its data");

  CLI::App& shrink = add_command(app, a, "shrink", "Cut a failing case down to the operators and elements that matter",
                                 "gkfuse shrink failing.gkf -o small.txtpb");
  shrink.add_option("GRAPH", a.shrink.graph, kGraphHelp)->required()->type_name("FILE");
  shrink.add_option("-o,--output", a.shrink.output, "Gets the small case, with its inputs")
      ->required()
      ->type_name("FILE");
  shrink.add_option("--inputs", a.shrink.inputs, std::string(kInputsHelp) + "; by default, recorded or generated ones")
      ->type_name("PATH");
  shrink.add_option("--seed", a.shrink.seed, "As for replay")->capture_default_str();

  app.add_subcommand("draw", "Print a dot file, such as one of a host's dump, as SVG")
      ->footer("Example:\n  gkfuse draw graph.after.dot > graph.svg")
      ->add_option("DOT", a.dot, "A picture in Graphviz's language")
      ->required()
      ->type_name("FILE");

  CLI::App& ops = add_command(app, a, "ops", "List the operator table", "gkfuse ops --json");
  CLI::Option* as_json = ops.add_flag("--json", a.ops.json, "Print it as JSON");
  ops.add_flag("--markdown", a.ops.markdown, "Print it as the manual's page")->excludes(as_json);
  ops.add_flag("--stubs", a.ops.stubs, "Print it as type stubs for Python's gkfuse.ops")->excludes(as_json);
}

Status dispatch(const CLI::App& app, const Arguments& a) {
  const auto on_graph = [&](auto command, const auto& options) {
    protect_graph(options.graph, a.common);
    return with_reproducer(options.graph, [&] { return command(options, a.common); });
  };
  if (app.got_subcommand("ops")) return ops_command(a.ops, a.common);
  if (app.got_subcommand("draw")) return draw_command(a.dot);
  if (app.got_subcommand("opt")) return on_graph(opt_command, a.opt);
  if (app.got_subcommand("run")) return on_graph(run_command, a.run);
  if (app.got_subcommand("bench"))
    return on_graph(a.common.backend()->is_simulated() ? ascend_bench_command : bench_command, a.bench);
  if (app.got_subcommand("compile")) return on_graph(compile_command, a.compile);
  if (app.got_subcommand("shrink")) return on_graph(shrink_command, a.shrink);
  return replay_command(a.replay, a.common);
}

Status parse_and_run(int argc, char** argv) {
  let_interrupts_wait();
  report_lack_of_memory();
  spdlog::set_default_logger(spdlog::stderr_color_mt("gkfuse"));
  spdlog::set_pattern("gkfuse: %^%l%$: %v");

  CLI::App app("Fuses the operators of a deep-learning graph into fast kernels.", "gkfuse");
  app.footer("Exit status: 0 success, 1 a result differs, 2 bad input, 3 valid but unsupported, 4 a fault in gkfuse.");
  app.set_version_flag("--version", "gkfuse " GKFUSE_VERSION);
  app.require_subcommand(0, 1)->get_formatter()->column_width(28);
  Arguments arguments;
  arguments.common.threads = std::min(usable_processors(), kMaxThreads);
  define_commands(app, arguments);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("A command (opt, run, replay, bench, compile, shrink, draw or ops)");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Status::kOk : Status::kBadInput;
  }
  if (arguments.verbose) spdlog::set_level(spdlog::level::debug);
  for (const Path& file : arguments.operator_files) {
    arguments.common.files->add_input(file);
    OpTable& table = arguments.common.operators;
    table = in_context(file.string(), [&] { return with_user_operators(table, read_file(file, limit::kGraphFile)); });
  }
  return dispatch(app, arguments);
}

}  // namespace
}  // namespace gkfuse

int main(int argc, char** argv) {
  using gkfuse::Status;
  Status status = Status::kOk;
  try {
    status = gkfuse::parse_and_run(argc, argv);
  } catch (const std::bad_alloc&) {
    spdlog::error(gkfuse::kLackOfMemory);
    status = Status::kUnsupported;
  } catch (const std::exception& error) {
    if (std::ferror(stdout) == 0) spdlog::error("{}", error.what());
    status = gkfuse::status_of(error);
  }
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return static_cast<int>(status);
  spdlog::error("cannot write to standard output");
  return static_cast<int>(Status::kBadInput);
}
