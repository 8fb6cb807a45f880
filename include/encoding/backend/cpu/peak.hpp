#pragma once

#include <omp.h>

#include <algorithm>

#include "encoding/backend/cpu/convolution/correlation.hpp"
#include "encoding/backend/cpu/memory.hpp"

namespace encoding {

/// What a machine can do at best, to hold a profile against.
struct PeakRates {
  double flop_per_second = 0;  ///< in fp32
  double bytes_per_second = 0;
};

/// Times products within the L1 cache, and an update of 256 MiB in place, for about a second.
inline PeakRates measure_cpu_peaks(int threads) {
  using namespace detail;  // NOLINT(google-build-using-namespace)
  const auto fastest = [](const auto& work) {
    double least = HUGE_VAL;
    for (int trial = 0; trial < 8; ++trial) {
      const double start = omp_get_wtime();
      work();
      least = std::min(least, omp_get_wtime() - start);
    }
    return least;
  };
  constexpr Index count = Index{1} << 26U;
  constexpr Index grain = Index{1} << 16U;
  const Scratch scratch({threads, make_host_allocator(0)}, count);
  float* const values = scratch.data();
  parallel_ranges(threads, count, grain,
                  [&](Index begin, Index end) { std::fill(values + begin, values + end, 0.0F); });

  constexpr Index depth = 96;
  constexpr Index repeats = 100'000;
  const double product_seconds = fastest([&] {
    parallel_for(threads, threads, [&](Index task, int) {
      float* const own = values + task * grain;
      for (Index i = 0; i < repeats; ++i) {
        multiply_tile<FloatProducts, tile_packs>(
            Transposed{own, tile_rows}, {own, 0, depth, tile_columns},
            {own + grain / 2, tile_columns, tile_rows, false}, 0, {});
      }
    });
  });
  const double update_seconds = fastest([&] {
    parallel_ranges(threads, count, grain, [&](Index begin, Index end) {
      for (Index i = begin; i < end; i += simd_width)
        (Vector::load(values + i) + 1).store(values + i);
    });
  });
  return {2.0 * threads * repeats * depth * tile_rows * tile_columns / product_seconds,
          2.0 * count * sizeof(float) / update_seconds};
}

}  // namespace encoding
