// Kernel JSON declares every tensor by its stored shape, names memory rather than values, and leaves some attributes to
// the declared outputs. The importer infers each result itself, and checks the declaration against that.
#include "formats/kernel_json/reader.h"

#include <algorithm>
#include <cctype>
#include <unordered_map>
#include <unordered_set>

#include "expanders/text_attributes.h"
#include "formats/kernel_json/attributes.h"
#include "formats/kernel_json/description.h"
#include "formats/kernel_json/layouts.h"
#include "ir/blocking.h"
#include "ir/errors.h"
#include "ir/extent_ties.h"
#include "ir/notation.h"

namespace gkfuse {
namespace {

std::string to_string(const TensorDescription& tensor) {
  return fmt::format("{}[{}]", to_string(tensor.dtype), fmt::join(tensor.shape, ","));
}

bool fits(const TensorDescription& declared, const Shape& stored) {
  return declared.shape == Ints{kUnknownRank} ||
         std::ranges::equal(declared.shape, stored, [](int64_t number, const Extent& extent) {
           return number == -1 || extent == number || extent.as_symbol();
         });
}

/// The stored shape that Reshape or BroadcastTo declares. Dynamic extents come from its attribute, or else its operand.
Shape resolve_shape(const OpDef& def, const OpDescription& op, const Shape& operand) {
  Ints declared = op.outputs[0].shape;
  const auto* asked = std::get_if<std::vector<Real>>(op.find_attr(attr::kShape.name));
  if (declared == Ints{kUnknownRank}) {
    if (asked == nullptr) throw Unsupported("the rank of its result is unknown");
    declared.assign(asked->size(), -1);
  }
  for (size_t axis = 0; asked != nullptr && asked->size() == declared.size() && axis < declared.size(); ++axis) {
    if (declared[axis] == -1 && (*asked)[axis] >= 0)
      declared[axis] = Scalar::of(DType::kInt64, (*asked)[axis]).integer();
  }
  Shape shape(declared.begin(), declared.end());
  const auto unknown = std::ranges::count(declared, -1);
  if (unknown == 1 && def.basic == Op::kReshape) {
    if (const auto rest = element_count(operand).divided_by(element_count(shape) * -1)) {
      *std::ranges::find(shape, Extent(-1)) = *rest;
      return shape;
    }
  }
  auto source = operand.rbegin();
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
    if (*extent != -1) continue;
    source = std::find_if_not(source, operand.rend(), std::mem_fn(&Extent::is_static));
    if (source == operand.rend()) throw Unsupported("nothing gives the dynamic extents of {}", to_string(shape));
    *extent = *source++;
  }
  if (def.basic == Op::kReshape && unknown > 0 && element_count(shape) != element_count(operand)) {
    throw Unsupported("a reshape of {} to [{}] would divide a dynamic extent", to_string(operand),
                      fmt::join(declared, ","));
  }
  return shape;
}

/// A basic operator's axes are stored axes, also behind a check of its indices. Elementwise ones have none, and
/// broadcast logical shapes.
bool uses_stored_axes(const OpDef& def, const OpDescription& op) {
  if (def.name == "Gather" || def.name == "UnsortedSegmentSum") return def.text.empty();
  return def.basic && def.basic != Op::kAssign && def.basic != Op::kReshape &&
         (!is_elementwise(*def.basic) || broadcasts_stored_shapes(op));
}

/// A composite's attributes speak of logical axes, which cannot be found in blocks of an unknown kind.
void check_formats(const OpDef& def, const OpDescription& op) {
  if (def.kind != OpKind::kComposite || def.attrs.empty() || uses_stored_axes(def, op)) return;
  for (const TensorDescription& input : op.inputs) {
    if (is_foreign_format(input.format)) throw Unsupported("the format {} is not supported", input.format);
  }
}

class Importer {
 public:
  Importer(const KernelDescription& kernel, const OpTable& table, UnknownNames& unknown)
      : kernel_(kernel), table_(table), unknown_(unknown), builder_(kernel.name) {}

