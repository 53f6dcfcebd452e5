#include "backends/ascend/checker.h"

#include "backends/ascend/simulator.h"
#include "schedule/ascend/buffers.h"
#include "tests/support/ascend.h"

namespace gkfuse::ascend {
namespace {

using testing::Optional;

Routine softmax(int64_t length = 100) {
  TestGraph g;
  return launches_of(g.with_outputs(g.op("Softmax", {g.in({300, length})}))).at(0).routines[0];
}

Routine product(int64_t side) {
  TestGraph g;
  const Value a = g.in({side, 900}, kFloat16);
  return launches_of(g.with_outputs(g.op("MatMul", {a, g.in({900, side}, kFloat16)}))).at(0).routines[0];
}

std::optional<std::string> fault_in(const Routine& routine) { return find_fault(routine, sizing_of(routine)); }

/// Takes out each flag and barrier in turn, and gives how many there were.
int expect_each_is_needed(Routine& routine, Statements& body) {
  int count = 0;
  for (size_t i = 0; i < body.size(); ++i) {
    if (Statements* inner = body[i].body()) count += expect_each_is_needed(routine, *inner);
    if (body[i].as<Flag>() == nullptr && body[i].as<Barrier>() == nullptr) continue;
    const Statement removed = body[i];
    const auto place = body.erase(body.begin() + static_cast<ptrdiff_t>(i));
    EXPECT_TRUE(fault_in(routine)) << "without statement " << i << " of " << body.size();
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

Instruction& first_of(Opcode opcode, Routine& routine) {
  const Instruction* found = nullptr;
  for (const Statement& outer : routine.body) {
    for_each_statement(outer, [&](const Statement& statement) {
      const auto* instruction = statement.as<Instruction>();
      if (found == nullptr && instruction != nullptr && instruction->opcode == opcode) found = instruction;
    });
  }
  ensure(found != nullptr, "the routine has the instruction");
  return const_cast<Instruction&>(*found);
}

TEST(AscendChecker, MissesNoDeletedFlagOrBarrier) {
  TestGraph g;
  const Value x = g.in({3000, 70});
  g.assign(x, x + transpose(g.in({70, 3000}), {1, 0}));
  const Value ids = g.in({500}, kInt64);
  const Values results = {sum(keep_where(x > 0, x), {0}), unary(Op::kTanh, g.in({9000})),
                          g.emit(Op::kGather, {g.in({50, 70}), ids})};
  std::vector<Routine> routines = {softmax(), softmax(30011), product(400), product(1024)};
  for (const Launch& launch : launches_of(g.with_outputs(results))) routines.push_back(launch.routines[0]);
  for (Routine& routine : routines) {
    EXPECT_EQ(fault_in(routine), std::nullopt);
    EXPECT_GE(expect_each_is_needed(routine, routine.body), 16);
  }
}

TEST(AscendChecker, MissesNoDeletedFlagBetweenCores) {
  TestGraph g;
  const Value scores = g.op("MatMul", {g.in({2000, 64}, kFloat16), g.in({64, 300}, kFloat16)})[0];
  const Value attended = g.op("MatMul", {g.op("Softmax", {scores})[0], g.in({300, 64}, kFloat16)})[0];
  const Value dense = sigmoid(g.op("MatMul", {g.in({2000, 64}), g.in({64, 64})})[0]);
  std::vector<Launch> launches = launches_of(g.with_outputs({attended, dense}));
  ASSERT_EQ(launches.size(), 2);
  for (Launch& launch : launches) {
    ASSERT_TRUE(launch.relay);
    EXPECT_EQ(find_fault(launch), std::nullopt);
    for (Roster* roster : {&launch.of_cube, &launch.of_vector}) {
      for (std::vector<Duty>* duties : {&roster->before, &roster->each_turn, &roster->after}) {
        for (size_t i = 0; i < duties->size(); ++i) {
          const std::vector<Duty> whole = *duties;
          duties->erase(duties->begin() + static_cast<ptrdiff_t>(i));
          EXPECT_TRUE(whole[i].kind == Duty::Kind::kRun || find_fault(launch));
          *duties = whole;
        }
      }
    }
    for (Roster* roster : {&launch.of_cube, &launch.of_vector})
      std::erase_if(roster->each_turn,
                    [](const Duty& duty) { return duty.kind != Duty::Kind::kRun && duty.number == 0; });
    EXPECT_THAT(find_fault(launch), Optional(HasSubstr("race")));
  }
}

TEST(AscendChecker, FindsARaceWherePairedFlagsAreMissing) {
  for (const Pipe copies : {Pipe::kMte2, Pipe::kMte3}) {
    Routine routine = softmax();
    remove_flags(routine.body, copies, Pipe::kVector);
    EXPECT_THAT(fault_in(routine), Optional(HasSubstr("races with")));
  }
}

TEST(AscendChecker, NamesEachPlantedFault) {
  const Routine sound = softmax();
  const auto fault = [&](Opcode opcode, const std::function<void(Instruction&, std::vector<Tile>&)>& plant) {
    Routine routine = sound;
    plant(first_of(opcode, routine), routine.nest.tiles);
    return fault_in(routine).value_or("");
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
  EXPECT_THAT(fault(kLoad, [](auto& load, auto& tiles) { tiles[*load.result].dtype = kFloat64; }), HasSubstr("types"));
  EXPECT_THAT(fault(kRowSum, [](auto& sum, auto& tiles) { tiles[*sum.scratch].pitch = 8; }), HasSubstr("scratch"));
  EXPECT_THAT(fault(kLoad, [](auto& load, auto&) { load.global.index.offset = 1; }), HasSubstr("bounds"));
  EXPECT_THAT(fault(kExp, [](auto& exp, auto& tiles) { tiles[*exp.result].role = Role::kProduct; }),
              HasSubstr("no such path"));
}

TEST(AscendChecker, FindsTwoCoresThatWriteTheSameBytes) {
  TestGraph g;
  Routine routine = launches_of(g.with_outputs({-g.in({500000})})).at(0).routines[0];
  auto& loop =
      std::get<Loop>(*std::ranges::find_if(routine.body, [](const Statement& s) { return s.as<Loop>() != nullptr; }));
  std::get<Window>(loop.body[0]).starts[0] = {Formula::Kind::kCounter, 0};
  EXPECT_THAT(fault_in(routine), Optional(HasSubstr("between cores")));
}

TEST(AscendSimulator, ShowsARaceInItsValues) {
  Routine routine = softmax();
  const auto result = [&] {
    const std::array tensors = {tensor(kFloat32, {300, 100}, {1, 2, 3}), Tensor(kFloat32, {300, 100})};
    std::mt19937_64 random(0);
    simulate({{routine}}, {}, kMostGroups, std::array{tensors[0].bytes().data(), tensors[1].bytes().data()}, random);
    return tensors[1];
  };
  const Tensor sound = result();
  remove_flags(routine.body, Pipe::kMte2, Pipe::kVector);
  EXPECT_NE(result(), sound);
}

TEST(AscendSchedule, DecidesTheLoops) {
  Nest nest = softmax().nest;
  const Axis rows = nest.order[0];
  const auto tasks_with = [&](int64_t tile, int64_t cores) {
    nest.tile[rows] = tile;
    EXPECT_TRUE(BufferPlanner(nest).place_tiles(nest));
    const Routine routine = launch_of({{nest}}).routines[0];
    const Loop& loop =
        *std::ranges::find_if(routine.body, [](const Statement& s) { return s.as<Loop>() != nullptr; })->as<Loop>();
    const Sizing sizing(nest, {}, cores);
    const int64_t tasks = loop.count.value({}, sizing);
    return std::pair(tasks, loop.body[0].as<Window>()->counts[rows].value({tasks - 1}, sizing));
  };
  EXPECT_THAT(tasks_with(10, 1), testing::Pair(30, 10));
  EXPECT_THAT(tasks_with(32, 1), testing::Pair(10, 30));
  EXPECT_THAT(tasks_with(32, 40), testing::Pair(38, 4));
  EXPECT_THAT(tasks_with(32, 48), testing::Pair(43, 6));
}

}  // namespace
}  // namespace gkfuse::ascend
