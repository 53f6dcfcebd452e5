#include <fmt/format.h>

#include "plugin/operators.h"
#include "schedule/ascend/target.h"
#include "tools/commands.h"
#include "tools/json_writer.h"

namespace gkfuse {
namespace {

std::vector<std::string> attribute_names(const OpDef& op) {
  std::vector<std::string> names;
  for (const AttrDef& attr : op.attrs) {
    names.push_back(attr.is_required ? std::string(attr.name)
                                     : fmt::format("{}={}", attr.name, to_string(attr.fallback)));
  }
  return names;
}

/// Ascend also depends on the types, and for a composite on what its formula needs.
std::vector<std::string> targets_of(const OpDef& op) {
  if (op.kind == OpKind::kOpaque) return {};
  if (op.basic && !ascend::has_instructions_for(*op.basic)) return {"cpu", "reference"};
  return {"cpu", "ascend", "reference"};
}

void print_json(const std::vector<const OpDef*>& ops) {
  JsonWriter json;
  json.list(ops, [&](const OpDef* op) {
    json.object([&] {
      json.field("name", op->name);
      json.list_field("aliases", op->aliases);
      json.field("kind", to_string(op->kind));
      json.list_field("targets", targets_of(*op));
      json.list_field("operands", op->operands);
      json.list_field("attributes", attribute_names(*op));
    });
  });
  json.print();
}

}  // namespace

Status ops_command(bool json) {
  const std::vector<const OpDef*> ops = builtin_operators().all();
  if (json) {
    print_json(ops);
    return Status::kOk;
  }
  for (const OpDef* op : ops) {
    fmt::print("{:<10} {}({}{}{}){}{}\n", to_string(op->kind), op->name, fmt::join(op->operands, ", "),
               op->attrs.empty() || op->operands.empty() ? "" : "; ", fmt::join(attribute_names(*op), ", "),
               op->aliases.empty() ? "" : "  also ", fmt::join(op->aliases, ", "));
  }
  return Status::kOk;
}

}  // namespace gkfuse
