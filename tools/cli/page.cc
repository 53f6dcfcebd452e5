// The page is page.html with one JSON document in it. Its script puts the user's names into the page only as text.
#include "tools/cli/page.h"

#include <map>

#include "formats/json_writer.h"
#include "formats/overview.h"
#include "ir/printer.h"
#include "runtime/progress.h"
#include "tools/cli/svg.h"

namespace gkfuse {
namespace {

constexpr std::string_view kTemplate =
#include "page_html.inc"
    ;
constexpr std::string_view kPlaceOfData = "{{data}}";

/// Gives equal texts one number.
class Texts {
 public:
  int64_t number_of(const std::string& text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, std::ssize(all_));
    if (is_new) all_.push_back(text);
    return entry->second;
  }

  const std::vector<std::string>& all() const { return all_; }

 private:
  std::map<std::string, int64_t> numbers_;
  std::vector<std::string> all_;
};

class PageWriter {
 public:
  PageWriter(const Graph& fused, const Backend& backend, const std::vector<KernelTime>& times)
      : graph_(fused), backend_(backend), cuts_(fused.nodes().size()) {
    for (const KernelTime& time : times) times_[time.kernel.get()] = &time;
    for (const Cut& cut : fused.cuts) cuts_[cut.consumer].push_back(&cut);
  }

  std::string write_data() {
    const Progress describing("gkfuse is writing the page");
    json_.object([&] {
      json_.field("name", graph_.name);
      json_.object_field("root", [&] { write_view(scope_tree(graph_)); });
      json_.list_field("schedules", schedules_.all());
      Progress drawing("gkfuse is drawing the page", std::ssize(pictures_.all()));
      json_.list_field("pictures", pictures_.all(), [&](const std::string& dot) {
        json_.value(render_svg(dot));
        drawing.advance(1);
      });
    });
    return json_.text();
  }

 private:
  void write_view(const ScopeTree& scope) {
    const Children children = scope.node_count > kNodesInPicture ? Children::kClosed : Children::kOpen;
    const Overview overview = overview_of(graph_, scope, children);
    json_.field("path", scope.is_part ? scope.path + " " + scope.name : scope.path);
    json_.field("name", scope.name);
    json_.field("picture", pictures_.number_of(overview.dot));
    json_.list_field("boxes", overview.boxes, [&](const Overview::Box& box) {
      json_.object([&] {
        if (box.scopes.empty()) return json_.object_field("kernel", [&] { write_node(box.node); });
        json_.list_field("views", box.scopes,
                         [&](const ScopeTree* inner) { json_.object([&] { write_view(*inner); }); });
      });
    });
  }

  void write_node(NodeId id) {
    const Node& node = graph_.nodes()[id];
    json_.field("id", int64_t{id});
    json_.field("name", node.kernel ? unscoped_name(*node.kernel) : node.source.op);
    json_.field("scope", node.source.site.scope);
    json_.field("line", node.source.site.line);
    json_.field("pattern", pattern_of(node));
    json_.list_field("results", graph_.types(node.results),
                     [&](const TensorType& type) { json_.value(to_string(type)); });
    json_.list_field("operators", sources_of(node), [&](const Source& source) { json_.value(to_string(source)); });
    json_.field("schedule", schedules_.number_of(node.kernel ? backend_.describe_schedule(*node.kernel) : ""));
    json_.list_field("cuts", cuts_[id], [&](const Cut* cut) {
      json_.object([&] {
        json_.field("from", int64_t{*graph_.producer(cut->value)});
        json_.field("type", to_string(graph_.type(cut->value)));
        json_.field("reason", cut->reason);
      });
    });
    const auto time = times_.find(node.kernel.get());
    if (time == times_.end()) return;
    json_.field("seconds", time->second->median_seconds);
    json_.field("limit", time->second->limit);
    json_.field("shareOfPeak", time->second->share_of_peak);
  }

  const Graph& graph_;
  const Backend& backend_;
  std::map<const Kernel*, const KernelTime*> times_;
  /// By the node that reads them.
  std::vector<std::vector<const Cut*>> cuts_;
  Texts schedules_;
  Texts pictures_;
  JsonWriter json_;
};

}  // namespace

std::string render_page(const Graph& fused, const Backend& backend, const std::vector<KernelTime>& times) {
  const size_t place = kTemplate.find(kPlaceOfData);
  std::string page(kTemplate.substr(0, place));
  // Without a "<", no name can end the element that holds the data.
  for (const char c : PageWriter(fused, backend, times).write_data())
    page += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return page.append(kTemplate.substr(place + kPlaceOfData.size()));
}

}  // namespace gkfuse
