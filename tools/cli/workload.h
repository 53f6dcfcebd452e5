// What the commands share: loading a graph with its data, fusing it and running it.
#pragma once

#include <optional>

#include "formats/saved/saved_graph.h"
#include "runtime/specialize.h"
#include "runtime/thread_pool.h"
#include "tools/cli/commands.h"

namespace gkfuse {

/// A case that can run: it has a fitting tensor for each input.
struct Workload : Case {
  /// The graph in basic operators, with numbers for its symbols.
  Graph sized;
};

/// Enters a graph file among the command's inputs, with the files that hold its data.
void protect_graph(const Path& graph, const CommonOptions& common);

/// A host's operators get the meaning that they have on the chosen target.
Case load_for_target(const Path& graph, const CommonOptions& common);

/// The inputs come from the folder or the npz file `inputs` if that is given, else from the file, and else from `seed`
/// if there is one. A weight that has no file in the folder keeps its content.
Workload load_workload(const Path& graph, const CommonOptions& common, const Path& inputs,
                       std::optional<uint64_t> seed);

/// Turns fast math on in both the case and the options, if either has it.
void share_fast_math(Case& given, CommonOptions& common);

/// The graph that the interpreter runs to judge the target by.
Graph reference_for(const Workload& workload, const CommonOptions& common);

/// Fuses for the chosen target, with the dumps that were asked for.
Graph fuse(Graph graph, const CommonOptions& common);

/// Runs the case once on the chosen target, and leaves its inputs as they were.
NamedTensors evaluate(const Workload& workload, const CommonOptions& common, RunSettings settings);

constexpr std::string_view kSimulatedNotice = "Ascend results come from gkfuse's simulator, not from a device";

}  // namespace gkfuse
