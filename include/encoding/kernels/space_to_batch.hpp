#pragma once

// A map as `block` x `block` interleaved grids, each an image of its own. Pixel (y, x) of an image
// lies at (y / block, x / block) in its grid (y % block, x % block). Zeros fill up short grids.

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

inline Shape shape_of_grids(const Shape& map, Index block) {
  return {map.batch * block * block, ceil_div(map.height, block), ceil_div(map.width, block),
          map.channels};
}

/// Launched over the grids.
struct SpaceToBatch {
  Source map;
  Sink grids;
  Shape shape;  // of the map
  int block;

  [[nodiscard]] int streams() const { return grids.accumulate ? 3 : 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const int grid = static_cast<int>(at.image);
    const Index y = at.y * block + grid / block % block;
    const Index x = at.x * block + grid % block;
    const bool inside = y < shape.height && x < shape.width;
    grids.store(at, inside ? map.load(at, shape.row(grid / block / block, y, x)) : 0);
  }
};

/// Launched over the map.
struct BatchToSpace {
  Source grids;
  Sink map;
  Shape shape;  // of the grids
  int block;

  [[nodiscard]] int streams() const { return map.accumulate ? 3 : 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const int y = static_cast<int>(at.y);
    const int x = static_cast<int>(at.x);
    const Index grid = (at.image * block + y % block) * block + x % block;
    map.store(at, grids.load(at, shape.row(grid, y / block, x / block)));
  }
};

}  // namespace encoding::detail
