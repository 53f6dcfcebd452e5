#include "formats/saved/saved_graph.h"

#include "expanders/operators.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

class SavedGraph : public testing::Test {
 protected:
  void save(const std::string& name, const Case& saved, int64_t inline_bytes = kInlineDataBytes) {
    FileBatch files;
    add_case(files, folder / name, saved, inline_bytes);
    files.commit();
  }

  Case load(const std::string& name) { return load_case(folder / name, builtin_operators()); }

  auto loading(const std::string& content) {
    write_file(folder / "file", content);
    return [this] { load("file"); };
  }

  /// Composites, symbols, a layout, an update, awkward names and recorded data.
  static Case sample() {
    TestGraph g;
    const Value x = g.input("权重 \"a/b\"\n", {kFloat16, {Extent::symbol("n") * 16, 32}, Layout::kFractalNZ});
    const Value count = g.in({2}, kUInt64);
    const Values normal = g.op("LayerNorm", {x, g.in({32}, kFloat16), g.constant(tensor(kFloat16, {32}, {kNaN, -0.0}))},
                               {{"epsilon", 0.1}});
    g.op("AssignAdd", {count, count});
    return {
        g.with_outputs(normal), {{"x1", tensor(kUInt64, {2}, {1, 1e19})}}, {{"y1", tensor(kFloat16, {16, 1}, {0.5})}}};
  }

  TemporaryFolder folder;
};

TEST_F(SavedGraph, ReloadsTheSameInBinaryAndInText) {
  Case saved = sample();
  for (const bool fuses : {false, true}) {
    if (fuses) saved.graph = fused(saved.graph);
    for (const char* name : {"a.gkf", "a.txtpb"}) {
      save(name, saved);
      const Case loaded = load(name);
      EXPECT_TRUE(loaded.inputs == saved.inputs && loaded.expected == saved.expected);
      save(std::string("again-") + name, loaded);
      EXPECT_EQ(read_file(folder / name), read_file(folder / (std::string("again-") + name)));
      EXPECT_TRUE(loaded == saved);
    }
  }
}

TEST_F(SavedGraph, KeepsLargeDataBesideTheMessageAndChecksIt) {
  save("a.gkf", sample(), /*inline_bytes=*/20);
  EXPECT_TRUE(load("a.gkf") == sample());
  write_file(folder / "a.gkf.data", std::string(read_file(folder / "a.gkf.data").size(), 'x'));
  EXPECT_THAT([&] { load("a.gkf"); }, throws<BadInput>("a.gkf.data is damaged"));
}

TEST_F(SavedGraph, ReadsVersionOneAsAPersonWouldTypeIt) {
  const std::string type = R"({ dtype: "float32" shape { extents { number: 2 } } })";
  write_file(folder / "typed", "\xEF\xBB\xBF# A comment.\r\nversion: 1\r\ngraph { inputs { name: 'x0' type " + type +
                                   " }\r\n nodes { op: 'ReLU' operands: 0 results " + type +
                                   " } outputs { name: 'y' value: 1 } }");
  EXPECT_THAT(numbers_of(run_fused(load("typed").graph, {{"x0", tensor(kFloat32, {2}, {-1, 3})}}).at("y")),
              ElementsAre(0, 3));
}

TEST_F(SavedGraph, RefusesANewerVersion) {
  EXPECT_THAT(loading("version: 3\nnovelty: 1"), throws<Unsupported>("format version 3"));
}

TEST_F(SavedGraph, RejectsWhatIsNoGraph) {
  EXPECT_THAT(loading(""), throws<BadInput>("lacks a version"));
  EXPECT_THAT(loading("hello"), throws<BadInput>("not a saved graph, kernel JSON or MindIR: line 1"));
  EXPECT_THAT(loading("version: 1 graph { nodes { op: 'Neg' operands: 0 } }"),
              throws<BadInput>("node 0 (Neg): it uses value 0"));
  save("a.gkf", sample());
  EXPECT_THAT(loading(read_file(folder / "a.gkf").substr(0, 100)), throws<BadInput>("cut short"));
}

TEST(FileBatch, WritesNothingUnlessItCommits) {
  const TemporaryFolder folder;
  write_file(folder / "file", "old");
  {
    FileBatch files;
    files.add(folder / "file", {"new"});
    EXPECT_THAT([&] { files.add(folder / "file" / "below", {"x"}); }, throws<BadInput>("cannot write"));
  }
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace gkfuse
