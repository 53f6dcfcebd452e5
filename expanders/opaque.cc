// The operators of which gkfuse knows only the name. They keep their order, and no kernel crosses one.
#include <sstream>

#include "expanders/composites.h"

namespace gkfuse {

std::vector<OpDef> opaque_ops() {
  std::vector<OpDef> ops;
  // Other spellings follow a name after slashes.
  const auto add = [&](const char* why, const char* names) {
    std::istringstream words(names);
    for (std::string word; words >> word;) {
      std::istringstream spellings(word);
      OpDef& op = ops.emplace_back(OpDef{
          .operands = {"inputs?..."}, .attrs = {attr::kReason.or_else("")}, .kind = OpKind::kOpaque, .note = why});
      std::getline(spellings, op.name, '/');
      for (std::string alias; std::getline(spellings, alias, '/');) op.aliases.push_back(alias);
    }
  };
  add("only the host that saved this graph can run the operator", "Opaque");
  add("a Custom operator is defined by its user's own source code, which gkfuse does not run", "Custom");
  add("MindSpore gives it no definition", "Momentum Pooling PoolingGrad");
  add("its result is random", "Dropout DropoutGenMask");
  add("it is control flow, which only MindSpore can run; an export with static shapes often has none",
      "Switch/switch Return/return Partial/partial Call");
  add("it orders or makes an effect", "Depend/depend ControlDepend UpdateState Load Print state_setitem");
  add("it communicates with other workers",
      "_MirrorOperator _VirtualDiv _VirtualDataset AllReduce AllGather ReduceScatter Broadcast Send Receive");
  add("it writes a summary", "ScalarSummary ImageSummary TensorSummary HistogramSummary");
  add("it works on scalars or tuples, and is folded where MindIR is read if they are known",
      "MakeTuple/make_tuple/RealMakeTuple MakeList/make_list TupleGetItem/tuple_getitem/RealTupleGetItem "
      "ListGetItem/list_getitem sequence_len/tuple_len/list_len tuple_reversed tuple_equal/list_equal tuple_div "
      "shape_mul reduced_shape tile_shape broadcast_shape make_range TupleToTensor/tuple_to_array "
      "ScalarToTensor BroadcastGradientArgs ConcatOffset");
  add("it belongs to MindSpore's Python front end",
      "typeof hastype distribute dot im2col col2im im2col_v1 col2im_v1 resolve embed RefToEmbed create_instance "
      "string_equal string_concat make_dict make_keyword_arg extract_keyword_arg make_slice make_record array_getitem "
      "tuple_setitem list_setitem array_setitem dict_getitem dict_setitem list_append getattr dict_len array_len "
      "list_map list_reduce generate_shape_index generate_inverse_index array_map array_reduce fake_bprop J "
      "env_setitem env_getitem env_add MakeRefKey get_ref_key get_ref_value get_ref_origin make_ref InsertGradientOf "
      "PrintShapeType SameTypeShape CheckBprop is_ is_not in_dict not_in_dict");
  return ops;
}

}  // namespace gkfuse
