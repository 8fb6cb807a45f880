#pragma once

// When to skip the zeros of a convolution's input. A skipping product loads more for each term than
// a dense one, by how much depends on the processor, so the two are timed once. Both give the same
// bits from finite operands, so the timing does not change a result.

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "encoding/backend/cpu/convolution/skipping_gradient.hpp"
#include "encoding/backend/cpu/convolution/skipping_pointwise.hpp"
#include "encoding/backend/cpu/convolution/tap_products.hpp"
#include "encoding/backend/cpu/memory.hpp"
#include "encoding/core/random.hpp"

namespace encoding::detail {

/// The share of values that are not zero, in a sample of the rows.
inline double sampled_density(Rows<const float> x, const Shape& shape) {
  constexpr Index samples = 16;
  Index count = 0;
  for (Index sample = 1; sample <= samples; ++sample) {
    // Multiples of the golden ratio spread evenly, and line up in no column of the map.
    const double place = std::fmod(static_cast<double>(sample) * std::numbers::phi, 1);
    const float* const row = x.at(static_cast<Index>(place * static_cast<double>(shape.rows())), 0);
    count += std::count_if(row, row + shape.channels, [](float value) { return value != 0; });
  }
  return static_cast<double>(count) / static_cast<double>(samples * shape.channels);
}

inline constexpr double least_timed_density = 0.25;
inline constexpr double most_skipping_density = 0.875;

/// The density below which skipping is clearly faster, from its time over the dense product's at
/// those two densities.
inline double break_even_between(double at_low, double at_high) {
  constexpr double wanted = 0.98;
  if (at_low >= wanted) return 0;
  if (at_high <= wanted) return most_skipping_density;
  return std::lerp(least_timed_density, most_skipping_density,
                   (wanted - at_low) / (at_high - at_low));
}

/// The density below which skipping is clearly faster here. It is 0 if the compiler has rounded the
/// two products differently, as by fusing the multiply-adds of only one.
ENCODING_OUT_OF_LINE inline double measure_break_even() {
  constexpr Index channels = 256;
  constexpr Index rows = 192;
  const ThreadsAndScratch resources{1, make_host_allocator(0)};
  const Convolution convolution{{1, 1, rows, channels}, channels, 1};
  const Scratch weights(resources, channels * channels);
  const Scratch x(resources, rows * channels);
  const Scratch y(resources, 2 * rows * channels);
  Random random(RandomKey(1));
  const auto uniform = [&] { return static_cast<float>(random.uniform()); };
  std::generate_n(weights.data(), channels * channels, uniform);
  const PackedFilter filter(resources, convolution, weights.data(), false);
  float* const dense_y = y.data();
  float* const skipping_y = y.data() + rows * channels;

  const auto seconds = [&](void (*convolve)(const ThreadsAndScratch&, const Correlation&),
                           float* to) {
    const double start = omp_get_wtime();
    convolve(resources, {convolution, {x.data(), channels}, &filter, {to, channels}, false, {}});
    return omp_get_wtime() - start;
  };
  const auto time_ratio = [&](double density) {
    std::generate_n(x.data(), rows * channels,
                    [&] { return std::max(0.0F, static_cast<float>(density) - uniform()); });
    double dense = HUGE_VAL;
    double skipping = HUGE_VAL;
    for (int trial = 0; trial < 4; ++trial) {
      dense = std::min(dense, seconds(convolve_by_taps, dense_y));
      skipping = std::min(skipping, seconds(convolve_skipping, skipping_y));
    }
    return skipping / dense;
  };
  const double at_low = time_ratio(least_timed_density);
  const double at_high = time_ratio(most_skipping_density);
  return std::equal(dense_y, skipping_y, skipping_y) ? break_even_between(at_low, at_high) : 0;
}

/// Decides for each launch whether to skip zeros, and counts the launches that do.
class SkippingChoice {
 public:
  /// With no `break_even`, the density below which skipping is faster is measured, once a process.
  explicit SkippingChoice(std::optional<double> break_even = std::nullopt)
      : break_even_(break_even) {}

  /// For a forward pass. With few pixels, loading the weights into the L1 cache costs more than
  /// skipping saves.
  bool skips(const Correlation& problem) {
    const Shape input = problem.convolution.input;
    return can_skip_zeros(problem) && !problem.tail.curve && input.rows() >= 96 &&
           is_sparse_enough(problem.x, input);
  }

  /// For a weight gradient. With few pixels, transposing the sums costs more than skipping saves.
  bool skips(const WeightGradient<float>& problem) {
    const Convolution& convolution = problem.convolution;
    return can_skip_zeros(problem) && convolution.output().rows() >= 1024 &&
           is_sparse_enough(problem.x, convolution.input);
  }

  [[nodiscard]] Index skipping_launches() const { return skipping_launches_; }

 private:
  static double measured_break_even() {
    static const double measured = measure_break_even();
    return measured;
  }

  bool is_sparse_enough(Rows<const float> x, const Shape& shape) {
    const double density = sampled_density(x, shape);
    if (density >= most_skipping_density) return false;
    const bool is_enough = density < (break_even_ ? *break_even_ : measured_break_even());
    skipping_launches_ += is_enough ? 1 : 0;
    return is_enough;
  }

  std::optional<double> break_even_;
  Index skipping_launches_ = 0;
};

}  // namespace encoding::detail
