#include "encoding/io/distinct_palette.hpp"

#include <doctest/doctest.h>

#include <set>

namespace encoding::testing {

TEST_CASE("a data set's colours are far apart, and none is one of PASCAL VOC's") {
  const auto nearest_pair = [](const Palette& colors) {
    double nearest = 1;
    for (std::size_t i = 0; i < colors.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        nearest = std::min(nearest,
                           detail::Oklab::of(colors[i]).distance_to(detail::Oklab::of(colors[j])));
      }
    }
    return nearest;
  };
  CHECK(detail::Oklab::of({255, 0, 0}).green_red == doctest::Approx(0.2249).epsilon(0.001));
  for (const Index classes : {6, 12, 21})
    CHECK(nearest_pair(distinct_palette(classes)) > 2 * nearest_pair(voc_palette(classes)));

  std::set<int> colors;
  for (const Color color : distinct_palette()) colors.insert(color.hex());
  CHECK(colors.size() == 256);
  for (const Color color : voc_palette()) CHECK(colors.contains(color.hex()) == (color == Color{}));
  CHECK(distinct_palette(300)[256] == distinct_palette()[1]);
}

}  // namespace encoding::testing
