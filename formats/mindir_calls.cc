// Old files keep an operator's settings on its primitive. New ones pass them as arguments, with numbers for names.
#include "formats/mindir_calls.h"

#include <set>
#include <sstream>

#include "ir/errors.h"
#include "ir/notation.h"

namespace gkfuse::mindir {
namespace {

/// Only for primitives whose arguments are not the operands and then the attributes of the operator of that name.
struct Signature {
  const char* op;
  /// `_` is an operand, and `_=1` one that is 1 if it is None. A name is an attribute, which with `!` must be 0 or
  /// None.
  const char* arguments = "";
};

const std::map<std::string, Signature> kSignatures = {
    {"AddScalar", {"AddExt"}},
    {"BatchMatMul", {"BatchMatMul", "_ _ transpose_a transpose_b"}},
    {"BatchNorm", {"BatchNorm", "_ _ _ _ _ is_training epsilon momentum format"}},
    {"BatchNormGrad", {"BatchNormGrad", "_ _ _ _ _ reserve is_training epsilon format"}},
    {"BCEWithLogitsLoss", {"BCEWithLogitsLoss", "_ _ _=1 _=1"}},
    {"BinaryCrossEntropyWithLogitsBackward", {"BinaryCrossEntropyWithLogitsBackward", "_ _ _ _=1 _=1"}},
    {"BroadcastToView", {"BroadcastTo"}},
    {"ClampScalar", {"ClampTensor", "_ _=-inf _=inf"}},
    {"ClampTensor", {"ClampTensor", "_ _=-inf _=inf"}},
    {"Conv2DTranspose", {"Conv2DBackpropInput"}},
    {"Divs", {"RealDiv"}},
    {"ExpandDimsView", {"ExpandDims"}},
    {"FillV2", {"BroadcastTo", "shape _"}},
    {"Gather", {"Gather", "_ _ axis batch_dims!"}},
    {"GatherD", {"GatherD", "_ dim _"}},
    {"GatherDGradV2", {"GatherDGradV2", "_ dim _ _"}},
    {"GroupNorm", {"GroupNorm", "_ num_groups _ _"}},
    {"LayerNormExt", {"LayerNormExt", "_ normalized_shape _=1 _=0"}},
    {"LogSoftmaxExt", {"LogSoftmax", "_ axis dtype!"}},
    {"MatMul", {"MatMul", "_ _ transpose_a transpose_b"}},
    {"Max", {"ReduceMax"}},
    {"Min", {"ReduceMin"}},
    {"MeanExt", {"ReduceMean", "_ axis keep_dims dtype"}},
    {"Muls", {"Mul"}},
    {"OneHot", {"OneHot", "_ depth _ _ axis"}},
    {"PadV3", {"PadV3", "_ paddings _"}},
    {"RemainderTensorScalar", {"FloorMod"}},
    {"RemainderTensorTensor", {"FloorMod"}},
    {"Round", {"Round", "_ decimals!"}},
    {"StackExt", {"Stack"}},
    {"SubScalar", {"SubExt"}},
    {"SumExt", {"ReduceSum", "_ axis keep_dims dtype"}},
    {"TensorMove", {"Identity"}},
    {"TransposeView", {"Transpose"}},
    {"View", {"Reshape"}},
};

using Names = std::map<int64_t, std::string>;

const Names kTypeNames = {{30, "bool"},    {32, "int8"},    {33, "int16"},    {34, "int32"},    {35, "int64"},
                          {37, "uint8"},   {38, "uint16"},  {39, "uint32"},   {40, "uint64"},   {42, "float16"},
                          {43, "float32"}, {44, "float64"}, {45, "bfloat16"}, {51, "complex64"}};

const std::map<std::string_view, Names> kEnumerations = {
    {"approximate", {{0, "none"}, {1, "tanh"}}},
    {"dst_type", kTypeNames},
    {"argmax_type", kTypeNames},
    {"format", {{0, "NCHW"}, {1, "NHWC"}, {14, "NCDHW"}}},
    {"output_type", kTypeNames},
    {"pad_mode", {{0, "pad"}, {1, "same"}, {2, "valid"}}},
    {"reduction", {{0, "sum"}, {1, "mean"}, {2, "none"}}},
};

void name_enumeration(std::string_view attribute, Item& item) {
  if (!kEnumerations.contains(attribute) || item.as<Extent>() == nullptr) return;
  const Names& names = kEnumerations.at(attribute);
  const auto name = names.find(item.extent().value());
  if (name == names.end()) throw Unsupported("'{}' is {}, which gkfuse does not take", attribute, to_string(item));
  item = {name->second};
}

void apply_signature(const Signature& signature, Call& call) {
  call.op = signature.op;
  std::istringstream words(signature.arguments);
  size_t next = 0;
  for (std::string word; words >> word;) {
    if (word.starts_with('_')) {
      if (word != "_" && next < call.arguments.size() && call.arguments[next].is_none())
        call.arguments[next] = {std::stod(word.substr(2))};
      ++next;
      continue;
    }
    const std::string name = word.substr(0, word.find('!'));
    if (next < call.arguments.size()) {
      call.attributes[name] = call.arguments[next];
      call.arguments.erase(call.arguments.begin() + static_cast<ptrdiff_t>(next));
    }
    const auto given = call.attributes.find(name);
    if (word != name && given != call.attributes.end() && !given->second.is_none() &&
        given->second.shape() != Shape{0}) {
      throw Unsupported("'{}' is {}, which gkfuse does not take", name, to_string(given->second));
    }
  }
}

/// MindSpore computes these in the type of their result, whatever their operands have.
void promote(const OpDef& op, DType result, Items& arguments) {
  static const std::set<std::string_view> promoting = {"Add",       "AddExt", "FloorDiv", "FloorMod", "Maximum",
                                                       "Minimum",   "Mul",    "Pow",      "RealDiv",  "ReduceMean",
                                                       "ReduceSum", "Sub",    "SubExt"};
  for (size_t i = 0; i < std::min(op.operands.size(), arguments.size()) && promoting.contains(op.name); ++i) {
    if (const Value* x = arguments[i].as<Value>()) arguments[i] = {cast(*x, result)};
  }
}

/// Takes `x[:n]`, for a dynamic extent n, out of a StridedSlice, whose attributes are numbers.
void crop_to_dynamic_ends(Call& call) {
  enum : uint8_t { kInput, kBegin, kEnd, kStrides, kBeginMask, kEndMask, kEllipsisMask, kNewAxisMask, kShrinkMask };
  Items& arguments = call.arguments;
  if (arguments.size() != size_t{kShrinkMask} + 1) return;
  if (arguments[kEllipsisMask].extent() != 0 || arguments[kNewAxisMask].extent() != 0) return;
  Shape ends = arguments[kEnd].shape();
  Shape shape = arguments[kInput].tensor().shape();
  int64_t mask = arguments[kEndMask].extent().value();
  const Shape strides = arguments[kStrides].shape();
  for (size_t axis = 0; axis < std::min({ends.size(), shape.size(), strides.size()}); ++axis) {
    if (!ends[axis].as_symbol() || strides[axis] != 1) continue;
    shape[axis] = std::exchange(ends[axis], 0);
    mask |= int64_t{1} << axis;
  }
  arguments[kInput] = {crop(arguments[kInput].tensor(), Ints(shape.size()), shape)};
  arguments[kEnd] = Item::of(ends);
  arguments[kEndMask] = {Extent(mask)};
}

}  // namespace

Call translate(Call call, const OpTable& table, std::optional<DType> result) {
  const OpDef* same = table.find(call.op);
  const bool is_users = same != nullptr && !same->text.empty();
  if (kSignatures.contains(call.op) && !is_users) apply_signature(kSignatures.at(call.op), call);
  if (call.op == "BatchNorm" && call.attributes["is_training"].shape() == Shape{1}) call.op = "BatchNormTraining";
  const OpDef& op = table.at(call.op);
  if (result && op.text.empty()) promote(op, *result, call.arguments);
  if (op.name == "StridedSlice" && !is_users) crop_to_dynamic_ends(call);
  for (const AttrDef& attr : op.attrs) {
    const size_t place = op.operands.size() + (&attr - op.attrs.data());
    if (op.max_operands() != SIZE_MAX && place < call.arguments.size())
      name_enumeration(attr.name, call.arguments[place]);
    for (auto& [name, item] : call.attributes) {
      if (op.find_attr(name) == &attr) name_enumeration(attr.name, item);
    }
  }
  return call;
}

}  // namespace gkfuse::mindir
