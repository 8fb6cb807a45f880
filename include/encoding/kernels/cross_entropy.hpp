#pragma once

// Upsampling and cross-entropy together: full-size logits exist only in registers. The kernels
// read fp32 logits whose channels are padded to whole packs.

#include <cmath>
#include <cstdint>

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"
#include "encoding/kernels/resize.hpp"

namespace encoding::detail {

/// The logit of a padding channel: no probability, yet finite under interpolation.
inline constexpr float absent_logit = -1e30F;

/// Copies logits into rows of whole packs. The launch covers the result.
struct PadLogits {
  Source logits;
  Index classes;
  Sink padded;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    if (at.channel + W <= classes) return padded.store(at, logits.load(at));
    padded.store(at, Pack<W>(absent_logit));
    ENCODING_ROLLED
    for (Index channel = at.channel; channel < classes; ++channel) {
      padded.store(at.row, channel, logits.load<1>(at.row, channel));
    }
  }
};

/// Labelled pixels over logits of a lower resolution.
struct LabelledLogits {
  const float* logits;
  Index channels;
  Bilinear grid;
  const std::int32_t* labels;  // negative where ignored
  const float* class_weights;  // optional

  [[nodiscard]] ENCODING_KERNEL Source source() const { return {logits, channels}; }
  [[nodiscard]] ENCODING_KERNEL float weight_of(Index label) const {
    return class_weights != nullptr ? class_weights[label] : 1;
  }
  /// The log of the divisor of a pixel's softmax.
  template <int W>
  [[nodiscard]] ENCODING_KERNEL float log_divisor(const Corners& corners) const {
    Pack<W> tops = absent_logit;
    for (Index c = 0; c < channels; c += W) tops = max(corners.sample<W>(source(), c), tops);
    const float top = tops.largest();
    Pack<W> sums = 0;
    for (Index c = 0; c < channels; c += W) sums += exp(corners.sample<W>(source(), c) - top);
    return top + logf(sums.sum());
  }
  [[nodiscard]] ENCODING_KERNEL float probability(Site<1> pixel, Index of_class,
                                                  const float* log_divisors) const {
    const Corners corners = grid.corners(pixel.image, pixel.y, pixel.x);
    return expf(corners.sample<1>(source(), of_class)[0] - log_divisors[pixel.row]);
  }
};

/// The classes of the pack that starts at `channel`.
template <int W>
ENCODING_KERNEL Pack<W> class_numbers(Index channel) {
  return Pack<W>::generate([](int lane) { return static_cast<float>(lane); }) +
         static_cast<float>(channel);
}

template <int W>
ENCODING_KERNEL Pack<W> one_hot(Index channel, std::int32_t label) {
  return where_equal(class_numbers<W>(channel), static_cast<float>(label), 1, 0);
}

struct SmoothedTarget {
  float smoothing;
  Index classes;

  /// The mean of a pixel's logits under its target.
  template <int W>
  [[nodiscard]] ENCODING_KERNEL float logit(const Source& logits, const Corners& corners,
                                            std::int32_t label) const {
    const float own = corners.sample<1>(logits, label)[0];
    if (smoothing == 0) return own;
    const auto count = static_cast<float>(classes);
    Pack<W> sums = 0;
    for (Index c = 0; c < classes; c += W) {
      sums += where_greater(count, class_numbers<W>(c), corners.sample<W>(logits, c), 0);
    }
    return (1 - smoothing) * own + smoothing * sums.sum() / count;
  }
};

/// For each pixel: the log of its softmax's divisor, a row of its weighted loss and weight, and the
/// factor on probability - target in its gradient.
template <int W>
struct PixelCrossEntropy {
  LabelledLogits input;
  SmoothedTarget target;
  float focal_gamma;
  bool counts_all_pixels;
  float* log_divisors;
  float* losses_and_weights;
  float* factors;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    const std::int32_t label = input.labels[at.row];
    float loss = 0;
    float weight = 0;
    float factor = 1;
    if (label >= 0) {
      const Corners corners = input.grid.corners(at.image, at.y, at.x);
      const float log_divisor = input.log_divisor<W>(corners);
      log_divisors[at.row] = log_divisor;
      weight = input.weight_of(label);
      loss = log_divisor - target.logit<W>(input.source(), corners, label);
      if (focal_gamma > 0) {
        const float miss = max_of(-expm1f(-loss), 1e-30F);
        const float focus = powf(miss, focal_gamma);
        factor = focus * (1 + focal_gamma * (1 - miss) * max_of(loss, 0.0F) / miss);
        loss *= focus;
      }
    }
    losses_and_weights[2 * at.row] = weight * loss;
    losses_and_weights[2 * at.row + 1] = counts_all_pixels ? 1 : weight;
    factors[at.row] = weight * factor;
  }
};

/// The rule of CellGradient for the cross-entropy.
struct CrossEntropyRule {
  const float* factors;
  float on_label;
  float on_all;

  template <int W>
  ENCODING_KERNEL Pack<W> operator()(Site<W> /*cell*/, Index pixel, Pack<W> probability,
                                     Pack<W> truth) const {
    return (probability - (truth * on_label + on_all)) * factors[pixel];
  }
};

/// The mean loss from the sum of losses and the sum of weights; 0 where nothing is labelled.
struct MeanLoss {
  const float* totals;
  float* loss;

  ENCODING_KERNEL void operator()(Index /*only*/) const {
    *loss = totals[1] > 0 ? totals[0] / totals[1] : 0;
  }
};

