#pragma once

#include <cmath>
#include <vector>

#include "encoding/autograd/tape.hpp"
#include "encoding/inference/prediction.hpp"
#include "encoding/kernels/windows.hpp"
#include "encoding/nn/segmentation.hpp"

namespace encoding {
namespace detail {

inline Size scaled_size(Size image, Index base_size, double scale) {
  const double wanted = std::ceil(static_cast<double>(base_size) * scale);
  require(wanted >= 1 && wanted * wanted <= max_pixels, "the scale ", scale, " of the base size ",
          base_size, " must give 1 to ", max_pixels, " pixels; change `scales`");
  const auto side = [&](Index own) {
    const auto longest = static_cast<double>(max_of(image.height, image.width));
    return max_of<Index>(std::llround(static_cast<double>(own) * wanted / longest), 1);
  };
  return {side(image.height), side(image.width)};
}

template <Backend B>
Tensor no_scores(Context<B>& context, Shape shape) {
  Tensor scores = context.empty(shape);
  context.backend().map(shape, Fill{scores.sink(), absent_logit});
  return scores;
}

/// The logarithm of each pixel's mean score over its windows, for one image resized to `size`.
template <Backend B, SegmentationModel M>
Tensor window_scores(Context<B>& context, M& model, const Tensor& image, Size size, Size crop,
                     const Tensor& padding, bool flip) {
  const Bilinear resizing = Bilinear::between(image.shape().size(), size, true);
  const WindowAxis down{size.height, crop.height, max_of<Index>(2 * crop.height / 3, 1)};
  const WindowAxis across{size.width, crop.width, max_of<Index>(2 * crop.width / 3, 1)};
  Tensor canvas;
  for (Index i = 0; i < down.count() * across.count(); ++i) {
    const SlidingWindow window{down, across, i / across.count() * down.stride,
                               i % across.count() * across.stride};
    const Tensor input = context.empty(
        {flip ? 2 : 1, crop.height, crop.width, image.shape().channels}, context.activation_type());
    context.backend().map(
        input.shape(), CutWindow{image.source(), resizing, window, padding.data(), input.sink()});
    Tape tape(context, inference);
    const Logits logits = model(tape, input).main;
    const Index classes = logits.shape().channels;
    if (!canvas) canvas = no_scores(context, {1, size.height, size.width, classes});
    context.backend().map(
        {1, min_of(crop.height, size.height - window.top),
         min_of(crop.width, size.width - window.left), classes},
        AddWindow{logits.coarse.source(), grid_of(logits), window, flip, canvas.sink()});
  }
  return canvas;
}

template <Backend B, SegmentationModel M>
Logits logits_at_input_size(Context<B>& context, M& model, const Tensor& images,
                            const PredictOptions& options) {
  if (options.scales.empty() && !options.flip) {
    Tape tape(context, inference);
    return model(tape, context.dense(images, context.activation_type())).main;
  }
  const Shape shape = images.shape();
  const Size size = shape.size();
  detail::require(shape.batch == 1, "predict: scales and flip take one image, not ", shape);
  if (options.scales.empty()) {
    return {detail::window_scores(context, model, images, size, size, {}, true), size};
  }
  detail::require(options.crop.height > 0 && options.crop.width > 0, "`crop` is ", options.crop,
                  ", which holds no pixel");
  const Tensor black = context.upload(
      {.channels = shape.channels},
      options.pads_with_black ? normalize(Image({1, 1}, shape.channels), options.normalization)
                              : std::vector<float>(shape.channels));
  Tensor total;
  for (const double scale : options.scales) {
    const Size scaled = detail::scaled_size(size, options.base_size, scale);
    const Tensor canvas =
        detail::window_scores(context, model, images, scaled, options.crop, black, options.flip);
    if (!total) total = detail::no_scores(context, canvas.shape().with_size(size));
    context.backend().map(
        total.shape(),
        detail::AddCanvas{canvas.source(), detail::Bilinear::between(scaled, size, true),
                          total.sink()});
  }
  return {total, size};
}

/// The logits for a picture of that size; as they are if it is empty.
template <Backend B>
Logits at_result_size(Context<B>& context, const Logits& logits, Size size) {
  if (size.area() == 0 || size == logits.size) return logits;
  // The picture was resized by its pixels' centres, whatever the network's own `align_corners`.
  Tape tape(context, inference);
  return {upsample(tape, logits), size, /*align_corners=*/false};
}

}  // namespace detail

/// The logits of normalised images under a protocol. Scales and flip take one image at a time.
template <Backend B, SegmentationModel M>
Logits predict_logits(Context<B>& context, M& model, const Tensor& images,
                      const PredictOptions& options = {}) {
  return detail::at_result_size(
      context, detail::logits_at_input_size(context, model, images, options), options.result_size);
}

/// Brings the classes to the host, and whatever else the options ask for.
template <Backend B>
Prediction download_prediction(Context<B>& context, const Logits& logits,
                               const PredictOptions& options = {}) {
  const Shape shape = logits.shape();
  Prediction prediction{shape, context.download_integers(argmax(context, logits))};
  if (!options.logits && !options.confidence) return prediction;
  Tape tape(context, inference);
  const Tensor full = upsample(tape, logits).value();
  if (options.logits) prediction.logits = context.download(full);
  if (options.confidence) {
    const Tensor confidence = context.empty(shape.with_channels(1));
    context.backend().for_each(shape.rows(), detail::PixelConfidence{full.data(), shape.channels,
                                                                     confidence.mutable_data()});
    prediction.confidence = context.download(confidence);
  }
  return prediction;
}

/// The classes of normalised images. It involves no other rank.
template <Backend B, SegmentationModel M>
Prediction predict(Context<B>& context, M& model, const Tensor& images,
                   const PredictOptions& options = {}) {
  return download_prediction(context, predict_logits(context, model, images, options), options);
}

}  // namespace encoding
