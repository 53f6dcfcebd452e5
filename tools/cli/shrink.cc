// Tries small edits, and keeps each one that leaves a valid case that fails, until none does. Every edit takes away
// operators, results or elements, so this ends.
#include "tools/cli/shrink.h"

#include <algorithm>
#include <set>

#include "ir/builder.h"
#include "ir/errors.h"
#include "ir/reference/interpreter.h"
#include "ir/verifier.h"
#include "plugin/pipeline.h"
#include "runtime/progress.h"
#include "runtime/specialize.h"

namespace gkfuse {
namespace {

/// Shortens the axes of one extent: all of them, or those at one place from the end.
struct Crop {
  int64_t from = -1;
  int64_t to = -1;
  bool keeps_end = false;
  std::optional<size_t> place = {};

  Shape of(Shape shape) const {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == from && place.value_or(shape.size() - axis) == shape.size() - axis) shape[axis] = to;
    }
    return shape;
  }

  Tensor of(const Tensor& tensor) const {
    const Ints shape = static_shape(of(tensor.type().shape));
    const Ints strides = row_major_strides(tensor.shape());
    int64_t offset = 0;
    for (size_t axis = 0; axis < shape.size() && keeps_end; ++axis)
      offset += (tensor.shape()[axis] - shape[axis]) * strides[axis];
    return strided_copy(tensor, shape, strides, offset);
  }
};

struct Edit {
  std::vector<ValueId> results;
  /// This value gives way to another of the graph, or else to a new input with this data.
  std::optional<ValueId> replaced = {};
  std::variant<ValueId, Tensor> replacement = {};
  Crop crop = {};
};

/// Makes a Reshape's or a slice's shape fit an operand that has been cropped.
Attributes refitted(const Node& node, const Values& operands, const Crop& crop) {
  Attributes attrs = node.attrs;
  if (node.is(Op::kConstant)) attrs.set(attr::kValue(crop.of(attrs[attr::kValue])));
  if (!node.is(Op::kReshape) && !node.is(Op::kBroadcastTo) && !node.is(Op::kSlice)) return attrs;
  const Shape given = operands[0].shape();
  Shape shape = crop.of(attrs[attr::kShape]);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (node.is(Op::kSlice) && attrs[attr::kStrides][axis] > 0 &&
        (given[axis] - attrs[attr::kBegin][axis]).is_static()) {
      const int64_t room = ceil_div((given[axis] - attrs[attr::kBegin][axis]).value(), attrs[attr::kStrides][axis]);
      shape[axis] = std::min(shape[axis].value(), room);
    } else if (node.is(Op::kReshape) && element_count(shape) != element_count(given) && element_count(shape) != 0) {
      shape[axis] = (element_count(given) * shape[axis]).divided_by(element_count(shape)).value_or(shape[axis]);
    }
  }
  attrs.set(attr::kShape(shape));
  return attrs;
}

std::vector<bool> needed_by(const Graph& graph, const Edit& edit) {
  std::vector<bool> needed(graph.value_count());
  for (const ValueId result : edit.results) needed[result] = true;
  for (ValueId value = graph.value_count(); value-- > 0;) {
    if (!needed[value] || !graph.producer(value)) continue;
    if (value != edit.replaced) {
      for (const ValueId operand : graph.nodes()[*graph.producer(value)].operands) needed[operand] = true;
    } else if (const auto* other = std::get_if<ValueId>(&edit.replacement)) {
      needed[*other] = true;
    }
  }
  return needed;
}

/// Has only what the results need. Throws BadInput or Unsupported if that is no valid graph.
Case edited(const Case& old, const Edit& edit) {
  const Graph& graph = old.graph;
  const std::vector<bool> needed = needed_by(graph, edit);
  Builder builder(graph.name);
  Case result{.flushes_subnormals = old.flushes_subnormals};
  Values mapped(graph.value_count());
  const auto add_input = [&](TensorType type, const Tensor& data) {
    const std::string name = fmt::format("x{}", result.inputs.size());
    type.shape = edit.crop.of(type.shape);
    const bool is_cropped = type.layout == Layout::kRowMajor && type.stored_count().is_static();
    result.inputs[name] = is_cropped ? edit.crop.of(data) : data;
    if (type.stored_count().is_static()) fit_tensor(result.inputs[name], type);
    return builder.input(name, type);
  };
  for (const Port& input : graph.inputs()) {
    if (needed[input.value]) mapped[input.value] = add_input(graph.type(input.value), old.inputs.at(input.name));
  }
  const auto* data = std::get_if<Tensor>(&edit.replacement);
  if (data != nullptr) mapped[*edit.replaced] = add_input(graph.type(*edit.replaced), *data);
  for (const Node& node : graph.nodes()) {
    Values operands(node.operands.size());
    std::ranges::transform(node.operands, operands.begin(), [&](ValueId operand) { return mapped[operand]; });
    if (std::ranges::any_of(node.results, [&](ValueId value) { return needed[value] && value != edit.replaced; })) {
      builder.set_source(node.source);
      const Values values = edit.crop.from < 0 ? builder.copy(graph, node, operands)
                                               : builder.emit(*node.op, operands, refitted(node, operands, edit.crop));
      for (size_t i = 0; i < values.size(); ++i) {
        if (node.results.at(i) != edit.replaced) mapped[node.results[i]] = values[i];
      }
    }
    if (data == nullptr && std::ranges::count(node.results, edit.replaced) != 0)
      mapped[*edit.replaced] = mapped[std::get<ValueId>(edit.replacement)];
  }
  for (size_t i = 0; i < edit.results.size(); ++i) builder.output(fmt::format("y{}", i), mapped[edit.results[i]]);
  result.graph = builder.finish();
  verify(result.graph);
  return result;
}

