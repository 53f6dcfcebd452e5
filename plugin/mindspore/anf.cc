#include "anf.h"

#include <algorithm>

#include "ops/op_def.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;

const char* name_of(TypeId type) {
  static const std::map<TypeId, const char*> names = {
      {kNumberTypeBool, "bool"},       {kNumberTypeInt8, "int8"},         {kNumberTypeInt16, "int16"},
      {kNumberTypeInt32, "int32"},     {kNumberTypeInt64, "int64"},       {kNumberTypeUInt8, "uint8"},
      {kNumberTypeUInt16, "uint16"},   {kNumberTypeUInt32, "uint32"},     {kNumberTypeUInt64, "uint64"},
      {kNumberTypeFloat16, "float16"}, {kNumberTypeBFloat16, "bfloat16"}, {kNumberTypeFloat32, "float32"},
      {kNumberTypeFloat64, "float64"}};
  const auto found = names.find(type);
  return found != names.end() ? found->second : nullptr;
}

}  // namespace

std::string op_of(const AnfNodePtr& node) {
  if (!node->isa<CNode>()) return "";
  const auto primitive = GetValueNode<PrimitivePtr>(node->cast<CNodePtr>()->input(0));
  return primitive != nullptr ? primitive->name() : "Call";
}

AnfNodePtrList inputs_of(const CNodePtr& node) {
  AnfNodePtrList inputs;
  for (size_t i = node->input(0)->isa<ValueNode>() ? 1 : 0; i < node->size(); ++i) inputs.push_back(node->input(i));
  return inputs;
}

bool is_monad(const AnfNodePtr& node) { return HasAbstractMonad(node); }

bool is_tuple(const AbstractBasePtr& abstract) {
  const auto sequence = dyn_cast<abstract::AbstractSequence>(abstract);
  return sequence != nullptr && !sequence->dynamic_len() && !sequence->empty();
}

std::vector<AbstractBasePtr> items_of(const AbstractBasePtr& abstract) {
  return is_tuple(abstract) ? abstract->cast<abstract::AbstractSequencePtr>()->elements() : std::vector{abstract};
}

Type type_of(const AbstractBasePtr& abstract) {
  const auto tensor = dyn_cast<abstract::AbstractTensor>(abstract);
  if (tensor == nullptr || tensor->GetShape()->IsDimUnknown()) return {};
  return {name_of(tensor->element()->GetType()->type_id()), tensor->GetShape()->GetShapeVector()};
}

Argument argument_of(const ValuePtr& value) {
  if (value == nullptr) return Unknown{};
  if (value->isa<mindspore::None>()) return None{};
  if (value->isa<BoolImm>()) return int64_t{GetValue<bool>(value)};
  if (value->isa<Int32Imm>()) return int64_t{GetValue<int32_t>(value)};
  if (value->isa<Int64Imm>()) return GetValue<int64_t>(value);
  if (value->isa<FP32Imm>()) return double{GetValue<float>(value)};
  if (value->isa<FP64Imm>()) return GetValue<double>(value);
  if (value->isa<StringImm>()) return GetValue<std::string>(value);
  if (!value->isa<ValueSequence>()) return Unknown{};
  Ints list;
  for (const ValuePtr& item : value->cast<ValueSequencePtr>()->value()) {
    const Argument number = argument_of(item);
    if (!std::holds_alternative<int64_t>(number)) return Unknown{};
    list.push_back(std::get<int64_t>(number));
  }
  return list;
}

bool is_plumbing(const std::string& op) {
  return op == "Load" || op == "Depend" || op == "UpdateState" || op == "MakeTuple" || op == "TupleGetItem";
}

bool is_view(const CNodePtr& node) {
  const ops::OpDefPtr definition = ops::GetOpDef(op_of(node));
  return definition != nullptr && definition->is_graph_view_;
}

}  // namespace gkfuse::adapter
