#pragma once

// Online hard example mining. The hardest pixels sort first, and the unlabelled ones last.

#include <cstdint>

#include "encoding/kernels/cross_entropy.hpp"
#include "encoding/kernels/sort.hpp"

namespace encoding::detail {

/// Gives each pixel its sort key for hard-example mining: the probability of its label or, with
/// `by_loss`, its loss.
struct RankPixels {
  LabelledLogits input;
  const float* log_divisors;
  const float* losses_and_weights;
  bool by_loss;
  SortItem* items;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    constexpr std::uint32_t infinity = 0x7F800000;
    const std::int32_t label = input.labels[at.row];
    std::uint32_t key = last_key;
    if (label >= 0 && by_loss) {
      key = infinity - min_of(infinity, magnitude_bits(losses_and_weights[2 * at.row]));
    } else if (label >= 0) {
      key = magnitude_bits(input.probability(at, label, log_divisors));
    }
    items[at.row] = {key, static_cast<std::uint32_t>(at.row)};
  }
};

/// Takes the loss and the gradient from the pixel at each place of the order, unless it is hard.
struct DropEasyPixels {
  const SortItem* sorted;
  Index pixels;
  Index min_kept;
  float threshold;  // 0 to keep just the first `min_kept`
  float* losses_and_weights;
  float* factors;

  ENCODING_KERNEL void operator()(Index place) const {
    const SortItem item = sorted[place];
    if (item.key == last_key) return;
    if (threshold > 0 ? item.key < limit() : place < min_kept) return;
    losses_and_weights[2 * Index{item.payload}] *= 0;  // a loss that is not finite stays so
    factors[item.payload] = 0;
  }

 private:
  /// The threshold, or the key at `min_kept` if that is greater. With fewer labelled pixels, the
  /// last one's key stands for it.
  [[nodiscard]] ENCODING_KERNEL std::uint32_t limit() const {
    Index low = 0;
    Index high = min_of(min_kept, pixels - 1);
    if (sorted[high].key != last_key) low = high;
    while (high - low > 1) {
      const Index middle = (low + high) / 2;
      (sorted[middle].key == last_key ? high : low) = middle;
    }
    return max_of(magnitude_bits(threshold), sorted[low].key);
  }
};

}  // namespace encoding::detail
