#include "encoding/inference/tiles.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "encoding/core/random.hpp"

namespace encoding::testing {
namespace {

/// Two classes, the second with the logit `lead(y, x)` at each pixel of the image.
template <class Lead>
Prediction two_classes(const PixelBox& tile, const Lead& lead) {
  Prediction part{{1, tile.size.height, tile.size.width, 2}};
  for (Index i = 0; i < tile.size.area(); ++i) {
    const float logit = lead(tile.top + i / tile.size.width, tile.left + i % tile.size.width);
    part.logits.insert(part.logits.end(), {1, 1 + logit});
    part.classes.push_back(logit > 0 ? 1 : 0);
    part.confidence.push_back(1 / (1 + std::exp(-std::abs(logit))));
  }
  return part;
}

}  // namespace

TEST_CASE("tiles: where they agree, blending changes nothing, whatever the sizes") {
  Random random(RandomKey(8));
  const auto lead = [](Index y, Index x) {
    return static_cast<float>((y * 7 + x * 3) % 10) - 4.5F;
  };
  for (int trial = 0; trial < 200; ++trial) {
    const Size size{random.integer(1, 70), random.integer(1, 70)};
    const Index side = random.integer(4, 40);
    const Prediction wanted = two_classes({.size = size}, lead);
    const Prediction got =
        predict_in_tiles(size, {side, random.integer(0, side - 1)},
                         [&](const PixelBox& tile) { return two_classes(tile, lead); });
    const auto is_near = [](float a, float b) { return std::abs(a - b) < 1e-5F; };
    REQUIRE(got.classes == wanted.classes);
    REQUIRE(std::ranges::equal(got.logits, wanted.logits, is_near));
    REQUIRE(std::ranges::equal(got.confidence, wanted.confidence, is_near));
  }
}

TEST_CASE("tiles: where they differ, the logits fade from one to the next with no step") {
  // Four tiles of 64 share 32 pixels, and so fade over 16. Their logits are 8 apart, or equal.
  const Prediction whole = predict_in_tiles({96, 96}, {64, 32}, [](const PixelBox& tile) {
    return two_classes(tile, [&](Index, Index) { return tile.top == tile.left ? -4.F : 4.F; });
  });
  const auto lead = [&](Index y, Index x) { return whole.logits[2 * (y * 96 + x) + 1] - 1; };
  float steepest = 0;
  for (Index y = 1; y < 96; ++y) {
    for (Index x = 1; x < 96; ++x) {
      steepest = std::max(
          {steepest, std::abs(lead(y, x) - lead(y, x - 1)), std::abs(lead(y, x) - lead(y - 1, x))});
      REQUIRE(whole.classes[y * 96 + x] == ((y < 48) == (x < 48) ? 0 : 1));
    }
  }
  CHECK(steepest == doctest::Approx(0.5));
  CHECK(lead(0, 39) == -4);
  CHECK(lead(0, 56) == 4);
}

}  // namespace encoding::testing
