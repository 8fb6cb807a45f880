#include "encoding/interactive/sam/region.hpp"

#include <doctest/doctest.h>

#include "encoding/core/random.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("SAM's region: a small picture or a wide view is encoded whole") {
  CHECK(detail::region_for_view({720, 960}, {100, 100, {20, 30}}, 512) ==
        PixelBox{0, 0, {720, 960}});
  CHECK(detail::region_for_view({3000, 4000}, {0, 0, {1500, 2001}}, 512) ==
        PixelBox{0, 0, {3000, 4000}});
}

TEST_CASE("SAM's region: nearby views share one") {
  const PixelBox wanted{875, 1750, {1000, 1000}};
  CHECK(detail::region_for_view({3000, 4000}, {1200, 2000, {400, 500}}, 512) == wanted);
  CHECK(detail::region_for_view({3000, 4000}, {1190, 2030, {380, 470}}, 512) == wanted);
}

TEST_CASE("SAM's region: it holds the view, lies in the picture, and is not much too large") {
  Random random{RandomKey()};
  for (int round = 0; round < 2000; ++round) {
    const Size picture{random.integer(1, 900), random.integer(1, 900)};
    const Size size{random.integer(1, ceil_div(picture.height, random.integer(1, 20))),
                    random.integer(1, ceil_div(picture.width, random.integer(1, 20)))};
    const PixelBox view{random.integer(0, picture.height - size.height),
                        random.integer(0, picture.width - size.width), size};
    const PixelBox region = detail::region_for_view(picture, view, 32);
    REQUIRE(region.lies_in(picture));
    REQUIRE(PixelBox{view.top - region.top, view.left - region.left, size}.lies_in(region.size));
    REQUIRE(max_of(region.size.height, region.size.width) <=
            max_of<Index>(64, 5 * max_of(size.height, size.width) / 2));
  }
}

}  // namespace
}  // namespace encoding::testing
