#include "ir/spelling.h"

#include <gtest/gtest.h>

#include <vector>

namespace gkfuse {
namespace {

std::string nearest(std::string_view name) {
  const std::vector<std::string> known = {"N", "axis", "keep_dims", "transpose_a", "transpose_b"};
  return nearest_spelling(name, known).value_or("");
}

TEST(Spelling, FindsTheNameBehindASlip) {
  for (const char* slip : {"Axis", "axes", "axs", "aixs", "_axis_"}) EXPECT_EQ(nearest(slip), "axis") << slip;
  EXPECT_EQ(nearest("KeepDim"), "keep_dims");
  EXPECT_EQ(nearest("transpos_b"), "transpose_b");
  EXPECT_EQ(nearest("n"), "N");
}

TEST(Spelling, AllowsFewerEditsInShorterNames) {
  EXPECT_EQ(nearest("trnspos_b"), "transpose_b");
  for (const char* other : {"T", "ax", "axle", "", "transpose_a"}) EXPECT_EQ(nearest(other), "") << other;
}

}  // namespace
}  // namespace gkfuse
