#include "formats/kernel_json/reader.h"

#include <map>

#include "expanders/operators.h"
#include "ir/printer.h"
#include "ir/verifier.h"
#include "plugin/pipeline.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

std::string t(const std::string& name, const std::string& shape, const std::string& more = "",
              const std::string& dtype = "float32") {
  return fmt::format(R"({{"tensor_name":"{}","data_type":"{}","shape":[{}]{}}})", name, dtype, shape, more);
}

std::string nz(const std::string& name, const std::string& shape) {
  return t(name, shape, R"(,"format":"FRACTAL_NZ")");
}

std::string number(const std::string& value, const std::string& shape = "1", const std::string& dtype = "float32") {
  return t("literal", shape, ",\"value\":" + value, dtype);
}

std::string op(const std::string& name, const Strings& inputs, const std::string& output,
               const std::map<std::string, std::string>& attrs = {}) {
  Strings entries;
  for (const auto& [key, value] : attrs) entries.push_back(fmt::format(R"({{"name":"{}","value":{}}})", key, value));
  return fmt::format(R"({{"name":"{}","input_desc":[[{}]],"output_desc":[{}],"attr":[{}]}})", name,
                     fmt::join(inputs, ","), output, fmt::join(entries, ","));
}

std::string kernel(const Strings& inputs, const Strings& ops, const Strings& outputs) {
  return fmt::format(R"({{"op":"test","input_desc":[[{}]],"op_desc":[{}],"output_desc":[{}]}})",
                     fmt::join(inputs, "],["), fmt::join(ops, ","), fmt::join(outputs, ","));
}

Graph import(const std::string& text) {
  Graph graph = read_kernel_json(text, builtin_operators());
  verify(graph);
  return graph;
}

/// Each input holds 1, 2, 3, ...
std::map<std::string, Numbers> results_of(const std::string& text) {
  const Graph graph = import(text);
  NamedTensors inputs;
  for (const Port& input : graph.inputs()) {
    Tensor& data = inputs[input.name] = Tensor(graph.type(input.value));
    for (int64_t i = 0; i < data.size(); ++i) data.set(i, Scalar::of(data.dtype(), i + 1));
  }
  std::map<std::string, Numbers> results;
  for (const auto& [name, result] : run_fused(graph, inputs)) results[name] = numbers_of(result);
  return results;
}

Numbers one_op(const std::string& name, const Strings& more_operands, const std::string& shape,
               const std::map<std::string, std::string>& attrs = {}) {
  Strings operands = {t("x", "2,2")};
  operands.insert(operands.end(), more_operands.begin(), more_operands.end());
  return results_of(kernel({t("x", "2,2")}, {op(name, operands, t("y", shape), attrs)}, {t("y", shape)})).at("y");
}

TEST(KernelJson, TakesLiteralsInEverySpelling) {
  EXPECT_THAT(one_op("TensorAdd", {number("0.5", "")}, "2,2"), ElementsAre(1.5, 2.5, 3.5, 4.5));
  EXPECT_THAT(one_op("Mul", {number("[1,-1]", "2")}, "2,2"), ElementsAre(1, -2, 3, -4));
  EXPECT_THAT(one_op("Minimum", {number("-Infinity")}, "2,2"), testing::Each(-kInf));
  EXPECT_THAT(one_op("Maximum", {number("\"inf\"")}, "2,2"), testing::Each(kInf));
}

TEST(KernelJson, ReadsNumbersAtTheEdgesOfTheirRange) {
  for (const char* zero : {"0e-40", "0.0e100", "1e-400", "1e-99999"})
    EXPECT_THAT(one_op("Mul", {number(zero)}, "2,2"), testing::Each(0)) << zero;
  EXPECT_THAT(one_op("Mul", {number("9e308")}, "2,2"), testing::Each(kInf));
}

