#pragma once

// Dice and Lovasz losses, which score each class of each image as a region. As in cross-entropy,
// full-size logits and probabilities exist only in registers, and channels are padded to packs.

#include <cmath>
#include <cstdint>

#include "encoding/kernels/cross_entropy.hpp"
#include "encoding/kernels/sort.hpp"

namespace encoding::detail {

/// The log of each labelled pixel's softmax divisor.
template <int W>
struct PixelLogDivisor {
  LabelledLogits input;
  float* log_divisors;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    if (input.labels[at.row] < 0) return;
    log_divisors[at.row] = input.log_divisor<W>(input.grid.corners(at.image, at.y, at.x));
  }
};

/// For a loss with the given slopes by the probabilities: their mean under each pixel's softmax.
/// `Slopes::at<W>(image, pixel, channel, truth)` gives them.
template <int W, class Slopes>
struct ExpectedSlope {
  LabelledLogits input;
  const float* log_divisors;
  Slopes slopes;
  float* expected;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    const std::int32_t label = input.labels[at.row];
    if (label < 0) return;
    const Corners corners = input.grid.corners(at.image, at.y, at.x);
    Pack<W> sums = 0;
    for (Index c = 0; c < input.channels; c += W) {
      sums += exp(corners.sample<W>(input.source(), c) - log_divisors[at.row]) *
              slopes.at(at.image, at.row, c, one_hot<W>(c, label));
    }
    expected[at.row] = sums.sum();
  }
};

/// The rule of CellGradient that takes such slopes back through the softmax.
template <class Slopes>
struct ThroughSoftmax {
  Slopes slopes;
  const float* expected;

  template <int W>
  ENCODING_KERNEL Pack<W> operator()(Site<W> cell, Index pixel, Pack<W> probability,
                                     Pack<W> truth) const {
    return probability * (slopes.at(cell.image, pixel, cell.channel, truth) - expected[pixel]);
  }
};

/// Sums to each class's overlap with the truth, and to the sizes of both together.
struct DiceSums {
  LabelledLogits input;
  const float* log_divisors;

  template <int W>
  ENCODING_KERNEL Terms<W, 2> operator()(Site<W> at) const {
    const std::int32_t label = input.labels[at.row];
    if (label < 0) return {{0, 0}};
    const Pack<W> logits =
        input.grid.corners(at.image, at.y, at.x).template sample<W>(input.source(), at.channel);
    const Pack<W> probability = exp(logits - log_divisors[at.row]);
    const Pack<W> truth = one_hot<W>(at.channel, label);
    return {{probability * truth, probability + truth}};
  }
};

/// An image's loss and weight. Its sums become the loss's slopes by them.
struct ImageDice {
  LabelledLogits input;
  Index classes;
  float* sums;
  float* losses_and_weights;

  ENCODING_KERNEL void operator()(Index image) const {
    float* const overlaps = sums + 2 * image * input.channels;
    float* const sizes = overlaps + input.channels;
    float total = 0;
    for (Index c = 0; c < classes; ++c) total += input.weight_of(c);
    float loss = 0;
    for (Index c = 0; c < classes; ++c) {
      const float share = total > 0 ? input.weight_of(c) / total : 0;
      const float size = sizes[c] + 1;
      const float score = (2 * overlaps[c] + 1) / size;
      loss += share * (1 - score);
      overlaps[c] = -2 * share / size;
      sizes[c] = share * score / size;
    }
    losses_and_weights[2 * image] = loss;
    losses_and_weights[2 * image + 1] = 1;
  }
};

struct DiceSlopes {
  const float* by_sums;
  Index channels;

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> at(Index image, Index /*pixel*/, Index channel,
                                           Pack<W> truth) const {
    const float* const own = by_sums + 2 * image * channels + channel;
    return Pack<W>::load(own) * truth + Pack<W>::load(own + channels);
  }
};

/// Some classes of one image, each a segment of its pixels, sorted by falling error. The lowest bit
/// of a payload tells whether the pixel is of the class, and the others which pixel it is.
struct LovaszSegments {
  Index image;
  Index first_class;
  SortLayout layout;  // its sizes are the classes' pixel counts
  SortItem* items;
};