  Graph import() {
    for (const TensorDescription& input : kernel_.inputs) {
      if (!input.logical_shape.empty()) stated_.insert(input.name);
      in_context("input '" + input.name + "'",
                 [&] { define(input.name, builder_.input(input.name, fresh_type(input))); });
    }
    for (next_op_ = 0; next_op_ < kernel_.op_count; ++next_op_) {
      OpDescription op = kernel_.op(next_op_);
      op.name = spell_operator(op.name, table_);
      const Source source{op.name, op.outputs[0].name, decode_marks(op)};
      builder_.set_source(source);
      in_context(to_string(source), [&] { import(op); });
    }
    std::unordered_set<std::string> listed;
    for (const TensorDescription& output : kernel_.outputs) {
      if (fake_outputs_.contains(output.name) || !listed.insert(output.name).second) continue;
      const Value value = in_context("output_desc", [&] { return lookup(output); });
      // An input that is updated in place is a result under its own name already.
      const bool is_update = updated_.contains(output.name) && is_input(output.name);
      if (!is_update) builder_.output(output.name, value);
    }
    return builder_.finish();
  }

 private:
  void import(OpDescription& op) {
    reveal_layouts(op);
    const OpDef& def = table_.at(op.name);
    absorb_attribute_operands(def, op);
    check_attributes(def, op, unknown_);
    check_formats(def, op);
    const bool is_stored = uses_stored_axes(def, op);
    Values operands;
    for (const TensorDescription& input : op.inputs) {
      const Value value = input.value ? literal(input) : lookup(input);
      operands.push_back(is_stored ? reshape(value, value.type().stored_shape()) : as_used(value, def, input));
    }
    if (def.updates.empty()) share_padding(operands, stated_inputs(op));
    note_stated_outputs(op);
    if (operands.empty() && def.kind != OpKind::kOpaque) throw BadInput("it has no operands");
    if (def.basic == Op::kAssign && operands.size() == 2) operands[1] = assignable(operands[1], operands[0]);
    // Old Ascend files keep the result of a comparison in the type of its operands.
    if (def.basic == Op::kSelect) operands[0] = cast(operands[0], DType::kBool);

    Values results = emit(def, op, operands, attributes(def, op, operands));
    if (results.size() < op.outputs.size())
      throw BadInput("expected {} outputs, found {}", results.size(), op.outputs.size());
    if (def.basic >= Op::kEqual && def.basic <= Op::kGreaterEqual && op.outputs[0].dtype == operands[0].dtype()) {
      results[0] = cast(results[0], op.outputs[0].dtype);
    }
    define_outputs(def, op, results, is_stored);
  }

  bool is_stated(const TensorDescription& tensor) const {
    return !tensor.logical_shape.empty() || stated_.contains(tensor.name);
  }

  std::vector<bool> stated_inputs(const OpDescription& op) const {
    std::vector<bool> stated(op.inputs.size());
    for (size_t i = 0; i < stated.size(); ++i) stated[i] = is_stated(op.inputs[i]);
    return stated;
  }

  /// A logical shape that is stated for blocks carries over to what is computed from them.
  void note_stated_outputs(const OpDescription& op) {
    const bool has_stated_blocks = std::ranges::any_of(op.inputs, [&](const TensorDescription& input) {
      return is_stated(input) && layout_of(input) != Layout::kRowMajor;
    });
    for (const TensorDescription& output : op.outputs) {
      if (!output.logical_shape.empty() || has_stated_blocks) stated_.insert(output.name);
    }
  }

  void define_outputs(const OpDef& def, const OpDescription& op, const Values& results, bool is_stored) {
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      define(op.outputs[i].name, conform(results[i], op.outputs[i], is_stored));
    }
    for (const Update& update : def.updates) {
      // Later operators that name the target read its new content, with no edge to say so.
      values_[op.inputs[update.operand].name] = results[update.result];
      updated_.insert(op.inputs[update.operand].name);
    }
    if (const Datum* fake = op.find_attr("fake_output"); fake != nullptr && *fake == Datum(std::vector<Real>{1})) {
      fake_outputs_.insert(op.outputs[0].name);
    }
  }

  static Value as_used(Value value, const OpDef& def, const TensorDescription& input) {
    const Layout layout = value.type().layout;
    const bool stays_blocked = layout != Layout::kRowMajor && layout == layout_of(input) && input.logical_shape.empty();
    if (input.value || !def.updates.empty() || stays_blocked) return value;
    const TensorType type = type_with(input, value.type().stored_shape());
    return reshape(value, type.shape, type.layout);
  }

