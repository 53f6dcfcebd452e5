#include "expanders/registrations.h"

#include <algorithm>
#include <iterator>
#include <sstream>

namespace gkfuse {
namespace {

constexpr std::string_view kFloats = "float16 float32";
constexpr std::string_view kAllTypes = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32";
constexpr std::string_view kPlain = "DefaultFormat";
constexpr std::string_view kImages = "DefaultFormat NC1HWC0";
constexpr std::string_view kWeights = "DefaultFormat NC1HWC0 FRACTAL_Z C1HWNCoC0";
constexpr std::string_view kAnyLayout = "DefaultFormat NC1HWC0 NDC1HWC0 FRACTAL_NZ FRACTAL_Z FRACTAL_Z_3D C1HWNCoC0";

// clang-format off
constexpr Registration kRegistrations[] = {
    {"Adam", "OPAQUE", "", "T:L T:L T:L T T T T T T T:L -> T:L T:L T:L", kFloats, kWeights},
    {"Add", "ELEMWISE", "dynamicFormat", "T:L T:L -> T:L", "int32 float16 float32", kImages},
    {"ApproximateEqual", "ELEMWISE", "broadcast", "T:L T:L -> bool:L", kFloats, kAnyLayout},
    {"AsinhGrad", "ELEMWISE", "", "T:L T:L -> T:L", kFloats, kWeights},
    {"BNTrainingReduce", "ELEMWISE", "dynamicFormat", "T:L -> float32:L float32:L", kFloats, kImages},
    {"BNTrainingUpdateGrad", "OPAQUE", "dynamicFormat", "T:L T:L float32:L float32:L -> float32:L float32:L", kFloats, "NC1HWC0"},
    {"BinaryCrossEntropy", "OPAQUE", "", "T:L T:L T:L -> T:L", kFloats, kImages},
    {"Concat", "OPAQUE", "dynamicFormat", "T:L -> T:L", kAllTypes, kImages},
    {"ConfusionTransposeD", "OPAQUE", "dynamicFormat", "T:L -> T:L", kAllTypes, "DefaultFormat FRACTAL_NZ"},
    {"Conv3DBackpropInput", "CONVOLUTION", "", "T:FRACTAL_Z_3D T:L -> T:L", "float16", "NDC1HWC0"},
    {"CorrectionMulGrad", "OPAQUE", "formatAgnostic", "T:L T:L T:L T:L -> T:L T:L", "float32", "NC1HWC0"},
    {"CusBatchMatMul", "OPAQUE", "", "T T -> T", "float32", kPlain},
    {"CusMatMulCubeDenseLeft", "OPAQUE", "", "T T:L T -> T:L", "float16", "FRACTAL_NZ"},
    {"DepthToSpace", "OPAQUE", "", "T:L -> T:L", "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32", "NHWC"},
    {"FakeQuantPerLayer", "ELEMWISE", "", "T:L T:L T:L -> T:L", kFloats, kImages},
    {"LayerNormXBackprop", "OPAQUE", "dynamicFormat", "T:L T:L T T T -> T:L", kFloats, "DefaultFormat NC1HWC0 FRACTAL_NZ"},
    {"LessEqual", "OPAQUE", "broadcast", "T:L T:L -> bool:L", "int8 uint8 int32 float16 float32", kAnyLayout},
    {"LogicalAnd", "ELEMWISE", "broadcast", "T:L T:L -> T:L", "bool", kAnyLayout},
    {"MaxPool3DGrad", "OPAQUE", "", "T:L T:L T:L -> float32:L", "float16", "NDC1HWC0"},
    {"MaxPoolGradWithArgmax", "OPAQUE", "", "float16:L float16:L T:L -> float16:L", "uint16 int64", "NC1HWC0"},
    {"Mul", "ELEMWISE", "dynamicFormat", "T:L T:L -> T:L", "int8 uint8 int32 float16 float32", kAnyLayout},
    {"ParallelConcat", "OPAQUE", "", "T:L -> T:L", kAllTypes, "DefaultFormat NC1HWC0 NHWC NCHW"},
    {"ReduceMin", "OPAQUE", "reduce", "T:L -> T:L", "int8 uint8 float16 float32", kAnyLayout},
    {"SigmoidGrad", "OPAQUE", "", "T:L T:L -> T:L", kFloats, kImages},
    {"Sin", "ELEMWISE", "formatAgnostic", "T:L -> T:L", kFloats, kAnyLayout},
    {"Softplus", "OPAQUE", "formatAgnostic", "T:L -> T:L", kFloats, kImages},
    {"SparseApplyFtrl", "OPAQUE", "", "T:L T:L T:L T:L int32:L -> T:L T:L T:L", "float32", "DefaultFormat NCHW NHWC"},
    {"Stack", "OPAQUE", "", "T:L -> T:L", kAllTypes, "DefaultFormat NDHWC"},
    {"StridedSlice", "OPAQUE", "", "T -> T", "bool int8 uint8 int32 float16 float32", kPlain},
    {"Sub", "ELEMWISE", "broadcast", "T:L T:L -> T:L", "int32 float16 float32", kAnyLayout},
};
// clang-format on

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

}  // namespace

std::vector<Registration::Combination> Registration::combinations() const {
  std::vector<Combination> all;
  for (const std::string& type : words_of(types)) {
    for (const std::string& layout : words_of(layouts)) {
      Combination& combination = all.emplace_back();
      std::vector<Port>* side = &combination.operands;
      for (const std::string& word : words_of(signature)) {
        if (word == "->") {
          side = &combination.results;
          continue;
        }
        const size_t colon = word.find(':');
        const Port port{word.substr(0, colon),
                        colon == std::string::npos ? std::string(kPlain) : word.substr(colon + 1)};
        side->push_back({port.dtype == "T" ? type : port.dtype, port.layout == "L" ? layout : port.layout});
      }
    }
  }
  return all;
}

const Registration* find_registration(std::string_view op) {
  const Registration* found = std::ranges::find(kRegistrations, op, &Registration::op);
  return found == std::end(kRegistrations) ? nullptr : found;
}

}  // namespace gkfuse
