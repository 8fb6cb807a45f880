#pragma once

// Gives cuDNN another convolution where that has the same result sooner, and moves the weights
// between the two.

#include <algorithm>

#include "encoding/backend/cuda/cudnn/graph.hpp"
#include "encoding/core/convolution.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail::gpu {

/// Where the recast weights lie among the given ones. An image of either is an output channel.
struct WeightPlaces {
  Index kernel;
  Size dropped;   // taps, at either end
  Index inputs;   // of a given group
  Index outputs;  // of a given group if the groups are joined, else all

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Index given_row(Site<W> at) const {
    return (at.image * kernel + at.y + dropped.height) * kernel + at.x + dropped.width;
  }
  /// Where an output's own inputs start among the recast weights.
  [[nodiscard]] ENCODING_KERNEL Index first_input(Index output) const {
    return output / outputs * inputs;
  }
};

/// cuDNN copies each group's channels out and back. For two narrow groups, as in ResNeSt, tensor
/// cores are done sooner with one dense convolution whose weights are half zeros.
inline bool joins_groups(const Convolution& given, Precision precision) {
  constexpr Index most_channels = 256;
  const Index channels = given.input.channels;
  // No pack of channels may straddle the groups.
  return precision != Precision::fp32 && given.groups == 2 && channels % 16 == 0 &&
         channels <= most_channels;
}

/// The taps at either end of a centred filter that meet only padding, along a side of the map.
inline Index idle_taps(const Convolution& given, Index side) {
  const Index reach = given.kernel / 2;
  if (given.kernel % 2 == 0 || given.padding != reach * given.dilation) return 0;
  return std::max<Index>(0, reach - (side - 1) / given.dilation);
}

/// The convolution that cuDNN is given, with groups joined and idle taps dropped.
struct Recast {
  cudnn::Geometry geometry;
  WeightPlaces places;

  Recast(const Convolution& given, Precision precision) {
    // cuDNN infers the groups from the channels, so it would take this for another convolution.
    require(given.input.channels % given.groups == 0, "the channels of ", given.input,
            " do not divide into ", given.groups, " groups");
    const Index groups = joins_groups(given, precision) ? 1 : given.groups;
    // Grouped convolutions stay whole: cuDNN may have its fast kernels only for the usual filters.
    const Index rows = groups == 1 ? idle_taps(given, given.input.height) : 0;
    const Index columns = groups == 1 ? idle_taps(given, given.input.width) : 0;
    const auto taps = [&](Index idle) { return given.kernel - 2 * idle; };
    const auto padding = [&](Index idle) { return given.padding - idle * given.dilation; };
    const auto dilation = [&](Index idle) { return taps(idle) == 1 ? 1 : given.dilation; };
    geometry = {given.input,
                {given.out_channels, taps(rows), taps(columns), given.input.channels / groups},
                given.output(),
                given.stride,
                {padding(rows), padding(columns)},
                {dilation(rows), dilation(columns)}};
    places = {given.kernel,
              {rows, columns},
              given.weights().channels,
              given.out_channels * groups / given.groups};
  }

  [[nodiscard]] bool moves_weights() const {
    return geometry.weights !=
           Shape{geometry.weights.batch, places.kernel, places.kernel, places.inputs};
  }
};

/// Copies the weights into the layout of the recast convolution. It is launched over the new
/// weights.
struct RecastWeights {
  Source given;
  Sink recast;
  WeightPlaces places;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index channel = at.channel - places.first_input(at.image);
    const bool own = channel >= 0 && channel < places.inputs;
    recast.store(at, own ? given.load<W>(places.given_row(at), channel) : 0);
  }
};

/// The way back, for a gradient. Launched over the recast taps and a given group's inputs.
struct RestoreWeights {
  Source recast;
  Sink given;
  WeightPlaces places;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    given.store(places.given_row(at), at.channel,
                recast.load<W>(at.row, places.first_input(at.image) + at.channel));
  }
};

}  // namespace encoding::detail::gpu
