// The one table of what MindSpore's operators mean, a file for each family.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "dialects/mindspore/arguments.h"

namespace gkfuse::mindspore {

/// Why a running MindSpore should keep a call, or null if gkfuse is to take it. It may throw a Refusal.
using Policy = std::function<const char*(const Call& call)>;

inline constexpr const char* kOwnKernel = "gkfuse leaves it to MindSpore's own kernel";

/// Of a call whose argument at `place` is a tensor. Throws a Refusal.
Shape shape_at(const Call& call, size_t place);

/// Whether the results lie in the first operand's memory.
enum class Shares : uint8_t {
  kNever,
  kAlways,
  /// So MindSpore runs a change of shape. It copies if the result is written to or returned.
  kIfOnlyRead,
  /// It copies a view, and gives any other tensor back as it is.
  kUnlessView,
};

/// A rule need not check what it infers: gkfuse declines if the results are not those that MindSpore declares.
struct Rule {
  /// The operator of the table whose attributes a call may have.
  std::string op;
  /// All that the call may have by position. Those that `op` has as attributes go by its names.
  std::vector<std::string> parameters;
  std::function<Values(const Arguments&)> emit;
  Policy keeps = {};
  Shares shares = Shares::kNever;
  /// For an operator that works in place: what it gives in a call without an effect, which writes nothing.
  std::function<Values(const Arguments&)> without_effect = {};
};

class Rules {
 public:
  void add(std::initializer_list<const char*> names, const Rule& rule);
  /// Each is `like` the table's operator of its own name.
  void add_alike(std::initializer_list<const char*> names, const std::function<Rule(Rule)>& adapt = std::identity());
  /// In any letter case, or null.
  const Rule* find(std::string_view name) const;
  const std::map<std::string, Rule, std::less<>>& by_name() const { return rules_; }

 private:
  std::map<std::string, Rule, std::less<>> rules_;
};

const Rules& all_rules();

/// For a primitive that takes the operator's operands, and then its attributes.
Rule like(const std::shared_ptr<const OpDef>& op);
Rule like(std::string_view op);
/// The same with other parameters, the first `count` of which are the operands.
Rule like(std::string_view op, size_t count, std::vector<std::string> parameters);

/// For a primitive that has settings among its operands.
Rule of_operands(const std::string& op, std::vector<std::string> parameters, const std::vector<std::string>& operands);

Rule kept(Rule rule, Policy keeps);
Rule kept(Rule rule, const char* reason);
Rule on_floats(Rule rule);
/// For an operator that does not broadcast these operands.
Rule of_one_shape(Rule rule, std::vector<std::string> operands);
/// For a gradient, none of whose operands broadcasts.
Rule gradient(Rule rule);

/// The argument if it is known, and otherwise what MindSpore has inferred from it, if that leaves at most `open`
/// extents.
Item asked_shape(const Arguments& a, std::string_view name, int open = 0);

/// `x` itself, once a check has failed the run if any element of `is_refused` holds.
Value failing_if(Value is_refused, Value x);

void add_arithmetic(Rules& rules);
void add_arrays(Rules& rules);
void add_images(Rules& rules);
void add_indexing(Rules& rules);
void add_layers(Rules& rules);
void add_losses(Rules& rules);
void add_pads(Rules& rules);
void add_sorts(Rules& rules);
/// After the others, of which it makes the forms that work in place.
void add_updates(Rules& rules);

}  // namespace gkfuse::mindspore
