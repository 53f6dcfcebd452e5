#include "tools/cli/python_stubs.h"

#include <fmt/format.h>

#include <array>

namespace gkfuse {
namespace {

constexpr std::string_view kOpening = R"(# Written by `gkfuse ops --stubs`.
from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from gkfuse._extent import Extent
from gkfuse._value import Operand

def __getattr__(name: str) -> Callable[..., Any]: ...
)";

/// In the order of AttrValue's alternatives.
constexpr std::array<std::string_view, std::variant_size_v<AttrValue>> kTypes = {
    "bool",      "int", "float",    "str", "int | Sequence[int]", "int | Extent | Sequence[int | str | Extent | None]",
    "DTypeLike", "str", "ArrayLike"};

std::string literal(const AttrValue& value) {
  if (const bool* truth = std::get_if<bool>(&value)) return *truth ? "True" : "False";
  const bool is_text = std::holds_alternative<std::string>(value) || std::holds_alternative<DType>(value) ||
                       std::holds_alternative<Layout>(value);
  return is_text ? fmt::format("'{}'", to_string(value)) : to_string(value);
}

std::string parameters_of(const OpDef& op) {
  std::vector<std::string> parameters;
  std::string repeated = "*";
  for (const std::string& operand : op.operands) {
    const std::string name = operand.substr(0, operand.find_first_of("?."));
    if (operand.ends_with("...")) {
      repeated = fmt::format("*{}: Operand | Sequence[Operand]", name);
    } else {
      parameters.push_back(name + (operand.ends_with('?') ? ": Operand | None = None" : ": Operand"));
    }
  }
  if (!parameters.empty()) parameters.emplace_back("/");
  if (repeated != "*" || !op.attrs.empty()) parameters.push_back(repeated);
  for (const AttrDef& attr : op.attrs) {
    parameters.push_back(fmt::format("{}: {}{}", attr.name, kTypes[attr.fallback.index()],
                                     attr.is_required ? "" : " = " + literal(attr.fallback)));
  }
  parameters.emplace_back("**marks: Any");
  return fmt::to_string(fmt::join(parameters, ", "));
}

std::string docstring_of(const OpDef& op) {
  std::string text = fmt::format("The {} operator {}.", to_string(op.kind), op.name);
  if (!op.note.empty()) text += "\n\n    " + op.note;
  for (const Update& update : op.updates) text += fmt::format("\n\n    It writes `{}`.", op.operands[update.operand]);
  return text;
}

}  // namespace

std::string python_stubs(const std::vector<const OpDef*>& ops) {
  std::string text(kOpening);
  for (const OpDef* op : ops) {
    if (op->kind == OpKind::kOpaque) continue;
    text +=
        fmt::format("\ndef {}({}) -> Any:\n    r\"\"\"{} \"\"\"\n", op->name, parameters_of(*op), docstring_of(*op));
    for (const std::string& alias : op->aliases) text += fmt::format("{} = {}\n", alias, op->name);
  }
  return text;
}

}  // namespace gkfuse
