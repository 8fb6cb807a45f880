#pragma once

// The InputErrors that the predictors share.

#include "encoding/interactive/click.hpp"
#include "encoding/io/image.hpp"

namespace encoding::detail {

inline void require_click_inside(const Click& click, Size size) {
  const auto on = [](double position, Index side) {
    return position >= 0 && position < static_cast<double>(side);
  };
  require(on(click.x, size.width) && on(click.y, size.height), "the click ", click.x, ',', click.y,
          " is outside the image of ", size, "; x runs from 0 to ", size.width - 1,
          " and y from 0 to ", size.height - 1);
}

inline void require_box_inside(const PixelBox& box, Size size) {
  require(box.lies_in(size), "the box ", box.left, ',', box.top, ',', box.right() - 1, ',',
          box.bottom() - 1, " is not within the image of ", size,
          "; give its left, top, right and bottom pixels, with x from 0 to ", size.width - 1,
          " and y from 0 to ", size.height - 1);
}

inline void require_threshold(double threshold) {
  require(threshold > 0 && threshold < 1, "`threshold` is ", threshold,
          ", but must be between 0 and 1");
}

}  // namespace encoding::detail
