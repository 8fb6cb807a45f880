#include <doctest/doctest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>

#include "encoding/core/pack.hpp"

namespace encoding::testing {
namespace {

// One lane is plain scalar code; four are a SIMD register.
using PackWidths = std::tuple<std::integral_constant<int, 1>, std::integral_constant<int, 4>>;

TEST_CASE_TEMPLATE_DEFINE("a pack's exp is within 2 ulp, and saturates", Width, pack_exp) {
  using Floats = Pack<Width::value>;
  double worst = 0;
  for (int i = -8600; i <= 8700; ++i) {
    const float x = static_cast<float>(i) * 0.01003F;
    worst = std::fmax(worst, std::abs(exp(Floats(x))[0] / std::exp(static_cast<double>(x)) - 1));
  }
  CHECK(worst <= 2 * std::numeric_limits<float>::epsilon());
  CHECK(exp(Floats(0))[0] == 1);
  CHECK(exp(Floats(-1e30F))[0] == 0);
  CHECK(exp(Floats(-HUGE_VALF))[0] == 0);
  CHECK(exp(Floats(100))[0] == HUGE_VALF);
  CHECK(std::isnan(exp(Floats(std::nanf("")))[0]));
}
TEST_CASE_TEMPLATE_APPLY(pack_exp, PackWidths);

TEST_CASE_TEMPLATE_DEFINE("bf16 rounds to nearest even, and keeps NaN", Width, pack_bfloat16) {
  using Floats = Pack<Width::value>;
  const auto rounded = [](std::uint32_t bits) {
    std::array<std::uint16_t, Width::value> halves{};
    Floats::generate([&](int) { return std::bit_cast<float>(bits); }).store_bfloat16(halves.data());
    return std::bit_cast<std::uint32_t>(Floats::load_bfloat16(halves.data())[Width::value - 1]);
  };
  CHECK(rounded(0x3F807FFF) == 0x3F800000);
  CHECK(rounded(0x3F808000) == 0x3F800000);
  CHECK(rounded(0x3F808001) == 0x3F810000);
  CHECK(rounded(0xBF818000) == 0xBF820000);
  CHECK(rounded(0x80000000) == 0x80000000);
  CHECK(rounded(0x7F7FFFFF) == 0x7F800000);
  CHECK(rounded(0xFF800000) == 0xFF800000);
  CHECK(std::isnan(std::bit_cast<float>(rounded(0x7F800001))));
  CHECK(std::isnan(std::bit_cast<float>(rounded(0xFFFFFFFF))));
}
TEST_CASE_TEMPLATE_APPLY(pack_bfloat16, PackWidths);

TEST_CASE("a pack's sum and largest value take in every lane") {
  constexpr int width = detail::simd_width;
  for (int peak = 0; peak < width; ++peak) {
    const auto pack = Pack<width>::generate([&](int lane) { return lane == peak ? -1.0F : -3.0F; });
    CHECK(pack.sum() == 2 - 3 * width);
    CHECK(pack.largest() == -1);
  }
}

TEST_CASE("a pack's lanes keep their order through memory and arithmetic") {
  std::array<float, 6> memory{9, 1, -2, 4, 3, 9};
  const auto pack = Pack<4>::load(&memory[1]);
  CHECK(pack.sum() == 6);
  CHECK(pack.largest() == 4);
  where_greater(pack, 2, pack * 2, -pack / 2).store(&memory[1]);
  CHECK(memory == std::array<float, 6>{9, -0.5F, 1, 8, 6, 9});
}

}  // namespace
}  // namespace encoding::testing
