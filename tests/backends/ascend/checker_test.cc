#include "backends/ascend/checker.h"

#include "backends/ascend/simulator.h"
#include "schedule/ascend/buffers.h"
#include "tests/support/ascend.h"

namespace gkfuse::ascend {
namespace {

using testing::Optional;

Launch softmax(int64_t length = 100) {
  TestGraph g;
  return launches_of(g.with_outputs(g.op("Softmax", {g.in({300, length})}))).at(0);
}

Launch product(int64_t side) {
  TestGraph g;
  const Value a = g.in({side, 900}, kFloat16);
  return launches_of(g.with_outputs(g.op("MatMul", {a, g.in({900, side}, kFloat16)}))).at(0);
}

/// Takes out each flag and barrier in turn, and gives how many there were.
int expect_each_is_needed(Launch& launch, Statements& body) {
  int count = 0;
  for (size_t i = 0; i < body.size(); ++i) {
    if (Statements* inner = body[i].body()) count += expect_each_is_needed(launch, *inner);
    if (body[i].as<Flag>() == nullptr && body[i].as<Barrier>() == nullptr) continue;
    const Statement removed = body[i];
    const auto place = body.erase(body.begin() + static_cast<ptrdiff_t>(i));
    EXPECT_TRUE(find_fault(launch)) << "without statement " << i << " of " << body.size();
    body.insert(place, removed);
    ++count;
  }
  return count;
}

void remove_flags(Statements& body, Pipe first, Pipe second) {
  std::erase_if(body, [&](const Statement& statement) {
    const auto* flag = statement.as<Flag>();
    return flag != nullptr && std::minmax(flag->from, flag->to) == std::minmax(first, second);
  });
  for (Statement& statement : body) {
    if (Statements* inner = statement.body()) remove_flags(*inner, first, second);
  }
}

Instruction& first_of(Opcode opcode, Launch& launch) {
  const Instruction* found = nullptr;
  for (const Statement& outer : launch.body) {
    for_each_statement(outer, [&](const Statement& statement) {
      const auto* instruction = statement.as<Instruction>();
      if (found == nullptr && instruction != nullptr && instruction->opcode == opcode) found = instruction;
    });
  }
  ensure(found != nullptr, "the launch has the instruction");
  return const_cast<Instruction&>(*found);
}

TEST(AscendChecker, MissesNoDeletedFlagOrBarrier) {
  TestGraph g;
  const Value x = g.in({3000, 70});
  g.assign(x, x + transpose(g.in({70, 3000}), {1, 0}));
  std::vector<Launch> launches =
      launches_of(g.with_outputs({sum(keep_where(x > 0, x), {0}), unary(Op::kTanh, g.in({9}))}));
  launches.insert(launches.end(), {softmax(), softmax(30011), product(40), product(1024)});
  for (Launch& launch : launches) {
    EXPECT_EQ(find_fault(launch), std::nullopt);
    EXPECT_GE(expect_each_is_needed(launch, launch.body), 16);
  }
}

TEST(AscendChecker, FindsARaceWherePairedFlagsAreMissing) {
  for (const Pipe copies : {Pipe::kMte2, Pipe::kMte3}) {
    Launch launch = softmax();
    remove_flags(launch.body, copies, Pipe::kVector);
    EXPECT_THAT(find_fault(launch), Optional(HasSubstr("races with")));
  }
}

TEST(AscendChecker, NamesEachPlantedFault) {
  const Launch sound = softmax();
  const auto fault = [&](Opcode opcode, const std::function<void(Instruction&, std::vector<Tile>&)>& plant) {
    Launch launch = sound;
    plant(first_of(opcode, launch), launch.nest.tiles);
    return find_fault(launch).value_or("");
  };
  using enum Opcode;
  EXPECT_THAT(fault(kLoad, [](auto& load, auto& tiles) { tiles[*load.result].address += 4; }),
              HasSubstr("not aligned"));
  EXPECT_THAT(fault(kExp, [](auto& exp, auto& tiles) { tiles[*exp.result].address = 184 << 10; }),
              HasSubstr("capacity"));
  EXPECT_THAT(
      fault(kExp, [](auto& exp, auto& tiles) { tiles[*exp.result].address = tiles[exp.operands[0]].address + 32; }),
      HasSubstr("overlap"));
  EXPECT_THAT(fault(kExp, [](auto& exp, auto&) { exp.operands = {*exp.result}; }), HasSubstr("never written"));
  EXPECT_THAT(fault(kLoad, [](auto& load, auto& tiles) { tiles[*load.result].dtype = kInt64; }), HasSubstr("types"));
  EXPECT_THAT(fault(kRowSum, [](auto& sum, auto& tiles) { tiles[*sum.scratch].pitch = 8; }), HasSubstr("scratch"));
  EXPECT_THAT(fault(kLoad, [](auto& load, auto&) { load.global.offset = 1; }), HasSubstr("bounds"));
  EXPECT_THAT(fault(kExp, [](auto& exp, auto& tiles) { tiles[*exp.result].role = Role::kProduct; }),
              HasSubstr("no such path"));
}

TEST(AscendChecker, FindsTwoCoresThatWriteTheSameBytes) {
  TestGraph g;
  Launch launch = launches_of(g.with_outputs({-g.in({500000})})).at(0);
  auto& loop =
      std::get<Loop>(*std::ranges::find_if(launch.body, [](const Statement& s) { return s.as<Loop>() != nullptr; }));
  std::get<Window>(loop.body[0]).starts[0] = {Formula::Kind::kCounter, 0};
  EXPECT_THAT(find_fault(launch), Optional(HasSubstr("between cores")));
}

TEST(AscendSimulator, ShowsARaceInItsValues) {
  Launch launch = softmax();
  const auto result = [&] {
    const std::array tensors = {tensor(kFloat32, {300, 100}, {1, 2, 3}), Tensor(kFloat32, {300, 100})};
    std::mt19937_64 random(0);
    simulate(launch, std::array{tensors[0].bytes().data(), tensors[1].bytes().data()}, random);
    return tensors[1];
  };
  const Tensor sound = result();
  remove_flags(launch.body, Pipe::kMte2, Pipe::kVector);
  EXPECT_NE(result(), sound);
}

TEST(AscendSchedule, DecidesTheLoops) {
  Nest nest = softmax().nest;
  const Axis rows = nest.order[0];
  const auto tasks_with = [&](int64_t tile) {
    nest.tile[rows] = tile;
    EXPECT_TRUE(BufferPlanner(nest).place_tiles(nest));
    const Launch launch = launch_of(nest);
    const Loop& loop =
        *std::ranges::find_if(launch.body, [](const Statement& s) { return s.as<Loop>() != nullptr; })->as<Loop>();
    return std::pair(loop.count, loop.body[0].as<Window>()->counts[rows].value({loop.count - 1}));
  };
  EXPECT_THAT(tasks_with(10), testing::Pair(30, 10));
  EXPECT_THAT(tasks_with(32), testing::Pair(10, 12));
}

}  // namespace
}  // namespace gkfuse::ascend
