#include "items.h"

#include <map>

#include "ir/functor.h"

namespace gkfuse::adapter {

using namespace mindspore;

gkfuse_item ItemStore::constant(const ValuePtr& value) {
  if (value == nullptr) return item_of(GKFUSE_ITEM_UNKNOWN);
  if (value->isa<None>()) return item_of(GKFUSE_ITEM_NONE);
  if (value->isa<BoolImm>()) return item_of(GKFUSE_ITEM_BOOLEAN, GetValue<bool>(value) ? 1 : 0);
  if (value->isa<Int32Imm>()) return item_of(GKFUSE_ITEM_INTEGER, GetValue<int32_t>(value));
  if (value->isa<Int64Imm>()) return item_of(GKFUSE_ITEM_INTEGER, GetValue<int64_t>(value));
  if (value->isa<UInt64Imm>() && GetValue<uint64_t>(value) <= INT64_MAX)
    return item_of(GKFUSE_ITEM_INTEGER, static_cast<int64_t>(GetValue<uint64_t>(value)));
  if (value->isa<FP16Imm>())
    return item_of(GKFUSE_ITEM_REAL, 0, static_cast<float>(value->cast<FP16ImmPtr>()->value()));
  if (value->isa<FP32Imm>()) return item_of(GKFUSE_ITEM_REAL, 0, GetValue<float>(value));
  if (value->isa<FP64Imm>()) return item_of(GKFUSE_ITEM_REAL, 0, GetValue<double>(value));
  if (value->isa<StringImm>()) return text(GetValue<std::string>(value));
  if (value->isa<Number>() && name_of(value->cast<TypePtr>()->type_id()) != nullptr)
    return text(name_of(value->cast<TypePtr>()->type_id()));
  if (const auto functor = value->cast<FunctorPtr>()) {
    const ValuePtr setting = functor->ToValue();
    return list({text(functor->name()), constant(setting != nullptr ? setting : kNone)});
  }
  if (!value->isa<ValueSequence>()) return item_of(GKFUSE_ITEM_UNKNOWN);
  std::vector<gkfuse_item> items;
  for (const ValuePtr& item : value->cast<ValueSequencePtr>()->value()) items.push_back(constant(item));
  return list(std::move(items));
}

gkfuse_item ItemStore::list(std::vector<gkfuse_item> items) {
  const std::vector<gkfuse_item>& kept = lists_.emplace_back(std::move(items));
  return {nullptr, GKFUSE_ITEM_LIST, 0, 0, nullptr, kept.data(), kept.size()};
}

gkfuse_item ItemStore::text(std::string content) {
  return {nullptr, GKFUSE_ITEM_TEXT, 0, 0, texts_.emplace_back(std::move(content)).c_str()};
}

std::vector<gkfuse_item> ItemStore::attributes(const CNodePtr& node) {
  std::map<std::string, ValuePtr> all;
  const auto add = [&](const auto& attributes) {
    for (const auto& attribute : attributes) all.emplace(attribute.first, attribute.second);
  };
  if (const PrimitivePtr primitive = GetCNodePrimitive(node)) add(primitive->attrs());
  add(node->attrs());
  add(node->primal_attrs());
  if (all.count("side_effect_mem") != 0) all["side_effect_mem"] = MakeValue(has_effect(node));
  // MindSpore has made the copies that a recompute mark asks for by now, and unmarked operators are on the CPU too.
  all.erase("recompute");
  if (const auto device = all.find("primitive_target"); device != all.end() && device->second->ToString() == "CPU")
    all.erase(device);

  std::vector<gkfuse_item> items;
  for (const auto& [name, value] : all) items.emplace_back(constant(value)).name = texts_.emplace_back(name).c_str();
  return items;
}

}  // namespace gkfuse::adapter
