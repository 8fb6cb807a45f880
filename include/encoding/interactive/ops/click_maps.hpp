#pragma once

#include "encoding/autograd/context.hpp"
#include "encoding/interactive/kernels/click_maps.hpp"

namespace encoding {

/// How a network sees clicks: {N, H, W, 2}, with tanh(2 d / radius) for the distance d to the
/// nearest positive click and to the nearest negative one; 1 where there is none.
///
/// `clicks` is {N, 2, slots, 2}: for each image and sign, (row, column) pairs, which may be
/// fractional or off the image. A pair of two negative numbers is an empty slot.
template <Backend B>
Tensor click_maps(Context<B>& context, const Tensor& clicks, Size size, float radius = 260) {
  const Shape given = clicks.shape();
  detail::require(given.height == 2 && given.channels == 2 && clicks.is_dense() &&
                      clicks.type() == ElementType::float32,
                  "click_maps: the clicks ", given, " must be dense fp32, as {N, 2, slots, 2}");
  detail::require(radius > 0, "click_maps: the radius is ", radius, ", and must be positive");
  Tensor maps = context.empty({given.batch, size.height, size.width, 2}, context.activation_type());
  context.backend().map(
      maps.shape(), detail::ClickDistances{clicks.data(), given.width, 2 / radius, maps.sink()});
  return maps;
}

}  // namespace encoding