  Value literal(const TensorDescription& input) {
    const Value value = builder_.constant(decode_literal(input));
    // A scalar may say that it has the shape of the tensor beside it.
    const bool is_scalar = input.shape == Ints{1} || std::ranges::count(input.shape, -1) > 0;
    if (is_scalar) return value;
    const TensorType type = type_with(input, {input.shape.begin(), input.shape.end()});
    return reshape(broadcast_to(value, type.stored_shape()), type.shape, type.layout);
  }

  Value assignable(Value value, Value into) {
    if (symbols_ > 0) {
      const std::vector<TensorType> pair = {{value.dtype(), into.shape()}, {value.dtype(), value.shape()}};
      for (const Tie& tie : ties_needed(definition(Op::kEqual), pair, {})) builder_.substitute({tie});
    }
    const TensorType target = into.type();
    if (value.type().stored_shape() == target.stored_shape()) return reshape(value, target.shape, target.layout);
    return to_layout(broadcast_to(value, target.shape), target.layout);
  }

  Attributes attributes(const OpDef& def, const OpDescription& op, const Values& operands) const {
    Attributes attrs = decode_attributes(def, op);
    if (def.kind == OpKind::kComposite && def.text.empty()) attrs = with_known_texts(attrs);
    const TensorDescription& output = op.outputs[0];
    if (const AttrDef* own = def.find_attr(attr::kDstType.name)) attrs.set({own->name, output.dtype});
    if (const AttrDef* own = def.find_attr(attr::kShape.name);
        own != nullptr && std::holds_alternative<Shape>(own->fallback)) {
      const Shape stored = resolve_shape(def, op, operands[0].type().stored_shape());
      const TensorType type = def.basic == Op::kReshape ? type_with(output, stored) : TensorType{output.dtype, stored};
      attrs.set(attr::kShape(type.shape));
      attrs.set(attr::kLayout(type.layout));
    }
    // MindSpore leaves `format` at NCHW when it transposes an operator's tensors.
    if (!op.inputs.empty() && op.inputs[0].format.ends_with("HWC")) attrs.set({"format", op.inputs[0].format});
    return def.complete(attrs);
  }

  Values emit(const OpDef& def, const OpDescription& op, Values operands, const Attributes& attrs) {
    if (symbols_ > 0) {
      for (const Tie& tie : ties_needed(def, types_of(operands), attrs)) builder_.substitute({tie});
    }
    if (def.basic != Op::kAssign && def.basic) return builder_.emit(def, operands, attrs);

    std::vector<TensorType> types;
    try {
      types = infer_types(def, types_of(operands), attrs);
    } catch (const Unsupported&) {
      if (!def.updates.empty()) throw;
      for (const TensorDescription& output : op.outputs) types.push_back(fresh_type(output));
      return builder_.emit_typed(def, operands, attrs, types);
    }
    for (const Update& update : def.updates) {
      if (!builder_.graph().is_in_input(operands[update.operand].id())) {
        throw BadInput("it updates '{}', which is not an input of the kernel", op.inputs[update.operand].name);
      }
    }
    for (size_t i = 0; i < std::min(types.size(), op.outputs.size()); ++i) {
      const bool is_update = std::ranges::count(def.updates, i, &Update::result) > 0;
      if (!is_update && def.widens && is_float(types[i].dtype) && is_float(op.outputs[i].dtype)) {
        types[i].dtype = op.outputs[i].dtype;
      }
    }
    return builder_.emit_typed(def, operands, attrs, types);
  }

  /// Gives `value` the layout and rank that the file declares, or throws if the two disagree. FRACTAL_Z keeps the
  /// rank, so a shape alone cannot tell whether the value `is_stored` already.
  Value conform(Value value, const TensorDescription& declared, bool is_stored) {
    const TensorType type = value.type();
    const Layout layout = layout_of(declared);
    const Shape shape = with_rank_for(layout, type.shape);
    if (type.dtype == declared.dtype) {
      if (declared.shape == Ints{kUnknownRank}) return value;
      if (declared.shape == Ints{1} && type.stored_count() == 1) return reshape(value, {1});
      const bool can_block = layout != Layout::kRowMajor && can_hold(layout, shape.size()) &&
                             fits(declared, TensorType{type.dtype, shape, layout}.stored_shape());
      if (fits(declared, type.stored_shape()) && (is_stored || !can_block)) return relabel(value, declared);
      if (can_block) return relabel(to_layout(shape == type.shape ? value : reshape(value, shape), layout), declared);
    }
    throw BadInput("'{}' is declared as {}, but the operands give {}", declared.name, to_string(declared),
                   gkfuse::to_string(type));
  }

