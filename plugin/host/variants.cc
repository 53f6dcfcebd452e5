#include "plugin/host/variants.h"

#include <algorithm>
#include <set>

#include "fusion/passes/isolate.h"
#include "plugin/pipeline.h"
#include "runtime/fork_guard.h"

namespace gkfuse {
namespace {

/// A region remembers the sized programs of this many shapes, and then forgets them all.
constexpr size_t kMaxRecentShapes = 128;

/// A dynamic extent of the graph that is 0 under `bindings`, if there is one. A kernel takes no empty tensor.
std::optional<Extent> find_vanishing(const Graph& graph, const Bindings& bindings) {
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    for (const Extent& extent : graph.type(value).shape) {
      if (!extent.is_static() && extent.substitute(bindings) == 0) return extent;
    }
  }
  return std::nullopt;
}

/// A tie may have taken a bound to lie inside its axis.
bool slices_fit(const Graph& basic, const Bindings& bindings) {
  return std::ranges::all_of(basic.nodes(), [&](const Node& node) {
    if (!node.is(Op::kSlice)) return true;
    const TensorType& x = basic.type(node.operands[0]);
    Attributes attrs = node.attrs;
    attrs.substitute(bindings);
    try {
      infer_types(*node.op, {{x.dtype, substitute(x.shape, bindings), x.layout}}, attrs);
      return true;
    } catch (const BadInput&) {
      return false;
    }
  });
}

/// A step towards making `extent` a plain 0, which holds under `bindings` and for as many other sizes as it can.
Tie towards_zero(const Extent& extent, const Bindings& bindings) {
  const std::vector<Extent::Factor> factors = extent.factors();
  for (const Extent::Factor& factor : factors) {
    if (Extent(factor).substitute(bindings) == 0) return {factor.name, 0};
  }
  if (std::optional<Tie> tie = tie_of(extent, 0)) return *std::move(tie);
  return {factors.back().name, bindings.at(factors.back().name)};
}

}  // namespace

Variants::Variants(std::shared_ptr<const ImperativeGraph> source, bool trusts_expectations, Compile compile,
                   std::shared_ptr<const CpuProgram> first)
    : source_(std::move(source)), trusts_expectations_(trusts_expectations), compile_(std::move(compile)) {
  for (const Port& input : source_->skeleton().inputs()) declared_.push_back(source_->declared_shape(input.value));
  if (first) programs_[{declared_, ""}] = std::move(first);
}

bool Variants::is_dynamic() const {
  return std::ranges::any_of(declared_, [](const Ints& shape) { return std::ranges::count(shape, -1) != 0; });
}

std::shared_ptr<const SizedProgram> Variants::sized_for(const InputShapes& shapes) const {
  const ForkGuard guard;
  const std::scoped_lock lock(mutex_);
  if (const auto known = recent_.find(shapes); known != recent_.end()) return known->second;
  require_declared(shapes);
  if (recent_.size() == kMaxRecentShapes) recent_.clear();
  return recent_.emplace(shapes, choose(shapes)).first->second;
}

void Variants::require_declared(const InputShapes& shapes) const {
  const std::vector<Port>& inputs = source_->skeleton().inputs();
  std::vector<Shape> named;
  named.reserve(inputs.size());
  for (const Port& input : inputs) named.push_back(source_->variable(input.value).declared);
  const Bindings bindings = bind_symbols(named, shapes);
  for (size_t i = 0; i < shapes.size(); ++i) {
    const auto may_be = [&](const Extent& extent, int64_t found) {
      const Extent expected = extent.substitute(bindings);
      // An extent such as `2*n` that is still open has no solution, where `b*s` has several.
      return found >= 0 && (expected == found || expected.factors().size() > 1);
    };
    if (std::ranges::equal(named[i], shapes[i], may_be)) continue;
    std::vector<std::string> expected;
    for (const Extent& extent : named[i]) {
      const bool is_bare = extent.as_symbol().value_or("").starts_with('$');
      const Extent bound = extent.substitute(bindings);
      expected.push_back(is_bare ? "-1"
                         : bound == extent || !bound.is_static()
                             ? to_string(extent)
                             : fmt::format("{}={}", to_string(extent), bound.value()));
    }
    throw BadInput("input '{}': expected the shape [{}], found [{}]", inputs[i].name, fmt::join(expected, ","),
                   fmt::join(shapes[i], ","));
  }
}

