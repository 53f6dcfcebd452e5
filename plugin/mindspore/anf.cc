#include "anf.h"

#include <algorithm>

#include "ops/op_def.h"

namespace gkfuse::adapter {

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

FuncGraphManagerPtr manager_of(const FuncGraphPtr& graph) {
  return graph->manager() != nullptr ? graph->manager() : Manage(graph);
}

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

Type result_type_of(const AbstractBasePtr& abstract) {
  const auto tensor = dyn_cast<abstract::AbstractTensor>(abstract);
  if (tensor == nullptr || !tensor->GetShape()->IsDimUnknown()) return type_of(abstract);
  return {name_of(tensor->element()->GetType()->type_id()), {GKFUSE_UNKNOWN_RANK}};
}

Type number_type_of(const AbstractBasePtr& abstract) {
  const TypeId type = abstract->GetType()->type_id();
  return type == kNumberTypeInt64 || type == kNumberTypeBool ? Type{name_of(type), {GKFUSE_PLAIN_NUMBER}} : Type{};
}

bool is_reference(const AnfNodePtr& node) {
  return node->abstract() != nullptr && node->abstract()->isa<abstract::AbstractRefTensor>();
}

bool is_view(const CNodePtr& node) {
  const ops::OpDefPtr definition = ops::GetOpDef(op_of(node));
  return definition != nullptr && definition->is_graph_view_;
}

bool has_effect(const AnfNodePtr& node) { return HasAbstractMonad(node->cast<CNodePtr>()->inputs().back()); }

bool works_in_place(const AnfNodePtr& node) {
  return op_of(node).rfind("Inplace", 0) == 0 && is_reference(node) && has_effect(node);
}

std::vector<size_t> written_inputs(const CNodePtr& node) {
  const PrimitivePtr primitive = GetCNodePrimitive(node);
  const bool calls = primitive == nullptr || primitive->name() == "Partial" || primitive->name() == "PyExecute";
  if (!calls && !primitive->rw_write_input_indexes().empty() && !is_view(node))
    return primitive->rw_write_input_indexes();
  if (!calls && (!GetPrimitiveFlag(primitive, "side_effect_mem") || is_view(node))) return {};
  // An older primitive does not say, so it may be any that is not read-only.
  std::vector<size_t> places;
  const AnfNodePtrList inputs = inputs_of(node);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (calls || i == 0 || is_reference(inputs[i])) places.push_back(i);
  }
  return places;
}

}  // namespace gkfuse::adapter
