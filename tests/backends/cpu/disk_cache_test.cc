#include "backends/cpu/disk_cache.h"

#include <thread>

#include "formats/files.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMegabyte = 1 << 20;

std::vector<fs::path> files_in(const TemporaryFolder& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder.path())) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

TEST(DiskCache, TakesADamagedEntryForAMissingOne) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), kMegabyte);
  cache.write("key", "an object");
  EXPECT_EQ(cache.read("key"), "an object");
  EXPECT_EQ(cache.read("other"), std::nullopt);
  const fs::path entry = files_in(folder).at(0);
  const std::string whole = read_file(entry);
  for (const std::string& damaged :
       {std::string(), whole.substr(0, 9), whole.substr(0, whole.size() - 1), whole + "!"}) {
    write_file(entry, damaged);
    EXPECT_EQ(cache.read("key"), std::nullopt);
  }
}

TEST(DiskCache, ReadsNothingThatOthersCanWriteTo) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), kMegabyte);
  cache.write("key", "an object");
  const fs::path entry = files_in(folder).at(0);
  for (const fs::path& path : {entry, entry.parent_path(), folder.path()}) {
    for (const fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(path, others, fs::perm_options::add);
      EXPECT_EQ(cache.read("key"), std::nullopt) << path;
      fs::permissions(path, others, fs::perm_options::remove);
      EXPECT_EQ(cache.read("key"), "an object") << path;
    }
  }
}

TEST(DiskCache, ReplacesAnEntryThatOthersCanWriteTo) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), kMegabyte);
  cache.write("key", "an object");
  fs::permissions(files_in(folder).at(0), fs::perms::all);
  cache.write("key", "another");
  EXPECT_EQ(cache.read("key"), "another");
}

TEST(DiskCache, StaysWithinItsSizeAndKeepsWhatIsInUse) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), kMegabyte);
  cache.write("favourite", "object");
  for (int i = 0; i < 1000; ++i) {
    cache.write(std::to_string(i), std::string(4000, 'x'));
    ASSERT_TRUE(cache.read("favourite"));
  }
  uintmax_t bytes = 0;
  for (const fs::path& file : files_in(folder)) bytes += fs::file_size(file);
  EXPECT_THAT(bytes, testing::AllOf(testing::Le(kMegabyte), testing::Gt(kMegabyte / 2)));
}

TEST(DiskCache, ShowsAReaderNothingButWholeEntries) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), 64 * kMegabyte);
  const std::string object(100000, 'x');
  cache.write("key", object);
  const auto work = [&] {
    for (int i = 0; i < 100; ++i) {
      cache.write("key", object);
      EXPECT_TRUE(cache.read("key") == object);
    }
  };
  const std::jthread other(work);
  work();
}

TEST(DiskCache, DoesWithoutAFolderThatCannotBeMade) {
  const DiskCache cache("/dev/null/cache", kMegabyte);
  cache.write("key", "object");
  EXPECT_EQ(cache.read("key"), std::nullopt);
}

TEST(KernelCache, KeepsAnEntryForEachThingThatShapesTheCode) {
  const TemporaryFolder folder;
  const auto entries_after = [&](double factor, int64_t size, const Machine& machine) {
    TestGraph g;
    KernelCache(machine, {folder.path(), 64 * kMegabyte}).get(g.with_outputs({g.in({size}) * factor}))->entries();
    return files_in(folder).size();
  };
  EXPECT_EQ(entries_after(0.0, 5, {}), 1);
  EXPECT_EQ(entries_after(0.0, 5, {}), 1);
  EXPECT_EQ(entries_after(-0.0, 5, {}), 2);
  EXPECT_EQ(entries_after(0.0, 6, {}), 3);
  EXPECT_EQ(entries_after(0.0, 5, {.favours_non_temporal = true}), 4);
}

TEST(KernelCache, KernelsThatAreLoadedTogetherShareAModuleAndOutliveItsLoss) {
  const TemporaryFolder folder;
  const auto load = [&](int64_t kernels) {
    KernelCache cache({}, {folder.path(), 64 * kMegabyte});
    std::vector<const CpuKernel*> all;
    for (int64_t size = 1; size <= kernels; ++size) {
      TestGraph g;
      all.push_back(cache.get(g.with_outputs({-g.in({size})})).get());
    }
    CpuKernel::load_together(all, /*threads=*/1);
    float x = 2;
    float y = 0;
    all[0]->entries()[0](std::array<void*, 2>{&x, &y}.data(), nullptr, nullptr, 0, 1);
    return y;
  };
  EXPECT_EQ(load(3), -2);
  const auto files = files_in(folder);
  ASSERT_EQ(files.size(), 4);
  EXPECT_EQ(load(1), -2);
  EXPECT_EQ(files_in(folder).size(), 4);
  std::filesystem::remove(*std::ranges::max_element(files, {}, [](const auto& file) { return file_size(file); }));
  EXPECT_EQ(load(1), -2);
}

}  // namespace
}  // namespace gkfuse
