#pragma once

#include <algorithm>
#include <optional>

#include "encoding/io/image.hpp"

namespace encoding::detail {

/// The part of a picture that is encoded for a zoomed view: the smallest that holds the view, of
/// squares whose sides halve from the picture's down to `least_side`. They start at multiples of an
/// eighth of their side, so that nearby views share one.
inline PixelBox region_for_view(Size picture, const PixelBox& view, Index least_side) {
  PixelBox region{.size = picture};
  for (Index side = ceil_div(max_of(picture.height, picture.width), Index{2}); side >= least_side;
       side /= 2) {
    const auto start = [side](Index first, Index count, Index whole) -> std::optional<Index> {
      const Index step = max_of<Index>(side / 8, 1);
      const Index centred = max_of<Index>(first + (count - side + step) / 2, 0) / step * step;
      const Index place = std::clamp<Index>(centred, 0, max_of<Index>(whole - side, 0));
      if (place > first || place + side < first + count) return std::nullopt;
      return place;
    };
    const std::optional<Index> top = start(view.top, view.size.height, picture.height);
    const std::optional<Index> left = start(view.left, view.size.width, picture.width);
    if (!top || !left) break;
    region = {*top, *left, {min_of(side, picture.height), min_of(side, picture.width)}};
  }
  return region;
}

}  // namespace encoding::detail
