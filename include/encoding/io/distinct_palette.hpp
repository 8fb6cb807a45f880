#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "encoding/io/palette.hpp"

namespace encoding {

namespace detail {

/// A colour in Ottosson's Oklab space, where distance is close to the difference that people see.
struct Oklab {
  double lightness = 0;
  double green_red = 0;
  double blue_yellow = 0;

  static Oklab of(Color color) {
    const auto linear = [](double value) { return std::pow(value / 255, 2.2); };
    const auto cone = [&](double red, double green, double blue) {
      return std::cbrt(red * linear(color.red) + green * linear(color.green) +
                       blue * linear(color.blue));
    };
    const double l = cone(0.4122, 0.5363, 0.0514);
    const double m = cone(0.2119, 0.6807, 0.1074);
    const double s = cone(0.0883, 0.2817, 0.6300);
    return {0.2105 * l + 0.7936 * m - 0.0041 * s, 1.9780 * l - 2.4286 * m + 0.4506 * s,
            0.0259 * l + 0.7828 * m - 0.8087 * s};
  }
  /// Lightness counts half: in an overlay, the picture's own light and shade blur it.
  [[nodiscard]] double distance_to(const Oklab& other) const {
    return std::hypot((lightness - other.lightness) / 2, green_red - other.green_red,
                      blue_yellow - other.blue_yellow);
  }
};

/// Black, red, and then each time the colour that is farthest from all before it.
inline Palette farthest_colors(Index count) {
  struct Candidate {
    Color color;
    Oklab place;
    double nearest;  // its distance to the chosen colours
  };
  // Channels are multiples of 17. PASCAL VOC's are of 32, so no colour has another index there, and
  // masks with either palette can stand in one data set.
  std::vector<Candidate> candidates;
  for (int digits = 0; digits < 0x1000; ++digits) {
    const Color color =
        Color::from_hex(Index{17} * (digits >> 8 << 16 | (digits >> 4 & 15) << 8 | (digits & 15)));
    const Oklab place = Oklab::of(color);
    const bool shows_as_a_tint =
        place.lightness > 0.4 && std::hypot(place.green_red, place.blue_yellow) > 0.07;
    if (shows_as_a_tint) candidates.push_back({color, place, place.distance_to({})});
  }
  Palette palette{Color{}, Color{255, 0, 0}};
  while (std::ssize(palette) < count) {
    const Oklab last = Oklab::of(palette.back());
    for (Candidate& one : candidates)
      one.nearest = min_of(one.nearest, one.place.distance_to(last));
    palette.push_back(std::ranges::max_element(candidates, {}, &Candidate::nearest)->color);
  }
  return palette;
}

}  // namespace detail

/// Colours that the eye tells apart, whichever classes meet in a picture: each is as far as can be
/// from all before it. Id 0 is black. Past 256 ids, the colours repeat.
inline Palette distinct_palette(Index count = 256) {
  static const Palette colors = detail::farthest_colors(256);
  Palette palette(count);
  for (Index id = 1; id < count; ++id) palette[id] = colors[(id - 1) % 255 + 1];
  return palette;
}

}  // namespace encoding
