// One program for libFuzzer, in which GKFUSE_FUZZ names the file that each input is taken for.
#include <cstdlib>

#include "dialects/imperative/from_graph.h"
#include "dialects/imperative/functionalize.h"
#include "expanders/composites.h"
#include "expanders/expand.h"
#include "formats/dot.h"
#include "formats/formulas/user_operators.h"
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/overview.h"
#include "formats/saved/saved_graph.h"
#include "formats/scope_filter.h"
#include "ir/builder.h"
#include "ir/verifier.h"

namespace gkfuse {
namespace {

void read(const std::filesystem::path& path, const std::string& content) {
  static const std::vector<OpDef> ops = further_ops();
  static const OpTable table(ops);
  if (path.extension() == ".npy") {
    for (int dtype = 0; dtype <= static_cast<int>(DType::kComplex64); ++dtype) {
      try {
        parse_npy(content, static_cast<DType>(dtype));
      } catch (const BadInput&) {
        continue;
      }
    }
  } else if (path.extension() == ".npz") {
    write_file(path, content);
    const Npz archive(path);
    for (const std::string& name : archive.names()) parse_npy(archive.read(name), DType::kFloat32);
  } else if (path.extension() == ".gkops") {
    const OpTable larger = with_user_operators(table, content);
    for (const OpDef* op : larger.all()) {
      if (op->text.empty()) continue;
      infer_types(*op, std::vector<TensorType>(op->min_operands(), {DType::kFloat16, {4}}), op->complete({}));
    }
  } else {
    const Graph graph = parse_case(path, content, table).graph;
    to_dot(graph);
    overview_of(graph, scope_tree(graph), Children::kClosed);
    verify(expand(graph));
    functionalize(to_imperative(graph));
    if (!graph.nodes().empty()) to_dot(within_scope(graph, graph.nodes().back().source.site.scope));
  }
}

}  // namespace
}  // namespace gkfuse

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    gkfuse::read(std::getenv("GKFUSE_FUZZ"), {data, size});
  } catch (const gkfuse::BadInput&) {
  } catch (const gkfuse::Unsupported&) {
  }
  return 0;
}