std::shared_ptr<const SizedProgram> Variants::choose(const InputShapes& shapes) const {
  if (!is_dynamic()) {
    std::shared_ptr<const CpuProgram>& program = programs_[{declared_, ""}];
    if (!program) program = compile_(functional_for(declared_).graph);
    return std::make_shared<const SizedProgram>(program, Bindings{});
  }
  // It judges the shapes by the operators' own rules, and shows whether a form's ties hold.
  Functional exact = functional_for(shapes);
  if (auto sized = try_form(declared_, shapes, exact)) return sized;
  std::set<InputShapes> compiled;
  for (const auto& [key, program] : programs_) compiled.insert(key.first);
  for (const InputShapes& pattern : compiled) {
    if (auto sized = try_form(pattern, shapes, exact)) return sized;
  }
  InputShapes all_pinned = declared_;
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (size_t axis = 0; axis < shapes[i].size(); ++axis) {
      if (shapes[i][axis] <= 1) all_pinned[i][axis] = shapes[i][axis];
    }
  }
  for (const InputShapes& pattern : {with_broadcasts_pinned(shapes), all_pinned}) {
    if (auto sized = try_form(pattern, shapes, exact)) return sized;
  }
  return std::make_shared<const SizedProgram>(compile_(std::move(exact.graph)), Bindings{});
}

InputShapes Variants::with_broadcasts_pinned(const InputShapes& shapes) const {
  InputShapes pattern = declared_;
  const auto pin = [&](const InputShapes& ones) {
    for (size_t i = 0; i < ones.size(); ++i) {
      for (size_t axis = 0; axis < ones[i].size(); ++axis) {
        if (ones[i][axis] == 1 && shapes[i][axis] == 1) pattern[i][axis] = 1;
      }
    }
  };
  if (forms_.contains(declared_)) pin(broadcast_axes(forms_.at(declared_).functional.graph, shapes));
  // A 1 that has broadcast before is likely to stay, so this variant will serve the earlier ones' shapes too.
  for (const auto& [earlier, form] : forms_) pin(earlier);
  return pattern;
}

Functional Variants::functional_for(const InputShapes& pattern) const {
  return functionalize(*source_, {.shapes = pattern, .trusts_expectations = trusts_expectations_});
}

const Variants::Form& Variants::form_for(const InputShapes& pattern) const {
  if (const auto known = forms_.find(pattern); known != forms_.end()) return known->second;
  Form form{functional_for(pattern)};
  // Expansion may make an output the same value as an updated input, though it has memory of its own.
  form.basic = isolate_buffers(reference_form(form.functional.graph), Edge(form.functional.graph));
  form.symbols = form.basic.symbols();
  return forms_.emplace(pattern, std::move(form)).first->second;
}

std::shared_ptr<const SizedProgram> Variants::try_form(const InputShapes& pattern, const InputShapes& shapes,
                                                       const Functional& exact) const {
  const Form* form = nullptr;
  try {
    form = &form_for(pattern);
  } catch (const Refusal&) {  // An operator needs to know an extent.
    return nullptr;
  }
  const Bindings bindings = bind_symbols(form->basic, shapes);
  const auto is_bound = [&](const std::string& symbol) { return bindings.contains(symbol); };
  const auto agrees = [&](const Shape& symbolic, const Shape& known) {
    return substitute(symbolic, bindings) == known;
  };
  if (!std::ranges::all_of(form->symbols, is_bound) ||
      !std::ranges::equal(form->functional.shapes, exact.shapes, agrees) || !slices_fit(form->basic, bindings))
    return nullptr;

  std::optional<Graph> narrowed;
  std::string pinned;
  const auto pin = [&](const Tie& tie) {
    if (!narrowed) narrowed = form->basic;
    narrowed->substitute({tie});
    pinned += fmt::format("{}={};", tie.first, to_string(tie.second));
  };
  while (const std::optional<Extent> extent = find_vanishing(narrowed ? *narrowed : form->basic, bindings))
    pin(towards_zero(*extent, bindings));
  for (const auto& [symbol, length] : tiny_inner_extents(form->basic, bindings)) pin({symbol, length});
  std::shared_ptr<const CpuProgram>& program = programs_[{pattern, pinned}];
  if (!program) program = compile_(narrowed ? *std::move(narrowed) : form->functional.graph);
  return std::make_shared<const SizedProgram>(program, bindings);
}

}  // namespace gkfuse
