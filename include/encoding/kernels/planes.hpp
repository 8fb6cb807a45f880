#pragma once

#include "encoding/core/shape.hpp"
#include "encoding/core/stages.hpp"

namespace encoding::detail {

/// A map's groups of channels as dense maps of their own, one after the other: {N, H, W, C} lies
/// in a tensor {count * N, H, W, C / count}. cuDNN can then convolve each group with no copy.
/// Kernels are still launched over all C channels, and move their views to each channel's plane.
struct Planes {
  /// A plane's channels must be a multiple of this, so that no pack straddles two.
  static constexpr Index granule = 16;

  Index channels;  // of one plane
  Index gap;       // elements from one plane to the next; with 0, all channels read the first

  static Shape stored(const Shape& whole, Index count) {
    return {whole.batch * count, whole.height, whole.width, whole.channels / count};
  }
  static Shape whole(const Shape& stored, Index count) {
    return {stored.batch / count, stored.height, stored.width, stored.channels * count};
  }
  static Planes of(const Shape& whole, Index count) {
    return {whole.channels / count, whole.count() / count};
  }

  /// What to add to the place that a channel would have in an ordinary row.
  [[nodiscard]] ENCODING_KERNEL Index shift(Index channel) const {
    Index elements = 0;
    for (; channel >= channels; channel -= channels) elements += gap - channels;
    return elements;
  }
  [[nodiscard]] ENCODING_KERNEL Source moved(Source view, Index channel) const {
    return advanced(view, shift(channel));
  }
  [[nodiscard]] ENCODING_KERNEL Sink moved(Sink view, Index channel) const {
    return advanced(view, shift(channel));
  }

  ENCODING_KERNEL static Source advanced(Source view, Index elements) {
    view.data =
        static_cast<const char*>(view.data) + elements * static_cast<Index>(size_of(view.type));
    return view;
  }
  ENCODING_KERNEL static Sink advanced(Sink view, Index elements) {
    view.data = static_cast<char*>(view.data) + elements * static_cast<Index>(size_of(view.type));
    return view;
  }
};

/// A staged kernel, one of whose views lies in planes: the one that its `planar_view()` gives.
template <StagedKernel K>
struct WithPlanes : K {
  Planes planes;

  [[nodiscard]] ENCODING_KERNEL K at_channel(Index channel) const {
    K own = static_cast<const K&>(*this);
    own.planar_view() = planes.moved(own.planar_view(), channel);
    return own;
  }
  template <int W>
  ENCODING_KERNEL auto operator()(Site<W> at) const {
    return run_stages(*this, at);
  }
};

}  // namespace encoding::detail