Graph sized(const Case& given) {
  return specialize(reference_form(given.graph), bind_symbols(given.graph, shapes_of(given.graph, given.inputs)));
}

class Shrinker {
 public:
  Shrinker(Case failing, const std::function<bool(const Case&)>& fails) : best_(std::move(failing)), fails_(fails) {}

  Case shrink() {
    const auto accepts_graph = [&](const std::function<Graph()>& make) {
      return accepts([&] { return Case{make(), best_.inputs, {}, best_.flushes_subnormals}; });
    };
    // Some faults need the symbols or the composites, and some a kernel as it was saved.
    const bool is_flat = accepts_graph([&] { return sized(best_); }) ||
                         accepts_graph([&] { return reference_form(best_.graph); }) ||
                         accepts_graph([&] { return inline_kernels(best_.graph); });
    while (is_flat && (drops_results() || drops_operator() || drops_elements())) continue;
    return best_;
  }

 private:
  bool accepts(const std::function<Case()>& make) {
    Case candidate;
    try {
      candidate = make();
    } catch (const std::runtime_error&) {  // The edit leaves no valid graph.
      return false;
    }
    if (!fails_(candidate)) return false;
    best_ = std::move(candidate);
    return true;
  }

  bool accepts(const Edit& edit) {
    return accepts([&] { return edited(best_, edit); });
  }

  std::vector<ValueId> results() const {
    std::set<ValueId> values;
    for (const Port& result : best_.graph.results()) values.insert(result.value);
    return {values.begin(), values.end()};
  }

  bool drops_results() {
    const std::vector<ValueId> all = results();
    const size_t values = best_.graph.value_count();
    const size_t operators = best_.graph.nodes().size();
    for (ValueId value = 0; value < values; ++value) {
      if (!best_.graph.producer(value) || best_.graph.defined_by(value, Op::kConstant) != nullptr) continue;
      const Edit alone{{value}};
      const bool is_smaller = best_.graph.outputs().size() > 1 || edited(best_, alone).graph.nodes().size() < operators;
      if (is_smaller && accepts(alone)) return true;
    }
    for (size_t i = 0; i < all.size() && all.size() > 1; ++i) {
      Edit fewer{all};
      std::erase(fewer.results, all[i]);
      if (edited(best_, fewer).graph.results().size() < best_.graph.results().size() && accepts(fewer)) return true;
    }
    return false;
  }

  bool drops_operator() {
    const Graph graph = best_.graph;
    for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
      if (node->is(Op::kConstant) || node->results.size() != 1) continue;
      const ValueId value = node->result();
      const auto with_its_data = [&] {
        const Case part = edited(best_, {{value}});
        return edited(best_, {results(), value, interpret(sized(part), part.inputs).at("y0").value});
      };
      if (accepts(with_its_data)) return true;
      for (const ValueId operand : node->operands) {
        if (graph.type(operand) == graph.type(value) && accepts({results(), value, operand})) return true;
      }
    }
    return false;
  }

  bool drops_elements() {
    std::set<std::pair<int64_t, size_t>, std::greater<>> axes;
    for (const Port& input : best_.graph.inputs()) {
      const Shape& shape = best_.graph.type(input.value).shape;
      for (size_t axis = 0; axis < shape.size() && element_count(shape).is_static(); ++axis) {
        if (shape[axis].value() > 1) axes.emplace(shape[axis].value(), shape.size() - axis);
      }
    }
    for (const auto& [extent, place] : axes) {
      for (int64_t cut = extent - 1; cut > 0; cut /= 2) {
        for (const std::optional<size_t> where : {std::optional<size_t>(), std::optional(place)}) {
          for (const bool keeps_end : {false, true}) {
            if (accepts({.results = results(), .crop = {extent, extent - cut, keeps_end, where}})) return true;
          }
        }
      }
    }
    return false;
  }

  Case best_;
  const std::function<bool(const Case&)>& fails_;
};

}  // namespace

Case shrink(Case failing, const std::function<bool(const Case&)>& fails) {
  const Progress progress("gkfuse is shrinking the case");
  return Shrinker(std::move(failing), fails).shrink();
}

}  // namespace gkfuse