/// A cell is the pixels that blend the same four logits. This sums what a cell owes to each of
/// its corners, in four blocks of channels, so that each pixel's softmax is computed once.
/// `rule(cell, pixel, probability, truth)` gives the gradient of a labelled pixel's logits.
template <class Rule>
struct CellGradient {
  LabelledLogits input;
  const float* log_divisors;
  Rule rule;
  float* corner_sums;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Bilinear& grid = input.grid;
    const Source logits = input.source();
    const Index right_step = at.x + 1 < grid.horizontal.inputs ? 1 : 0;
    const Index below = at.row + (at.y + 1 < grid.vertical.inputs ? grid.horizontal.inputs : 0);
    const Pack<W> top_left = logits.load(at);
    const Pack<W> top_right = logits.load(at, at.row + right_step);
    const Pack<W> bottom_left = logits.load(at, below);
    const Pack<W> bottom_right = logits.load(at, below + right_step);
    const Pack<W> classes = class_numbers<W>(at.channel);
    const Index first_x = grid.horizontal.first_output(at.x);
    const Index end_x = grid.horizontal.first_output(at.x + 1);
    const Index end_y = grid.vertical.first_output(at.y + 1);

    Terms<W, 4> sums{{0, 0, 0, 0}};
    for (Index y = grid.vertical.first_output(at.y); y < end_y; ++y) {
      const float down = grid.vertical.blend(y).fraction;
      const Pack<W> left = lerp(top_left, bottom_left, down);
      const Pack<W> right = lerp(top_right, bottom_right, down);
      Pack<W> to_left = 0;
      Pack<W> to_right = 0;
      for (Index x = first_x; x < end_x; ++x) {
        const Index pixel = grid.output_row(at.image, y, x);
        const std::int32_t label = input.labels[pixel];
        if (label < 0) continue;
        const float across = grid.horizontal.blend(x).fraction;
        const Pack<W> probability = exp(lerp(left, right, across) - log_divisors[pixel]);
        const Pack<W> truth = where_equal(classes, static_cast<float>(label), 1, 0);
        const Pack<W> gradient = rule(at, pixel, probability, truth);
        to_left += gradient * (1 - across);
        to_right += gradient * across;
      }
      sums.values[0] += to_left * (1 - down);
      sums.values[1] += to_right * (1 - down);
      sums.values[2] += to_left * down;
      sums.values[3] += to_right * down;
    }
    ENCODING_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      at.store(corner_sums + (4 * at.row + corner) * input.channels, sums.values[corner]);
    }
  }
};

/// The gradient of logits that have the labels' own size, as a U-Net's do, and so need no cells.
/// The launch covers the padded logits, so that every exponential is of a whole pack.
template <class Rule>
struct PixelGradient {
  LabelledLogits input;
  const float* log_divisors;
  Rule rule;
  const float* totals;
  const float* d_loss;
  Sink d_logits;
  Index classes;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Pack<W> values = gradient(at);
    if (at.channel + W <= classes) return d_logits.store(at, values);
    ENCODING_UNROLL
    for (int lane = 0; lane < W; ++lane) {
      if (at.channel + lane >= classes) break;
      d_logits.store(at.row, at.channel + lane, Pack<1>(values[lane]));
    }
  }

 private:
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> gradient(Site<W> at) const {
    const std::int32_t label = input.labels[at.row];
    if (label < 0 || totals[1] <= 0) return 0;
    const Pack<W> probability = exp(input.source().load(at) - log_divisors[at.row]);
    return rule(at, at.row, probability, one_hot<W>(at.channel, label)) * (*d_loss / totals[1]);
  }
};

/// Each logit collects from the cells of which it is a corner, and scales by dloss / weights.
struct GatherCornerSums {
  const float* corner_sums;
  Index padded_channels;
  Shape shape;
  const float* totals;
  const float* d_loss;
  Sink d_logits;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    Pack<W> sum = 0;
    for (Index y = max_of<Index>(at.y - 1, 0); y <= at.y; ++y) {
      for (Index x = max_of<Index>(at.x - 1, 0); x <= at.x; ++x) {
        for (int corner = 0; corner < 4; ++corner) {
          // In the last row and column, a cell's far corners fall on its near ones.
          if (min_of(y + corner / 2, shape.height - 1) != at.y) continue;
          if (min_of(x + corner % 2, shape.width - 1) != at.x) continue;
          sum += at.load(corner_sums + (4 * shape.row(at.image, y, x) + corner) * padded_channels);
        }
      }
    }
    d_logits.store(at, sum * (totals[1] > 0 ? *d_loss / totals[1] : 0));
  }
};

/// Each pixel's most likely class; the first of equals.
template <int W>
struct PixelArgmax {
  const float* logits;
  Index channels;
  Bilinear grid;
  std::int32_t* classes;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    const Corners corners = grid.corners(at.image, at.y, at.x);
    Pack<W> best = absent_logit;
    Pack<W> best_pack = 0;
    for (Index c = 0; c < channels; c += W) {
      const Pack<W> values = corners.sample<W>({logits, channels}, c);
      best_pack = where_greater(values, best, static_cast<float>(c), best_pack);
      best = max(values, best);
    }
    const Pack<W> winners =
        best_pack + Pack<W>::generate([](int lane) { return static_cast<float>(lane); });
    const Pack<W> tied = where_equal(best, best.largest(), -winners, absent_logit);
    classes[at.row] = static_cast<std::int32_t>(-tied.largest());
  }
};

}  // namespace encoding::detail
