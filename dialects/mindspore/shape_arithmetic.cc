#include "dialects/mindspore/shape_arithmetic.h"

#include <algorithm>

#include "dialects/mindspore/shape_functors.h"
#include "expanders/operators.h"
#include "ir/errors.h"

namespace gkfuse::mindspore {
namespace {

/// Ranges count axes, so a real one is far shorter.
constexpr int64_t kLongestRange = 10'000;

Item reduced_shape(Shape shape, const Shape& axes) {
  if (axes.empty()) std::ranges::fill(shape, 1);
  for (const Extent& axis : axes) shape[normalize_axis(axis.value(), shape.size())] = 1;
  return Item::of(shape);
}

Item quotients(const Items& dividends, const Items& divisors) {
  if (dividends.size() != divisors.size()) throw BadInput("expected tuples of one length");
  Items results(dividends.size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = fold_numbers(Op::kFloorDiv, {dividends[i], divisors[i]});
  return {results};
}

/// Each axis with the number of its copies before it.
Item tile_shape(Shape copies, Shape shape) {
  for (Shape* list : {&copies, &shape})
    list->insert(list->begin(), std::max(copies.size(), shape.size()) - list->size(), 1);
  Shape woven;
  for (size_t axis = 0; axis < shape.size(); ++axis) woven.insert(woven.end(), {copies[axis], shape[axis]});
  return Item::of(woven);
}

Item range_of(const Ints& bounds) {
  if (bounds.empty() || bounds.size() > 3 || (bounds.size() == 3 && bounds[2] == 0))
    throw BadInput("expected the arguments of a range");
  const int64_t end = bounds[bounds.size() == 1 ? 0 : 1];
  const int64_t step = bounds.size() == 3 ? bounds[2] : 1;
  Shape numbers;
  for (Extent at = bounds.size() == 1 ? 0 : bounds[0]; step > 0 ? at.value() < end : at.value() > end; at = at + step) {
    if (std::ssize(numbers) == kLongestRange) throw Unsupported("the range has over {} numbers", kLongestRange);
    numbers.push_back(at);
  }
  return Item::of(numbers);
}

Item concat_offsets(const Items& parts, int64_t axis, const ImperativeGraph& graph) {
  Items offsets;
  Extent start = 0;
  for (const Item& part : parts) {
    const Shape shape = shape_of(part, graph);
    Shape offset(shape.size());
    const size_t along = normalize_axis(axis, shape.size());
    offset[along] = std::exchange(start, start + shape[along]);
    offsets.push_back(Item::of(offset));
  }
  return {offsets};
}

/// The extent that ScalarToTensor has made this tensor of, as `ops.arange` does with its bounds.
std::optional<Item> extent_in(const Item& tensor, const ImperativeGraph& graph) {
  const Value* value = tensor.as<Value>();
  const std::optional<NodeId> producer =
      value != nullptr && tensor != unknown_item() ? graph.skeleton().producer(value->id()) : std::nullopt;
  if (!producer || *producer + 1 != graph.skeleton().nodes().size()) return std::nullopt;  // Nothing has written to it.
  const Statement& maker = graph.statement(*producer);
  if (maker.source.op != "ScalarToTensor" || !maker.emit) return std::nullopt;
  Values operands;
  Bindings references;
  for (const ValueId operand : maker.operands) {
    const Shape shape = operands.emplace_back(graph.value(operand)).shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const std::optional<std::string> symbol = shape[axis].as_symbol())
        references.emplace(*symbol, graph.extent_of(operand, axis));
    }
  }
  const Graph body = infer_body(maker.emit, operands, Device::kCpu).graph;
  const Node* count = body.defined_by(body.outputs()[0].value, Op::kCount);
  if (count == nullptr) return std::nullopt;
  return Item{element_count(count->attrs[attr::kShape]).substitute(references)};
}

}  // namespace

Shape shape_of(const Item& tensor, const ImperativeGraph& graph) {
  if (tensor == unknown_item() || graph.has_open_rank(tensor.tensor().id()))
    throw Unsupported("gkfuse does not take its element type or its unknown rank");
  Shape shape(tensor.tensor().rank());
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = graph.extent_of(tensor.tensor().id(), axis);
  return shape;
}