TEST(KernelJson, TakesAxesInEverySpelling) {
  EXPECT_THAT(one_op("ReduceSum", {}, "2", {{"axis", "-1"}, {"unknown", "{}"}}), ElementsAre(3, 7));
  EXPECT_THAT(one_op("ReduceSum", {}, "", {{"axis", "[]"}}), ElementsAre(10));
  EXPECT_THAT(one_op("ReduceSum", {}, "2,2", {{"axis", "[]"}, {"skip_mode", "true"}}), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(one_op("ReduceSum", {number("0", "1", "int64")}, "2"), ElementsAre(4, 6));
  EXPECT_THAT(one_op("ReduceSum", {number("187665893962784", "0", "int64")}, "1"), ElementsAre(10));
}

TEST(KernelJson, TakesTheDeclaredShapeOfAReshapeUnlessItIsContradicted) {
  EXPECT_THAT(one_op("Reshape", {}, "4"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(one_op("Reshape", {}, "4", {{"shape", "[-1]"}}), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT([] { one_op("Reshape", {}, "4", {{"shape", "[-1,7]"}}); }, throws<BadInput>("'y' is declared as [4]"));
}

TEST(KernelJson, TakesComparisonsThatKeepTheirOperandsType) {
  const std::string x = t("x", "3");
  const std::string text = kernel(
      {x}, {op("Greater", {x, number("1")}, t("c", "3")), op("Select", {t("c", "3"), x, number("9")}, t("y", "3"))},
      {t("c", "3"), t("y", "3")});
  EXPECT_EQ(results_of(text), (std::map<std::string, Numbers>{{"c", {0, 1, 1}}, {"y", {9, 2, 3}}}));
}

TEST(KernelJson, ReadsTheNewValueOnlyAfterAnAssignment) {
  const std::string x = t("x", "2");
  const Strings ops = {op("Reshape", {x}, t("before", "2")), op("Neg", {x}, t("n", "2")),
                       op("InplaceAssign", {x, t("n", "2"), t("n", "2")}, t("fake", "2"), {{"fake_output", "true"}}),
                       op("Add", {x, x}, t("after", "2"))};
  EXPECT_EQ(results_of(kernel({x}, ops, {t("before", "2"), t("fake", "2"), t("after", "2"), t("after", "2")})),
            (std::map<std::string, Numbers>{{"before", {1, 2}}, {"after", {-2, -4}}, {"x", {-1, -2}}}));
}

TEST(KernelJson, BroadcastsPlainOperandsAgainstLogicalFractalAxes) {
  const std::string x = nz("x", "2,1,16,16");
  const Numbers y = results_of(kernel({x, t("rows", "16,1")}, {op("Sub", {x, t("rows", "16,1")}, nz("y", "2,1,16,16"))},
                                      {nz("y", "2,1,16,16")}))
                        .at("y");
  for (int i = 0; i < 512; ++i) ASSERT_EQ(y[i], i - (i / 16) % 16);
}

TEST(KernelJson, ReducesFractalTensorsOverStoredAxes) {
  const std::string x = nz("x", "2,1,16,16");
  EXPECT_THAT(
      results_of(kernel({x}, {op("ReduceMax", {x}, t("y", "2"), {{"axis", "[1,2,3]"}})}, {t("y", "2")})).at("y"),
      ElementsAre(256, 512));
}

TEST(KernelJson, TiesDynamicExtentsThatMeet) {
  const Graph graph = import(kernel({t("a", "-1,-1"), t("b", "8,-1")},
                                    {op("Add", {t("a", "-1,-1"), t("b", "8,-1")}, t("y", "8,-1"))}, {t("y", "8,-1")}));
  EXPECT_EQ(graph.type(0), graph.type(1));
  EXPECT_FALSE(graph.type(0).shape[1].is_static());
}

TEST(KernelJson, NamesTheOperatorAndTheCause) {
  const auto failure = [](const Strings& ops) { return [=] { import(kernel({t("x", "2")}, ops, {t("y", "2")})); }; };
  EXPECT_THAT(failure({op("Neg", {t("z", "2")}, t("y", "2"))}),
              throws<BadInput>("Neg 'y': the tensor 'z' is not defined"));
  EXPECT_THAT(failure({op("Neg", {t("z", "2")}, t("y", "2")), op("Abs", {t("y", "2")}, t("z", "2"))}),
              throws<BadInput>("makes a cycle"));
  EXPECT_THAT(failure({op("Neg", {t("x", "2")}, t("y", "3"))}),
              throws<BadInput>("declared as float32[3], but the operands give float32[2]"));
  EXPECT_THAT(failure({op("Neg", {t("x", "5")}, t("y", "5"))}),
              throws<BadInput>("used as float32[5], but defined as float32[2]"));
  EXPECT_THAT(failure({op("Neg", {t("x", "2")}, t("x", "2"))}), throws<BadInput>("defined twice"));
  EXPECT_THAT(failure({op("ReduceSum", {t("x", "2")}, t("y", "1"), {{"axis", "0.5"}})}),
              throws<BadInput>("attribute 'axis': expected an integer"));
  EXPECT_THAT(failure({op("Frobnicate", {t("x", "2")}, t("y", "2"))}),
              throws<Unsupported>("'Frobnicate' is not in the table"));
  EXPECT_THAT([] { import("{\n\"op\": ,"); }, throws<BadInput>("not valid JSON at line 2"));
  EXPECT_THAT([] { import(std::string(1000000, '[')); }, throws<BadInput>("not valid JSON"));
}

TEST(KernelJson, KeepsAnOperatorThatDeclinesAndSaysWhy) {
  const std::string x = t("x", "2,2");
  const Graph graph = import(kernel(
      {x}, {op("MatMul", {x, x}, t("p", "2,2"), {{"pack_b", "true"}}), op("Neg", {t("p", "2,2")}, t("y", "2,2"))},
      {t("y", "2,2")}));
  EXPECT_THAT(to_string(fused(graph)), HasSubstr("MatMul(%0, %0, pack_b=true)"));
  EXPECT_THAT([&] { reference_form(graph); }, throws<Unsupported>("MatMul 'p': with pack_b"));
}

TEST(KernelJson, ACompositesAxesAreLogicalInAnyLayout) {
  const std::string x = t("x", "1,1,1,2,16", R"(,"format":"NC1HWC0","ori_shape":[1,3,1,2])");
  const std::string y = t("y", "1,3");
  EXPECT_THAT(results_of(kernel({x}, {op("ReduceMean", {x}, y, {{"axis", "[2,3]"}})}, {y})).at("y"),
              ElementsAre(9, 10, 11));
}

TEST(KernelJson, OneChannelBroadcastsAgainstAWholeBlock) {
  const auto image = [](const std::string& name, int channels) {
    return t(name, "1,1,1,1,16", fmt::format(R"(,"format":"NC1HWC0","ori_shape":[1,{},1,1])", channels));
  };
  const Strings inputs = {image("a", 16), image("b", 1)};
  EXPECT_EQ(results_of(kernel(inputs, {op("Add", inputs, image("y", 16))}, {image("y", 16)})).at("y").back(), 16 + 1);
}

TEST(KernelJson, KeepsThePaddingOfTilesOutOfComposites) {
  const std::string tiles = nz("t", "2,2,16,16");
  const std::string given = t("t", "2,2,16,16", R"(,"format":"FRACTAL_NZ","ori_shape":[20,20])");
  const std::string softmax = op("Softmax", {tiles}, nz("s", "2,2,16,16"));
  const std::string back = op("TransData", {nz("s", "2,2,16,16")}, t("y", "20,20"));
  const std::string there = op("TransData", {t("x", "20,20")}, tiles);
  for (const std::string& text : {kernel({t("x", "20,20")}, {there, softmax, back}, {t("y", "20,20")}),
                                  kernel({given}, {softmax, back}, {t("y", "20,20")})}) {
    const Graph graph = import(text);
    const Port& input = graph.inputs()[0];
    const NamedTensors zeros = {{input.name, Tensor(graph.type(input.value))}};
    EXPECT_THAT(numbers_of(run_fused(graph, zeros).at("y")), is_near(Numbers(400, 0.05)));
  }
}

std::string result_shape(const std::string& name, const Strings& shapes, const std::string& declared,
                         const std::map<std::string, std::string>& attrs = {}) {
  Strings inputs;
  for (const std::string& shape : shapes) inputs.push_back(t(fmt::format("x{}", inputs.size()), shape));
  const Graph graph = import(kernel(inputs, {op(name, inputs, t("y", declared), attrs)}, {t("y", declared)}));
  return to_string(graph.type(graph.outputs()[0].value).shape);
}

TEST(KernelJson, TiesOnlyTheDynamicExtentsThatAnOperatorNeedsEqual) {
  EXPECT_EQ(result_shape("SigmoidGrad", {"-1,7", "-1,7"}, "-1,7"), "[$0,7]");
  EXPECT_EQ(result_shape("MatMul", {"-1,-1", "-1,-1"}, "-1,-1"), "[$0,$3]");
  EXPECT_EQ(result_shape("Concat", {"-1,2", "-1,3"}, "-1,5", {{"axis", "1"}}), "[$0,5]");
}

TEST(KernelJson, TakesDynamicExtentsFromTheShapeAttribute) {
  EXPECT_EQ(result_shape("BroadcastTo", {"1,3"}, "-1,3", {{"shape", "[4,3]"}}), "[4,3]");
  EXPECT_THAT([] { result_shape("Reshape", {"-1,6"}, "-1,4"); }, throws<Unsupported>("divide a dynamic extent"));
}

TEST(KernelJson, RefusesALiteralThatItsTypeCannotHold) {
  const std::string x = t("x", "2", "", "int8");
  const std::string y = t("y", "2", "", "int8");
  EXPECT_THAT(
      [&] {
        import(kernel({x}, {op("Add", {x, number("300", "1", "int8")}, y)}, {y}));
      },
      throws<BadInput>("300 is no int8"));
}

}  // namespace
}  // namespace gkfuse
