#include "ir/printer.h"

#include <fmt/format.h>

#include <array>

namespace gkfuse {
namespace {

std::string operand_text(const Graph& graph, ValueId value) {
  const std::optional<Scalar> scalar = graph.scalar(value);
  return scalar ? to_string(*scalar) : fmt::format("%{}", value);
}

void print(const Graph& graph, const std::string& indent, std::string& out) {
  const auto sink = std::back_inserter(out);
  for (const Port& input : graph.inputs()) {
    fmt::format_to(sink, "{}%{}: {} = input {}\n", indent, input.value, to_string(graph.type(input.value)), input.name);
  }
  for (const Node& node : graph.nodes()) {
    if (graph.scalar(node.result())) continue;
    std::vector<std::string> results;
    std::vector<std::string> operands;
    for (const ValueId value : node.results)
      results.push_back(fmt::format("%{}: {}", value, to_string(graph.type(value))));
    for (const ValueId value : node.operands) operands.push_back(operand_text(graph, value));
    if (std::string attrs = notable_attributes(node); !attrs.empty()) operands.push_back(std::move(attrs));
    fmt::format_to(sink, "{}{} = {}({})", indent, fmt::join(results, ", "),
                   node.kernel ? node.kernel->name : node.op->name, fmt::join(operands, ", "));
    if (node.kernel) {
      fmt::format_to(sink, " {} {{\n", node.kernel->pattern);
      print(node.kernel->body, indent + "  ", out);
      out += indent + "}";
    } else if (node.source.op != node.op->name) {
      out += "  # " + to_string(node.source);
    }
    out += '\n';
  }
  for (const Port& output : graph.outputs()) {
    fmt::format_to(sink, "{}output {} = {}\n", indent, output.name, operand_text(graph, output.value));
  }
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string out;
  print(graph, "", out);
  return out;
}

std::string notable_attributes(const Node& node) {
  std::vector<std::string> parts;
  for (const AttrDef& def : node.op->attrs) {
    const AttrValue& value = *node.attrs.find(def.name);
    const bool shows_in_type = def.name == attr::kShape.name || std::holds_alternative<DType>(value) ||
                               std::holds_alternative<Layout>(value) || def.name == attr::kKeepDims.name;
    if (!shows_in_type && def.name != attr::kReason.name && (def.is_required || value != def.fallback)) {
      parts.push_back(fmt::format("{}={}", def.name, to_string(value)));
    }
  }
  for (const auto& [name, text] : node.source.marks.entries()) parts.push_back(fmt::format("{}={}", name, text));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string unscoped_name(const Kernel& kernel) { return kernel.name.substr(kernel.name.rfind('.') + 1); }

std::vector<Source> sources_of(const Kernel& kernel) {
  std::vector<Source> sources;
  for (const Node& node : kernel.body.nodes()) {
    if (!node.is(Op::kConstant) && (sources.empty() || sources.back() != node.source)) sources.push_back(node.source);
  }
  return sources;
}

std::vector<Source> sources_of(const Node& node) {
  return node.kernel ? sources_of(*node.kernel) : std::vector{node.source};
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kMostNamed = 8;
  if (names.empty()) return "none";
  const size_t named = std::min(names.size(), kMostNamed);
  const std::string text = fmt::format("'{}'", fmt::join(std::span(names).first(named), "', '"));
  return named < names.size() ? fmt::format("{} and {} more", text, names.size() - named) : text;
}

std::string display_name(const Node& node) { return node.kernel ? node.kernel->name : to_string(node.source); }

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB"};
  double amount = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; amount >= 1000 && unit + 1 < kUnits.size(); ++unit) amount /= 1000;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

}  // namespace gkfuse
