#pragma once

// What a predictor asks of a network. It is all in host memory, so that zooming, refining and
// scoring know no back end.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <span>
#include <vector>

#include "encoding/interactive/click.hpp"

namespace encoding {

/// What is optimised after each click, so that the prediction agrees with all clicks.
enum class Refinement : std::uint8_t {
  none,
  fbrs_a,        ///< a scale and a shift for each channel of the backbone's output
  fbrs_b,        ///< likewise, of the decoder's input
  fbrs_c,        ///< likewise, of the decoder's output
  rgb,           ///< an offset for each value of the image
  distance_maps  ///< an offset for each value of the click maps
};

/// The view that a network is to see, with the clicks in its coordinates.
struct ClickInput {
  Size size{};
  std::vector<float> image{};  ///< height x width x 3, normalised
  Clicks clicks{};
  bool flip = false;  ///< whether the mirror image is a second copy
  Refinement refinement = Refinement::none;
};

/// - `prepare(input)` runs the network up to the refinement's variables, and returns their number.
/// - `forward(variables, differentiate)` runs the rest, and gives each copy's logits at the input's
///   size. No variables are as good as zeros.
/// - `backward(d_logits)` gives the variables' gradient, after a `forward` that was to
///   differentiate.
template <class E>
concept ClickEngine = requires(E& engine, const ClickInput& input, std::span<const float> values) {
  { engine.prepare(input) } -> std::same_as<Index>;
  { engine.forward(values, true) } -> std::same_as<std::vector<float>>;
  { engine.backward(values) } -> std::same_as<std::vector<float>>;
};

namespace detail {

/// Whether the variables belong to pixels, and not to channels.
constexpr bool refines_input(Refinement refinement) {
  return refinement == Refinement::rgb || refinement == Refinement::distance_maps;
}

/// The clicks on the mirror image.
inline Clicks mirrored(Clicks clicks, Index width) {
  for (Click& click : clicks) click.x = static_cast<double>(width - 1) - click.x;
  return clicks;
}

/// Calls `visit(i, j)` for each value of an image, and for its place in a mirrored copy behind it.
template <std::invocable<Index, Index> Visit>
void for_mirror_pairs(Size size, Index channels, const Visit& visit) {
  for (Index y = 0; y < size.height; ++y) {
    for (Index x = 0; x < size.width; ++x) {
      const Index own = y * size.width + x;
      const Index other = size.area() + y * size.width + size.width - 1 - x;
      for (Index c = 0; c < channels; ++c) visit(own * channels + c, other * channels + c);
    }
  }
}

/// An image, and behind it its mirror image.
inline std::vector<float> with_mirror_image(std::span<const float> values, Size size) {
  std::vector<float> both(2 * values.size());
  for_mirror_pairs(size, std::ssize(values) / size.area(),
                   [&](Index own, Index other) { both[own] = both[other] = values[own]; });
  return both;
}

/// The first image plus the second, mirrored back.
inline std::vector<float> sum_of_mirror_images(std::span<const float> both, Size size) {
  std::vector<float> sum(both.size() / 2);
  for_mirror_pairs(size, std::ssize(sum) / size.area(),
                   [&](Index own, Index other) { sum[own] = both[own] + both[other]; });
  return sum;
}

}  // namespace detail
}  // namespace encoding
