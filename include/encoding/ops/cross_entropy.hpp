#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/cross_entropy.hpp"
#include "encoding/kernels/hard_pixels.hpp"
#include "encoding/ops/cross_entropy_options.hpp"
#include "encoding/ops/pixel_loss.hpp"
#include "encoding/ops/sort.hpp"

namespace encoding {

namespace detail {

inline void check_cross_entropy_options(const CrossEntropyOptions& options) {
  const auto is_share = [](float value) { return value >= 0 && value <= 1; };
  require(options.focal_gamma >= 0 && is_share(options.label_smoothing) &&
              options.ohem_min_kept >= 0 && is_share(options.ohem_threshold),
          "cross_entropy: the focal gamma (", options.focal_gamma, ") and OHEM's pixels (",
          options.ohem_min_kept, ") must not be negative; the label smoothing (",
          options.label_smoothing, ") and OHEM's threshold (", options.ohem_threshold,
          ") must be from 0 to 1");
  require(options.focal_gamma == 0 || options.label_smoothing == 0,
          "cross_entropy: the focal loss does not go with label smoothing; choose one");
}

template <Backend B>
void drop_easy_pixels(Context<B>& context, const PixelLoss& loss,
                      const CrossEntropyOptions& options, const Tensor& terms,
                      const Tensor& factors) {
  const Shape pixels = loss.pixels();
  const Index count = pixels.rows();
  const Tensor items = sort_items(context, 1, count);
  context.backend().map(pixels,
                        RankPixels{loss.input(), loss.log_divisors(), terms.data(),
                                   options.ohem_threshold == 0, items.mutable_data<SortItem>()});
  sort_segments(context, items, {count, nullptr});
  context.backend().for_each(
      count, DropEasyPixels{items.data<SortItem>(), count,
                            min_of(options.ohem_min_kept, count) * pixels.batch,
                            options.ohem_threshold, terms.mutable_data(), factors.mutable_data()});
}

}  // namespace detail

/// The softmax cross-entropy of upsampled logits, averaged over the labelled pixels of all ranks.
/// Every rank gets the same value, and its own pixels' share of the gradient. With no labelled
/// pixel, both are 0. `class_weights` is an optional fp32 vector.
template <Backend B>
Variable cross_entropy(Tape<B>& tape, const Logits& logits, const Labels& labels,
                       const CrossEntropyOptions& options = {}, const Tensor& class_weights = {}) {
  Context<B>& context = tape.context();
  detail::check_cross_entropy_options(options);
  const detail::PixelLoss loss(context, "cross_entropy", logits, labels, class_weights);
  const Tensor terms = context.empty(loss.pixels().with_channels(2));
  const Tensor factors = context.empty(loss.pixels());
  const detail::SmoothedTarget target{options.label_smoothing, labels.classes()};
  tape.backend().map(loss.pixels(),
                     detail::PixelCrossEntropy<B::pack_width>{
                         loss.input(), target, options.focal_gamma, options.mean_over_all_pixels,
                         loss.log_divisors(), terms.mutable_data(), factors.mutable_data()});
  if (options.ohem_min_kept > 0) detail::drop_easy_pixels(context, loss, options, terms, factors);
  const detail::GlobalMean mean(tape, terms);
  if (!tape.tracks(logits.coarse)) return mean.constant();
  return mean.record(tape, [loss, mean, factors, target, input = tape.slot(logits.coarse)](
                               Tape<B>& pass, const Tensor& d_loss) {
    const float spread = target.smoothing / static_cast<float>(target.classes);
    loss.backward(pass, detail::CrossEntropyRule{factors.data(), 1 - target.smoothing, spread},
                  mean, d_loss, input);
  });
}

}  // namespace encoding
