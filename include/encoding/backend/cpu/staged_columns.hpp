#pragma once

// Runs a kernel that comes in stages down the columns of a block of rows, a pack of channels at a
// time, so that the pack's constants and sums stay in registers. That suits rows of few channels,
// and the channels after a row's last whole pack. Wide rows are faster in memory order.

#include <algorithm>
#include <type_traits>

#include "encoding/backend/cpu/parallel.hpp"
#include "encoding/core/shape.hpp"
#include "encoding/core/stages.hpp"

namespace encoding::detail {

/// Rows of up to so many channels run by columns alone.
inline constexpr Index most_column_channels = 32;
/// The rows of a block. Those of few channels stay in the L1 cache from one column to the next.
inline constexpr Index column_rows = 32;

/// How many of a row's first channels a kernel takes in memory order, and not by columns.
template <class K>
Index channels_in_order(Index channels) {
  if (!StagedKernel<K>) return channels;
  return channels <= most_column_channels ? 0 : channels / simd_width * simd_width;
}

/// Runs the rows from `at` to `end`, which are of one image. `sums` is null for a map.
template <StagedKernel K, int W>
ENCODING_INLINE void run_column(const K& given, Site<W> at, Index end, float* sums,
                                Index channels) {
  const auto& kernel = kernel_at(given, at.channel);
  const auto inputs = kernel.inputs();
  const auto constants = constants_of(kernel, at);
  const auto apply = [&] {
    keep_loop_plain();
    constexpr auto all = std::make_integer_sequence<int, input_count<K>>{};
    return kernel.apply(at, constants, load_inputs(inputs, at, all));
  };
  using Result = decltype(apply());
  if constexpr (std::is_void_v<Result>) {
    for (; at.row < end; ++at.row) apply();
  } else {
    Result totals;
    ENCODING_UNROLL
    for (int i = 0; i < Result::count; ++i) totals.values[i] = at.load(sums + i * channels);
    for (; at.row < end; ++at.row) {
      const Result terms = apply();
      ENCODING_UNROLL
      for (int i = 0; i < Result::count; ++i) totals.values[i] += terms.values[i];
    }
    ENCODING_UNROLL
    for (int i = 0; i < Result::count; ++i) at.store(sums + i * channels, totals.values[i]);
  }
}

/// Runs rows [begin, end) from channel `first` on. A sum's terms are added to `sums[term][channel]`
/// in the rows' order.
template <StagedKernel K>
__attribute__((flatten, noinline)) void run_columns(const K& shared, const Shape shape, Index begin,
                                                    Index end, Index first, float* sums) {
  constexpr int half_width = simd_width / 2;
  const K kernel = shared;
  const Index channels = shape.channels;
  const Index area = shape.size().area();
  for (Index row = begin, image = begin / area; row < end;) {
    if (row == (image + 1) * area) ++image;
    const Index stop = std::min({row + column_rows, end, (image + 1) * area});
    Index channel = first;
    for (; channel + simd_width <= channels; channel += simd_width) {
      run_column(kernel, Site<simd_width>{image, 0, 0, row, channel}, stop, sums, channels);
    }
    // Networks mostly have channels in eights, which leaves half of the widest vectors.
    if constexpr (half_width == 8) {
      if (channel + half_width <= channels) {
        run_column(kernel, Site<half_width>{image, 0, 0, row, channel}, stop, sums, channels);
        channel += half_width;
      }
    }
    for (; channel < channels; ++channel) {
      run_column(kernel, Site<1>{image, 0, 0, row, channel}, stop, sums, channels);
    }
    row = stop;
  }
}

}  // namespace encoding::detail
