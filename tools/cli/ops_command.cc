#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "dialects/mindspore/rules.h"
#include "expanders/registrations.h"
#include "formats/json_writer.h"
#include "tools/cli/commands.h"
#include "tools/cli/python_stubs.h"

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

/// What Ascend takes also depends on the types.
std::vector<std::string> targets_of(const OpDef& op) {
  if (op.kind == OpKind::kOpaque) return {};
  std::vector<std::string> names = backend_names();
  std::erase_if(names, [&](const std::string& name) { return !make_backend(name)->takes(op); });
  names.emplace_back("reference");
  return names;
}

std::vector<std::string> written_operands(const OpDef& op) {
  std::vector<std::string> names;
  for (const Update& update : op.updates) names.push_back(op.operands[update.operand]);
  return names;
}

const Registration* registration_of(const OpDef& op) { return op.text.empty() ? find_registration(op.name) : nullptr; }

void write(JsonWriter& json, const Registration& registration) {
  const auto write_port = [&](const Registration::Port& port) {
    json.object([&] {
      json.field("type", port.dtype);
      json.field("layout", port.layout);
    });
  };
  json.field("fusion_type", registration.fusion_type);
  json.field("pattern", registration.pattern);
  json.list_field("combinations", registration.combinations(), [&](const Registration::Combination& combination) {
    json.object([&] {
      json.list_field("operands", combination.operands, write_port);
      json.list_field("results", combination.results, write_port);
    });
  });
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
      json.list_field("writes", written_operands(*op));
      json.field("note", op->note);
      if (const Registration* found = registration_of(*op))
        json.object_field("registration", [&] { write(json, *found); });
    });
  });
  json.print();
}

std::string signature_of(const OpDef& op) {
  if (op.kind == OpKind::kOpaque) return op.name;
  return fmt::format("{}({}{}{})", op.name, fmt::join(op.operands, ", "),
                     op.attrs.empty() || op.operands.empty() ? "" : "; ", fmt::join(attribute_names(op), ", "));
}

void print_row(const OpDef& op) {
  std::vector<std::string> notes;
  if (!op.note.empty()) notes.push_back(op.note);
  if (!op.updates.empty()) notes.push_back(fmt::format("Writes `{}`.", fmt::join(written_operands(op), "`, `")));
  if (!op.aliases.empty()) notes.push_back(fmt::format("Also `{}`.", fmt::join(op.aliases, "`, `")));
  if (!make_backend("ascend")->takes(op)) notes.emplace_back("Not on Ascend.");
  fmt::print("| `{}` | {} |\n", signature_of(op), fmt::join(notes, " "));
}

void print_markdown(const std::vector<const OpDef*>& ops) {
  fmt::print(R"(# Operators

This page is written from the operator table, which `gkfuse ops` lists. Names and attributes are MindSpore's. Attributes follow
the semicolon, `?` marks an optional operand, and `...` a repeated one. You can [add your own](custom-operators.md).
)");
  for (const auto& [kind, title] : {std::pair(OpKind::kBasic, "Basic"), std::pair(OpKind::kComposite, "Composite"),
                                    std::pair(OpKind::kLibrary, "Library")}) {
    fmt::print("\n## {} operators\n\n| Operator | Notes |\n|---|---|\n", title);
    for (const OpDef* op : ops) {
      if (op->kind == kind) print_row(*op);
    }
  }
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const OpDef* op : ops) {
    if (op->kind != OpKind::kOpaque) continue;
    by_reason[op->note].push_back(op->name);
    std::ranges::copy(op->aliases, std::back_inserter(by_reason[op->note]));
  }
  fmt::print(
      "\n## Opaque operators\n\nThey keep their order, and are drawn. A graph that holds one cannot run.\n\n| Why | "
      "Operators |\n|---|---|\n");
  for (const auto& [reason, names] : by_reason) fmt::print("| {} | `{}` |\n", reason, fmt::join(names, "`, `"));
  fmt::print(R"(
## Registrations

What MindSpore registers for its own Ascend kernels. T is each of the types, L each of the layouts, and a port without a
layout is plain. gkfuse takes every one of these on the CPU, and fuses an operator whatever its fusion type.

| Operator | Fusion type | Pattern | Ports | Types | Layouts |
|---|---|---|---|---|---|
)");
  for (const OpDef* op : ops) {
    if (const Registration* r = registration_of(*op)) {
      fmt::print("| `{}` | {} | {} | `{}` | {} | {} |\n", r->op, r->fusion_type, r->pattern, r->signature, r->types,
                 r->layouts);
    }
  }
}

void print_mindspore_section() {
  std::vector<std::string> always;
  std::vector<std::string> sometimes;
  for (const auto& [name, rule] : mindspore::all_rules().by_name()) (rule.keeps ? sometimes : always).push_back(name);
  fmt::print(R"(
## What MindSpore's plugin fuses

These are MindSpore's primitives. Each also runs in a MindIR file.

`{}`

These [stay with MindSpore](mindspore.md#what-stays-with-mindspore) for some types or sizes, and a few always do. The
report then says why.

`{}`
)",
             fmt::join(always, "`, `"), fmt::join(sometimes, "`, `"));
}

}  // namespace

Status ops_command(const OpsOptions& options, const CommonOptions& common) {
  const std::vector<const OpDef*> ops = common.operators.all();
  if (options.json) {
    print_json(ops);
  } else if (options.markdown) {
    print_markdown(ops);
    print_mindspore_section();
  } else if (options.stubs) {
    fmt::print("{}", python_stubs(ops));
  } else {
    for (const OpDef* op : ops) {
      fmt::print("{:<10} {}{}{}\n", to_string(op->kind), signature_of(*op), op->aliases.empty() ? "" : "  also ",
                 fmt::join(op->aliases, ", "));
    }
  }
  return Status::kOk;
}

}  // namespace gkfuse
