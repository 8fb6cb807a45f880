#pragma once

// A convolution whose dilation is a multiple of `block` mixes only the pixels of one of a map's
// interleaved grids. On the grids, its dilation is that many times less.

#include <algorithm>
#include <numeric>
#include <span>

#include "encoding/kernels/space_to_batch.hpp"
#include "encoding/ops/convolution.hpp"

namespace encoding::detail {

/// cuDNN has its fastest engines only for lesser dilations.
inline constexpr Index least_wide_dilation = 10;

/// The block that brings all the dilations within reach of cuDNN's fastest engines, with the least
/// padding. It is 1 if there is no need, or if the padding would cost too much.
inline Index block_for_dilations(Size map, std::span<const Index> dilations) {
  constexpr double most_padding = 1.3;  // as a factor on the area
  const Index widest = dilations.empty() ? 1 : std::ranges::max(dilations);
  const Index common = std::accumulate(dilations.begin(), dilations.end(), Index{0},
                                       [](Index a, Index b) { return std::gcd(a, b); });
  Index best = 1;
  auto least_area = static_cast<Index>(most_padding * static_cast<double>(map.area()));
  for (Index block = 2; widest >= least_wide_dilation && block <= common; ++block) {
    const Index area = round_up(map.height, block) * round_up(map.width, block);
    if (common % block != 0 || widest / block >= least_wide_dilation || area > least_area) continue;
    best = block;
    least_area = area;
  }
  return best;
}

/// The grids of a map. They are made again for the backward pass, not kept.
template <Backend B>
Variable space_to_batch(Tape<B>& tape, const Variable& x, Index block) {
  const auto side = static_cast<int>(block);
  const auto cut = [&context = tape.context(), side](const Tensor& map) {
    Tensor grids = context.empty(shape_of_grids(map.shape(), side), map.type());
    context.backend().map(grids.shape(),
                          SpaceToBatch{map.source(), grids.sink(), map.shape(), side});
    return grids;
  };
  const Tensor y = cut(x.value());
  const Saved again([cut, input = x.save()] { return cut(input.get()); });
  if (!tape.tracks(x)) return {y, {}, again};
  return tape.record(
      y,
      [side, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
        pass.backend().map(input->shape,
                           BatchToSpace{dy.source(), pass.gradient(input), dy.shape(), side});
      },
      again);
}

/// The result, as a map of `size`, of a convolution that keeps the size and whose dilation is a
/// multiple of `block`, from the grids of its input.
template <Backend B>
Variable conv2d_of_grids(Tape<B>& tape, const Variable& grids, PlainConvolution layer, Index block,
                         Size size) {
  layer.options.dilation /= block;
  layer.options.padding /= block;
  const Variable convolved = conv2d(tape, grids, layer.weight, layer.bias, layer.options);
  const Shape cut = convolved.shape();
  const Shape shape{cut.batch / block / block, size.height, size.width, cut.channels};
  const auto side = static_cast<int>(block);
  const Tensor y = tape.context().empty(shape, convolved.type());
  tape.backend().map(shape, BatchToSpace{convolved.source(), y.sink(), cut, side});
  if (!tape.tracks(convolved)) return y;
  return tape.record(y, [=, input = tape.slot(convolved)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(cut, SpaceToBatch{dy.source(), pass.gradient(input), shape, side});
  });
}

}  // namespace encoding::detail
