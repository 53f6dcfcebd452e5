#include "dialects/mindspore/attributes.h"

#include <algorithm>
#include <vector>

#include "expanders/operators.h"
#include "ir/marks.h"
#include "ir/spelling.h"

namespace gkfuse::mindspore {
namespace {

using Kind = Judgement::Kind;
using Names = std::vector<std::string>;

bool holds(const Names& names, std::string_view name) {
  return std::ranges::any_of(names, [&](const std::string& known) { return equal_ignoring_case(known, name); });
}

/// An attribute that some of MindSpore's operators have, and gkfuse's of the same name lack.
struct Lacking {
  /// Empty for all.
  Names ops;
  Names names;
  /// Without one, no value changes the result.
  decltype(Judgement::neutral) neutral = {};
};

/// The first entry that fits counts.
const std::vector<Lacking>& lacking_attributes() {
  static const Names convolutions = {"Conv2D",         "Conv2DBackpropFilter", "Conv2DBackpropInput",
                                     "Conv3D",         "Conv3DBackpropFilter", "Conv3DBackpropInput",
                                     "Conv3DTranspose"};
  static const Names depthwise = {"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropFilter",
                                  "DepthwiseConv2dNativeBackpropInput"};
  static const Names quantisers = {"FakeQuantPerLayer", "FakeQuantPerLayerGrad"};
  static const std::vector<Lacking> all = {
      {{}, {"batch_rank", "batch_dims", "offset_a", "offset_x"}, 0.0},
      {{"Log", "Exp"}, {"base"}, -1.0},
      {{"Log", "Exp"}, {"scale"}, 1.0},
      {{"Log", "Exp"}, {"shift"}, 0.0},
      {{"Round"}, {"decimals"}, 0.0},
      {{"ApplyMomentum"}, {"gradient_scale"}, 1.0},
      {{"SparseSoftmaxCrossEntropyWithLogits"}, {"sens"}, 1.0},
      {{"MaximumGrad", "MinimumGrad"}, {"grad_x", "grad_y"}, 1.0},
      {{"AvgPool3D", "AvgPool3DGrad"}, {"pad"}, 0.0},
      {{"LSTM"}, {"proj_size"}, 0.0},
      {{"NewIm2Col"}, {"pads"}, 0.0},
      {{"CholeskyTrsm"}, {"lower"}, 0.0},
      {{"CholeskyTrsm"}, {"clean"}, 1.0},
      {{"TransData"}, {"groups", "fracz_group"}, 1.0},
      {{"CusImg2Col"}, {"mode"}, "NC1HWC0"},
      {convolutions, {"mode"}, 1.0},
      {depthwise, {"mode"}, 3.0},
      {depthwise, {"group", "groups"}, 1.0},
      {quantisers, {"quant_delay"}, 0.0},
      {{"ThorIm2Col", "NewIm2Col", "AdaptiveAvgPool2D", "MaxPoolWithArgmaxV2"}, {"format", "data_format"}, "NCHW"},
      {{"MaxPool3DWithArgmax"}, {"format", "data_format"}, "NCDHW"},

      // The tensors show these.
      {{}, {"format", "data_format"}},
      {convolutions, {"in_channel", "out_channel", "kernel_size"}},
      {depthwise, {"channel_multiplier", "kernel_size"}},
      {{"Conv3DTranspose"}, {"output_padding"}},
      {{"AddN", "Concat", "Stack", "Unstack"}, {"n", "num"}},
      {{"Split"}, {"size_splits"}},
      {{"LSTM"}, {"input_size", "hidden_size", "has_bias", "dropout"}},

      // These govern state that the operator does not write.
      {{"BatchNorm", "BatchNormGrad", "FusedBatchNormGrad"}, {"momentum"}},
      {quantisers, {"ema", "ema_decay", "training"}},

      // This chooses among cuDNN's algorithms.
      {{"BatchNormTraining"}, {"mode"}},
  };
  return all;
}

void add_names(const OpDef& op, Names& names) {
  for (const AttrDef& attr : op.attrs) {
    names.emplace_back(attr.name);
    if (!attr.alias.empty()) names.emplace_back(attr.alias);
  }
}

Names meaningful_names() {
  // Those of MindSpore's operators that the table lacks, or has in another form.
  Names names = {"activation_type", "alpha",   "axes",     "beta",    "exclusive",
                 "has_bias",        "keepdim", "keepdims", "reverse", "rounding_mode"};
  for (const OpDef* op : builtin_operators().all()) add_names(*op, names);
  for (const Lacking& entry : lacking_attributes()) {
    if (entry.neutral.index() != 0) names.insert(names.end(), entry.names.begin(), entry.names.end());
  }
  return names;
}

/// It changes no result, whatever operator has it.
bool is_bookkeeping(std::string_view name) {
  // clang-format off
  static const Names names = {
      // The operator's ports.
      "input_names", "output_names", "input_real_tuple", "output_real_tuple", "bprop_return_sparse",
      "dyn_input_sizes", "inputNums", "inputs_num", "output_used_num",
      "x_shape", "y_shape", "T", "SrcT", "DstT", "keep_value_node_input", "is_dynamic_len", "is_dynamic_shape",
      "input_is_dynamic_shape", "output_is_dynamic_shape", "dynamic_min_shape", "dynamic_max_shape",
      // How kernels and layouts were chosen.
      "Akg", "cast_type", "cust_aicpu", "is_AICPU_kernel", "is_backed_cast", "is_backend_cast", "io_format",
      "pri_format", "left_format", "right_format", "IsFeatureMapInputList", "IsFeatureMapOutput", "fracz_group_idx",
      "datadump_original_names", "_datadump_original_names", "non_task", "nop_op", "me_op_name", "ir_change",
      "op_adaptation_processed", "abstract_adaptation_processed", "tuple_input_structural",
      // Hints for the scheduler.
      "enable_atomic_add", "stitch", "stitch_with_atomic", "fusion", "fusion_type", "parallel_fusion_type",
      "parallel_dim_info", "cross_batch", "use_locking", "stream_id", "aggregate", "aggregate_input_index",
      // Effects, which the operator's definition has already.
      "side_effect_mem", "side_effect_io", "side_effect_hidden", "side_effect_backprop", "side_effect_propagate",
      "rw_write_input_indexes", "inplace_prim", "graph_view_prim", "side_effect_backprop_mem", "ref_node_monad_input_idx",
      "ref_node_monad_output_idx", "only_depend_shape",
      // Recomputation and sharding, which have shaped the graph already.
      "checkpoint", "duplicated", "recompute_id", "recompute_sub_graph", "need_cse_after_recompute", "slice_activation",
      "in_strategy", "out_strategy", "gen_strategy", "in_layout", "out_layout", "skip_redistribution", "stage", "micro",
      "segment", "mirror_user_id", "forward_comm_node_unique_id", "related_fusion_key", "related_node_id",
      "strided_slice_flag", "self_define_shard", "manual_split", "parameter_micro", "no_eliminate", "recompute_comm_op", "target_grad",
      "strategy_gen_mode", "grad_scale", "offload", "backward_prefetch", "grad_accu_num", "forward_end", "pipeline_end",
      "interleave_num", "micro_interleaved_add_flag", "optimizer_end", "split_op", "target_param",
      // Names, and the notes of passes and profilers.
      "instance_name", "unique_id", "forward_unique_id", "forward_node_name", "visited", "is_load", "checked",
      "keep_alive", "primitive_function", "dump", "is_cnode_need_grad", "need_grad_flag_of_inputs", "PROFILING_FP_START", "PROFILING_BP_END", "PROFILING_ITER_END"};
  // clang-format on
  return holds(names, name);
}

}  // namespace

bool is_meaningful(std::string_view name) {
  static const Names names = meaningful_names();
  return !is_bookkeeping(name) && holds(names, name);
}

Judgement judge_attribute(const OpDef& op, std::string_view name) {
  if (is_bookkeeping(name)) return {Kind::kBookkeeping};
  Names expected;
  add_names(op, expected);
  expected.insert(expected.end(), Marks::kNames.begin(), Marks::kNames.end());
  for (const Lacking& entry : lacking_attributes()) {
    if (!entry.ops.empty() && !(op.text.empty() && holds(entry.ops, op.name))) continue;
    const bool matters = entry.neutral.index() != 0;
    if (holds(entry.names, name)) return {matters ? Kind::kMeaningful : Kind::kBookkeeping, entry.neutral};
    if (matters) expected.insert(expected.end(), entry.names.begin(), entry.names.end());
  }
  std::optional<std::string> nearest = nearest_spelling(name, expected);
  if (is_meaningful(name)) return {Kind::kMeaningful, {}, std::move(nearest)};
  return {nearest ? Kind::kNearMiss : Kind::kUnknown, {}, std::move(nearest)};
}

}  // namespace gkfuse::mindspore