/// The Lovasz loss's error of each pixel, as a sort item. The launch is {segments, height, width,
/// 1}.
struct LovaszErrors {
  LabelledLogits input;
  const float* log_divisors;
  LovaszSegments segments;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    if (segments.layout.skips(at.image)) return;
    const Index pixel = at.row - at.image * segments.layout.length;
    const Site<1> own{segments.image, at.y, at.x, segments.image * segments.layout.length + pixel};
    const Index of_class = segments.first_class + at.image;
    const std::int32_t label = input.labels[own.row];
    const bool inside = label == of_class;
    std::uint32_t key = last_key;
    if (label >= 0) {
      const float error = (inside ? 1.0F : 0.0F) - input.probability(own, of_class, log_divisors);
      key = 0x7FFFFFFFU - magnitude_bits(error);
    }
    segments.items[at.row] = {key, static_cast<std::uint32_t>(2 * pixel + (inside ? 1 : 0))};
  }
};

/// Counts each chunk's pixels of the class.
struct LovaszMembers {
  LovaszSegments segments;
  std::int32_t* members;

  ENCODING_KERNEL void operator()(Index chunk) const {
    const SortLayout& layout = segments.layout;
    std::uint32_t count = 0;
    const Index end = layout.skips(chunk / layout.chunks()) ? 0 : layout.end(chunk);
    for (Index i = layout.begin(chunk); i < end; ++i) count += segments.items[i].payload & 1U;
    members[chunk] = static_cast<std::int32_t>(count);
  }
};

/// A pixel's error weighs as much as the class's IoU falls when that pixel joins all worse ones in
/// being wrong. This writes the slopes of a chunk's pixels, and adds their loss to the chunk's.
struct LovaszSteps {
  LabelledLogits input;
  LovaszSegments segments;
  const std::int32_t* earlier_members;  // before each chunk, in all segments
  const float* present_weights;         // for each image, the sum over the classes that it holds
  float* slopes;
  float* losses;

  ENCODING_KERNEL void operator()(Index chunk) const {
    const SortLayout& layout = segments.layout;
    const Index segment = chunk / layout.chunks();
    const float total = present_weights[segments.image];
    if (layout.skips(segment) || total <= 0) return;
    const Index of_class = segments.first_class + segment;
    const double share = input.weight_of(of_class) / total;
    const Index before = layout.begin(chunk) - segment * layout.length;
    const std::int32_t missed = earlier_members[chunk] - earlier_members[segment * layout.chunks()];
    double overlap = static_cast<double>(layout.sizes[segment]) - missed;
    double joined = overlap + static_cast<double>(before);
    float* const own = slopes + segments.image * layout.length * input.channels + of_class;
    double loss = 0;
    const Index end = layout.end(chunk);
    for (Index i = layout.begin(chunk); i < end && segments.items[i].key != last_key; ++i) {
      const SortItem item = segments.items[i];
      const bool inside = (item.payload & 1U) != 0;
      const double step = share * (inside ? 1 : overlap / (joined + 1)) / joined;
      overlap -= inside ? 1 : 0;
      joined += inside ? 0 : 1;
      loss += step * same_bits<float>(0x7FFFFFFFU - item.key);
      own[(item.payload >> 1U) * input.channels] = static_cast<float>(inside ? -step : step);
    }
    losses[2 * chunk] += static_cast<float>(loss);
  }
};

/// Sums the weights of the classes that an image holds, and counts the image in the mean.
struct PresentWeights {
  LabelledLogits input;
  const float* counts;
  Index classes;
  float* sums;
  float* losses_and_weights;

  ENCODING_KERNEL void operator()(Index image) const {
    float sum = 0;
    for (Index c = 0; c < classes; ++c) {
      if (counts[image * input.channels + c] > 0) sum += input.weight_of(c);
    }
    sums[image] = sum;
    losses_and_weights[2 * image + 1] = 1;
  }
};

struct StoredSlopes {
  const float* slopes;
  Index channels;

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> at(Index /*image*/, Index pixel, Index channel,
                                           Pack<W> /*truth*/) const {
    return Pack<W>::load(slopes + pixel * channels + channel);
  }
};

}  // namespace encoding::detail
