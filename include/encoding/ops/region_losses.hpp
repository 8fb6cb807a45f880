#pragma once

// Losses that score each class of each image as a region, over its labelled pixels. Both are means
// over the images of all ranks; `class_weights` (optional) weigh the mean over an image's classes.

#include <cstdint>

#include "encoding/kernels/region_losses.hpp"
#include "encoding/ops/pixel_loss.hpp"
#include "encoding/ops/scan.hpp"
#include "encoding/ops/sort.hpp"

namespace encoding {
namespace detail {

template <Backend B>
PixelLoss region_loss(Context<B>& context, const char* name, const Logits& logits,
                      const Labels& labels, const Tensor& class_weights) {
  PixelLoss loss(context, name, logits, labels, class_weights);
  context.backend().map(loss.pixels(),
                        PixelLogDivisor<B::pack_width>{loss.input(), loss.log_divisors()});
  return loss;
}

/// The mean of `terms`, whose slopes by the probabilities `Slopes` reads from `slopes`.
template <class Slopes, Backend B>
Variable record_region_loss(Tape<B>& tape, const Logits& logits, const PixelLoss& loss,
                            const Tensor& terms, const Tensor& slopes) {
  const GlobalMean mean(tape, terms);
  if (!tape.tracks(logits.coarse)) return mean.constant();
  return mean.record(tape, [loss, mean, slopes, input = tape.slot(logits.coarse)](
                               Tape<B>& pass, const Tensor& d_loss) {
    const Slopes reader{slopes.data(), loss.input().channels};
    const Tensor expected = pass.context().empty(loss.pixels());
    pass.backend().map(loss.pixels(),
                       ExpectedSlope<B::pack_width, Slopes>{loss.input(), loss.log_divisors(),
                                                            reader, expected.mutable_data()});
    loss.backward(pass, ThroughSoftmax<Slopes>{reader, expected.data()}, mean, d_loss, input);
  });
}

}  // namespace detail

/// One minus the soft Dice score, (2 overlap + 1) / (predicted + true + 1), over all classes.
template <Backend B>
Variable dice_loss(Tape<B>& tape, const Logits& logits, const Labels& labels,
                   const Tensor& class_weights = {}) {
  Context<B>& context = tape.context();
  const auto loss = detail::region_loss(context, "dice_loss", logits, labels, class_weights);
  const Shape shape = loss.pixels().with_channels(loss.input().channels);
  const Tensor sums = context.empty({shape.batch, 1, 2, shape.channels});
  tape.backend().sum_rows(shape, shape.batch, detail::DiceSums{loss.input(), loss.log_divisors()},
                          sums.mutable_data());
  const Tensor terms = context.empty({shape.batch, 1, 1, 2});
  tape.backend().for_each(
      shape.batch,
      detail::ImageDice{loss.input(), labels.classes(), sums.mutable_data(), terms.mutable_data()});
  return detail::record_region_loss<detail::DiceSlopes>(tape, logits, loss, terms, sums);
}

/// The Lovasz-softmax loss (Berman et al., 2018), over the classes that each image holds. It keeps
/// one value for each pixel and class.
template <Backend B>
Variable lovasz_loss(Tape<B>& tape, const Logits& logits, const Labels& labels,
                     const Tensor& class_weights = {}) {
  constexpr Index most_segments = 32;  // classes that are sorted at a time
  Context<B>& context = tape.context();
  B& backend = tape.backend();
  const auto loss = detail::region_loss(context, "lovasz_loss", logits, labels, class_weights);
  const detail::LabelledLogits input = loss.input();
  const Shape shape = loss.pixels().with_channels(input.channels);
  const Index area = shape.size().area();
  const Index chunks = detail::SortLayout{area, nullptr}.chunks();
  const Index classes = labels.classes();

  // A row for each chunk's loss, then one for each image's weight.
  const Tensor terms =
      context.zeros({.width = most_segments * chunks + shape.batch, .channels = 2});
  const Tensor counts = detail::count_labels(context, labels);
  const Tensor present = context.empty({.channels = shape.batch});
  backend.for_each(shape.batch,
                   detail::PresentWeights{input, counts.data(), classes, present.mutable_data(),
                                          terms.mutable_data() + 2 * most_segments * chunks});
  const Tensor slopes = context.zeros(shape);
  for (Index image = 0; image < shape.batch; ++image) {
    for (Index first = 0; first < classes; first += most_segments) {
      const Index count = min_of(most_segments, classes - first);
      const Tensor items = detail::sort_items(context, count, area);
      const detail::SortLayout layout{area, counts.data() + image * shape.channels + first};
      const detail::LovaszSegments segments{image, first, layout,
                                            items.mutable_data<detail::SortItem>()};
      backend.map({count, shape.height, shape.width, 1},
                  detail::LovaszErrors{input, loss.log_divisors(), segments});
      detail::sort_segments(context, items, layout);
      const Tensor counters = context.empty({.channels = count * chunks}, ElementType::int32);
      auto* const members = counters.mutable_data<std::int32_t>();
      backend.for_each(count * chunks, detail::LovaszMembers{segments, members});
      detail::exclusive_scan(context, counters);
      backend.for_each(count * chunks,
                       detail::LovaszSteps{input, segments, members, present.data(),
                                           slopes.mutable_data(), terms.mutable_data()});
    }
  }
  return detail::record_region_loss<detail::StoredSlopes>(tape, logits, loss, terms, slopes);
}

}  // namespace encoding