std::vector<Shape> gradient_axes(const Shape& a, const Shape& b) {
  const size_t rank = broadcast(a, b).size();
  const auto axes_of = [&](Shape shape) {
    shape.insert(shape.begin(), rank - shape.size(), 1);
    Shape axes;
    for (int64_t axis = 0; axis < std::ssize(shape) && a != b; ++axis) {
      if (shape[axis] == 1) axes.emplace_back(axis);
    }
    return axes;
  };
  return {axes_of(a), axes_of(b)};
}

std::optional<Item> fold(const Call& call, const ImperativeGraph& graph) {
  if (const auto functor = call.attributes.find("functor");
      functor != call.attributes.end() && call.arguments.size() == 2 &&
      functor->second == Item{Items{{std::string("ShapeCalc_g_concat")}, {}}}) {
    return concat_offsets(call.arguments[0].list(), call.arguments[1].extent().value(), graph);
  }
  if (call.source.op == "ShapeCalc") return defer_functor(call);
  if (std::ranges::any_of(call.arguments, holds_deferred)) return std::nullopt;
  if (call.source.op == "TensorToScalar" && call.arguments.size() == 1) return extent_in(call.arguments[0], graph);
  const OpDef* known = builtin_operators().find(call.source.op);
  if (known == nullptr) return std::nullopt;
  const OpDef& op = *known;
  const std::string& name = op.name;
  const Items& arguments = call.arguments;
  const bool gives_tensor = call.results.size() == 1 && call.results[0].dtype && call.results[0].shape != Ints{};
  const auto at = [&](size_t index) -> const Item& {
    if (index >= arguments.size()) throw BadInput("it has too few arguments");
    return arguments[index];
  };
  if (name == "MakeTuple" || name == "MakeList") return checked_list(arguments);
  if (name == "TupleGetItem" || name == "ListGetItem")
    return at(0).list()[normalize_axis(at(1).extent().value(), at(0).list().size())];
  if (name == "Shape" && call.source.op == name && !gives_tensor) return Item::of(shape_of(at(0), graph));
  if (name == "Size") return Item{element_count(shape_of(at(0), graph))};
  if (name == "sequence_len") return Item{Extent(std::ssize(at(0).list()))};
  if (name == "shape_mul") return Item{element_count(at(0).shape())};
  if (name == "tuple_div") return quotients(at(0).list(), at(1).list());
  if (name == "reduced_shape") return reduced_shape(at(0).shape(), at(1).shape());
  if (name == "tile_shape") return tile_shape(at(0).shape(), at(1).shape());
  if (name == "broadcast_shape") return Item::of(broadcast(at(0).shape(), at(1).shape()));
  if (name == "make_range") return range_of(static_shape(Item{arguments}.shape()));
  if (name == "BroadcastGradientArgs") {
    const std::vector<Shape> axes = gradient_axes(at(0).shape(), at(1).shape());
    return Item{Items{Item::of(axes[0]), Item::of(axes[1])}};
  }
  if (name == "ConcatOffset" && call.attributes.contains("axis"))
    return concat_offsets(at(0).list(), call.attributes.at("axis").extent().value(), graph);
  if (name == "tuple_reversed") {
    const Items items = at(0).list();
    return Item{Items(items.rbegin(), items.rend())};
  }
  if (name == "tuple_equal") return Item{at(0) == at(1) || static_shape(at(0).shape()) == static_shape(at(1).shape())};
  if (arguments.empty() || !std::ranges::all_of(arguments, &Item::is_number) || arguments.size() != op.max_operands())
    return std::nullopt;
  if (name == "Identity" && call.source.op != "scalar_to_array") return at(0);
  const std::optional<Op> basic = name == "ScalarDiv" ? Op::kDiv : op.basic;
  if (!basic || !is_elementwise(*basic) || !op.attrs.empty()) return std::nullopt;
  try {
    return fold_numbers(*basic, arguments);
  } catch (const Unsupported&) {  // It depends on a dynamic extent, so a kernel computes it.
    return std::nullopt;
  }
}

}  // namespace gkfuse::mindspore
