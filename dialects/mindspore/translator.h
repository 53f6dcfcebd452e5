// From MindSpore's calls to statements, for the plugin and for the reader of MindIR alike.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "dialects/imperative/graph.h"
#include "dialects/mindspore/rules.h"

namespace gkfuse::mindspore {

class Translator {
 public:
  /// In a job, MindSpore can run what gkfuse has not understood, and what it runs better. A file has only gkfuse.
  enum class Origin : uint8_t { kJob, kFile };
  using Warn = std::function<void(const std::string& warning)>;

  /// Users' operators in `table` take the place of MindSpore's.
  Translator(ImperativeGraph& graph, OpTable table, Origin origin, Warn warn = {})
      : graph_(graph), table_(std::move(table)), origin_(origin), warn_(std::move(warn)) {}

  /// The call's tensors are values of the graph. One that gkfuse cannot take becomes opaque, with the reason.
  NodeId add(Call call);
  /// Once all the calls and the outputs are there.
  void finish();

 private:
  std::optional<NodeId> find_racing_reshape() const;
  std::optional<NodeId> add_folded(const Call& call, const std::vector<ValueId>& named);
  NodeId add_translated(const Call& call, const Rule& rule, Statement statement);
  std::optional<Rule> rule_for(const std::string& op) const;
  Item with_folded_results(const Item& item, std::vector<ValueId>& named) const;
  void look_into_tensors(Call& call, const Rule& rule) const;
  NamedItems understood_attributes(const Call& call, const Rule& rule) const;
  std::vector<TensorType> declared_types(const Call& call);

  ImperativeGraph& graph_;
  OpTable table_;
  Origin origin_;
  Warn warn_;
  /// What the results of folded statements are.
  std::map<ValueId, Item> folded_;
  /// Results that lie in their operand's memory if they are only read, with those operands.
  std::map<ValueId, ValueId> reshapes_;
  /// The results of the operators that make views.
  std::set<ValueId> strided_;
};

}  // namespace gkfuse::mindspore
