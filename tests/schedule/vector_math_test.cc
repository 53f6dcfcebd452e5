#include <bit>
#include <cstdlib>

#include "tests/support/testing.h"

namespace gkfuse {
namespace {

struct Function {
  Op op;
  double (*exact)(double);
};

const std::vector<Function> kFunctions = {
    {Op::kExp, std::exp},     {Op::kLog, std::log},
    {Op::kLog1p, std::log1p}, {Op::kTanh, std::tanh},
    {Op::kErf, std::erf},     {Op::kSin, std::sin},
    {Op::kCos, std::cos},     {Op::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
};

/// Special values must be exact, signs of zero included.
double ulps_off(double found, double exact) {
  const double rounded = static_cast<float>(exact);
  if (std::isnan(exact) || std::isnan(found)) return std::isnan(exact) && std::isnan(found) ? 0 : kInf;
  if (std::signbit(found) != std::signbit(exact)) return kInf;
  if (std::isinf(rounded) || exact == 0) return found == rounded ? 0 : kInf;
  return std::abs(found - exact) / std::ldexp(1, std::max(std::ilogb(exact), -126) - 23);
}

/// Every `step`th float32 from `first` on, at most `limit` of them, and then the special values.
Tensor float_sample(int64_t step, int64_t first = 0, int64_t limit = INT64_MAX) {
  const Numbers specials = {0.0,      -0.0,         1,       -1,      kInf,    -kInf, kNaN, 0x1p-149,
                            0x1p-126, 3.4028234e38, 88.7228, 88.7229, -103.97, -87.4};
  const int64_t count = std::min(limit, (UINT32_MAX - first) / step + 1);
  Tensor sample(kFloat32, {count + std::ssize(specials)});
  auto* bits = reinterpret_cast<uint32_t*>(sample.bytes().data());
  for (int64_t i = 0; i < count; ++i) bits[i] = first + i * step;
  for (int64_t i = 0; i < std::ssize(specials); ++i) sample.set(count + i, Scalar::of(kFloat32, specials[i]));
  return sample;
}

const float* floats_of(const Tensor& tensor) { return reinterpret_cast<const float*>(tensor.bytes().data()); }

class VectorMath : public testing::TestWithParam<Function> {};

TEST_P(VectorMath, IsWithinFourUlp) {
  constexpr int64_t kBatch = 1 << 26;
  const char* setting = std::getenv("GKFUSE_TEST_FLOAT_STEP");
  const int64_t step = setting != nullptr ? std::stoi(setting) : 4099;
  std::pair<double, double> worst;
  for (int64_t first = 0; first <= UINT32_MAX; first += kBatch * step) {
    const Tensor sample = float_sample(step, first, kBatch);
    TestGraph g;
    const Graph graph = g.with_outputs({unary(GetParam().op, g.in({sample.size()}))});
    const Tensor result = run_fused(graph, {{"x0", sample}}).at("y0");
    for (int64_t i = 0; i < sample.size(); ++i) {
      const float x = floats_of(sample)[i];
      const float found = floats_of(result)[i];
      const double exact = GetParam().exact(x);
      if (std::bit_cast<uint32_t>(found) == std::bit_cast<uint32_t>(static_cast<float>(exact))) continue;
      if (const double error = ulps_off(found, exact); error > worst.first) worst = {error, x};
    }
  }
  fmt::print("{}: {:.2f} ULP at {}\n", definition(GetParam().op).name, worst.first, worst.second);
  EXPECT_LE(worst.first, 4);
}

INSTANTIATE_TEST_SUITE_P(Of, VectorMath, testing::ValuesIn(kFunctions),
                         [](const auto& test) { return definition(test.param.op).name; });

TEST(Pow, IsWithinFourUlp) {
  const Tensor bases = float_sample(400009);
  const Numbers exponents = {0.0, -0.0,   0.5, -0.5,    1,        -1,    2,    3,     -3,
                             2.5, 0.001F, 31,  -100.25, 16777215, 1e10F, kInf, -kInf, kNaN};
  TestGraph g;
  const Numbers found = g.run({binary(Op::kPow, g.given(bases), g.given({std::ssize(exponents), 1}, exponents))})[0];
  for (int64_t i = 0; i < std::ssize(found); ++i) {
    const auto x = static_cast<double>(bases.at(i % bases.size()).real());
    const double y = exponents[i / bases.size()];
    ASSERT_LE(ulps_off(found[i], std::pow(x, y)), 4) << x << " to the " << y << " gave " << found[i];
  }
}

}  // namespace
}  // namespace gkfuse