  Value relabel(Value value, const TensorDescription& declared) {
    for (size_t axis = 0; axis < declared.shape.size(); ++axis) {
      const std::optional<Tie> tie = tie_of(value.type().stored_shape()[axis], declared.shape[axis]);
      if (tie && declared.shape[axis] != -1) builder_.substitute({*tie});
    }
    if (value.type().layout != Layout::kRowMajor && value.type().layout == layout_of(declared)) return value;
    const TensorType type = type_with(declared, value.type().stored_shape());
    return reshape(value, type.shape, type.layout);
  }

  Value to_layout(Value value, Layout layout) {
    if (value.type().layout == layout) return value;
    return builder_.emit_typed(table_.at("TransData"), {value}, {}, {{value.dtype(), value.shape(), layout}})[0];
  }

  TensorType fresh_type(const TensorDescription& tensor) {
    if (tensor.shape == Ints{kUnknownRank}) throw Unsupported("the rank of '{}' is unknown", tensor.name);
    Shape stored(tensor.shape.begin(), tensor.shape.end());
    for (size_t axis = 0; axis < stored.size(); ++axis) {
      if (stored[axis] != -1) continue;
      const std::string given = axis < tensor.symbolic_shape.size() ? tensor.symbolic_shape[axis] : "";
      const bool is_name = !given.empty() && std::isalpha(static_cast<unsigned char>(given[0])) != 0;
      stored[axis] = Extent::symbol(is_name ? given : fmt::format("${}", symbols_));
      ++symbols_;
    }
    return type_with(tensor, stored);
  }

  void define(const std::string& name, Value value) {
    if (!values_.emplace(name, value).second) throw BadInput("the tensor '{}' is defined twice", name);
  }

  Value lookup(const TensorDescription& tensor) const {
    const auto entry = values_.find(tensor.name);
    if (entry == values_.end()) throw BadInput("the tensor '{}' {}", tensor.name, why_undefined(tensor.name));
    const TensorType type = entry->second.type();
    if (type.dtype != tensor.dtype || !fits(tensor, type.stored_shape())) {
      throw BadInput("'{}' is used as {}, but defined as {}", tensor.name, to_string(tensor), gkfuse::to_string(type));
    }
    return entry->second;
  }

  std::string why_undefined(const std::string& name) const {
    std::unordered_set<std::string> dependents;
    for (size_t index = next_op_; index < kernel_.op_count; ++index) {
      const OpDescription op = kernel_.op(index);
      const bool depends = index == next_op_ || std::ranges::any_of(op.inputs, [&](const TensorDescription& input) {
                             return dependents.contains(input.name);
                           });
      for (const TensorDescription& output : op.outputs) {
        if (output.name == name)
          return depends ? "depends on this operator, which makes a cycle" : "is used before it is defined";
        if (depends) dependents.insert(output.name);
      }
    }
    return "is not defined";
  }

  bool is_input(const std::string& name) const {
    return std::ranges::count(kernel_.inputs, name, &TensorDescription::name) > 0;
  }

  const KernelDescription& kernel_;
  const OpTable& table_;
  UnknownNames& unknown_;
  Builder builder_;
  size_t next_op_ = 0;
  int symbols_ = 0;
  std::unordered_map<std::string, Value> values_;
  std::unordered_set<std::string> updated_;
  /// Tensors whose logical shape follows from an `ori_shape`.
  std::unordered_set<std::string> stated_;
  /// Outputs that only keep an assignment alive in MindSpore's graph.
  std::unordered_set<std::string> fake_outputs_;
};

}  // namespace

Graph read_kernel_json(std::string_view text, const OpTable& table, const InputHints& hints) {
  // Extents are known only when the file is read again.
  UnknownNames unknown(/*is_quiet=*/!hints.known.empty());
  KernelDescription kernel = parse_kernel_description(text, unknown);
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    TensorDescription& input = kernel.inputs[i];
    input.shape = hints.settle(i, input.name, input.dtype, input.shape);
  }
  return Importer(kernel, table, unknown).import();
}

}  // namespace gkfuse
