#include "dialects/imperative/table_call.h"
#include "expanders/operators.h"
#include "formats/saved/saved_graph.h"
#include "plugin/host/compiler.h"
#include "schedule/cpu/target.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

class TargetWithAFault : public CpuTarget {
 public:
  TargetWithAFault() : CpuTarget(kPlainMachine) {}

  std::variant<Estimate, Reason> estimate(const LoopSpace& space) const override {
    for (const Term& term : space.terms) ensure(term.op != Op::kTanh, "a planted fault");
    return CpuTarget::estimate(space);
  }
};

TEST(HostCompiler, ARegionThatFailsStaysUnfusedWithOneWarningAndAReproducer) {
  const TemporaryFolder folder;
  ImperativeGraph host("graph");
  for (const char* op : {"Tanh", "Neg", "Tanh"}) {
    const ValueId x = host.add_input("x", {kFloat32, {8}});
    const NodeId id = host.add(table_call(host, {op, op}, builtin_operators().at(op).shared(), {x}, {}));
    host.add_output(host.skeleton().nodes()[id].result());
  }
  Strings warnings;
  HostCompiler compiler(std::make_shared<TargetWithAFault>(), std::make_shared<KernelCache>(kPlainMachine, DiskCache()),
                        [&](const std::string& warning) { warnings.push_back(warning); });

  const HostCompiler::Regions regions = compiler.fuse(host, {.dump_dir = folder.path()});
  ASSERT_EQ(regions.size(), 1);
  EXPECT_EQ(regions[0]->name(), "Fused_Neg_1");
  EXPECT_EQ(compiler.journal().statistic("failed_regions"), 2);
  const std::filesystem::path reproducer = folder / "Fused_Tanh_0.reproducer.gkf";
  EXPECT_THAT(warnings, ElementsAre(testing::AllOf(HasSubstr("a planted fault"), HasSubstr(reproducer.string()))));
  EXPECT_TRUE(load_case(reproducer, builtin_operators()).graph.nodes().at(0).is(Op::kTanh));
}

}  // namespace
}  // namespace gkfuse
