#pragma once

// Kernels that move elements along the axes of a tensor.

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// A place in a tensor, or outside it.
struct Position {
  Index image = 0;
  Index y = 0;
  Index x = 0;
  Index channel = 0;

  [[nodiscard]] Position operator-() const { return {-image, -y, -x, -channel}; }
};

/// Copies the box that starts at `corner` of the input, with `fill` where it lies outside. The
/// launch covers the box.
struct ReadBox {
  Source from;
  Sink to;
  Shape input;
  Position corner;
  float fill = 0;

  [[nodiscard]] int streams() const { return to.accumulate ? 3 : 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index image = at.image + corner.image;
    const Index y = at.y + corner.y;
    const Index x = at.x + corner.x;
    const Index first = at.channel + corner.channel;
    const Index row = input.row(image, y, x);
    Pack<W> values = fill;
    if (is_within(image, input.batch) && is_within(y, input.height) && is_within(x, input.width)) {
      if (first >= 0 && first + W <= input.channels) {
        values = from.load<W>(row, first);
      } else if (first + W > 0 && first < input.channels) {
        values = Pack<W>::generate([&](int lane) {
          return is_within(first + lane, input.channels) ? from.load<1>(row, first + lane)[0]
                                                         : fill;
        });
      }
    }
    to.store(at, values);
  }

 private:
  ENCODING_KERNEL static bool is_within(Index place, Index side) {
    return place >= 0 && place < side;
  }
};

/// Copies a tensor into the box that starts at `corner` of the output. The launch covers the box.
struct WriteBox {
  Source from;
  Sink to;
  Shape output;
  Position corner;

  [[nodiscard]] int streams() const { return to.accumulate ? 3 : 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    to.store(output.row(at.image + corner.image, at.y + corner.y, at.x + corner.x),
             at.channel + corner.channel, from.load(at));
  }
};

/// Reorders the axes. The launch covers the output.
struct Permute {
  Source from;
  Sink to;
  Position steps;  // in elements of the input, for one step along each axis of the output

  [[nodiscard]] int streams() const { return to.accumulate ? 3 : 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index first =
        at.image * steps.image + at.y * steps.y + at.x * steps.x + at.channel * steps.channel;
    if (steps.channel == 1) return to.store(at, from.load<W>(0, first));
    to.store(at, Pack<W>::generate(
                     [&](int lane) { return from.load<1>(0, first + lane * steps.channel)[0]; }));
  }
};

}  // namespace encoding::detail
