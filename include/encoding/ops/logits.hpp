#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/cross_entropy.hpp"
#include "encoding/ops/resize.hpp"

namespace encoding {

/// Class scores that stand for their own bilinear upsampling to `size`. The loss and `argmax`
/// interpolate as they go, so the full-size tensor exists only if `upsample` is called.
struct Logits {
  Variable coarse{};
  Size size{};
  bool align_corners = true;

  explicit operator bool() const { return static_cast<bool>(coarse); }
  /// The shape after upsampling.
  [[nodiscard]] Shape shape() const { return coarse.shape().with_size(size); }
};

namespace detail {

inline Bilinear grid_of(const Logits& logits) {
  return Bilinear::between(logits.coarse.shape().size(), logits.size, logits.align_corners);
}

/// The coarse logits in fp32, with channels padded to whole packs.
template <Backend B>
Tensor padded_logits(Context<B>& context, const Logits& logits) {
  const Shape shape = logits.coarse.shape();
  require(shape.channels > 0 && shape.size().area() > 0, "the logits ", shape, " are empty");
  Tensor padded = context.empty(shape.with_channels(round_up(shape.channels, B::pack_width)));
  context.backend().map(padded.shape(),
                        PadLogits{logits.coarse.source(), shape.channels, padded.sink()});
  return padded;
}

}  // namespace detail

/// The full-size logits, in fp32.
template <Backend B>
Variable upsample(Tape<B>& tape, const Logits& logits) {
  return resize(tape, logits.coarse, logits.size,
                {logits.align_corners, tape.context().empty(logits.shape())});
}

/// The most likely class of each pixel: {N, H, W, 1}, in int32.
template <Backend B>
Tensor argmax(Context<B>& context, const Logits& logits) {
  const Tensor padded = detail::padded_logits(context, logits);
  Tensor classes = context.empty(logits.shape().with_channels(1), ElementType::int32);
  context.backend().map(classes.shape(),
                        detail::PixelArgmax<B::pack_width>{padded.data(), padded.shape().channels,
                                                           detail::grid_of(logits),
                                                           classes.mutable_data<std::int32_t>()});
  return classes;
}

}  // namespace encoding
