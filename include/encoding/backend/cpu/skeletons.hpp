#pragma once

// The loops that run kernels on the CPU: SIMD over channels, threads over rows.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <vector>

#include "encoding/backend/cpu/parallel.hpp"
#include "encoding/backend/cpu/staged_columns.hpp"
#include "encoding/core/backend.hpp"

namespace encoding::detail {

/// Elements in one task: enough to hide the cost of handing it out.
inline constexpr Index task_elements = 32768;

/// Calls `visit(site)` for the packs of rows [begin, end), in memory order. Without `Singles`, the
/// shape's channels are whole packs.
template <bool Packs, bool Singles, class Visit>
ENCODING_INLINE void visit_sites(const Shape& shape, Index begin, Index end, const Visit& visit) {
  const Index channels = shape.channels;
  if (channels == 0) return;
  Index x = begin % shape.width;
  Index y = begin / shape.width % shape.height;
  Index image = begin / shape.size().area();
  for (Index row = begin; row < end; ++row) {
    Index channel = 0;
    if constexpr (Packs) {
      for (; channel + simd_width <= channels; channel += simd_width) {
        visit(Site<simd_width>{image, y, x, row, channel});
      }
    }
    if constexpr (Singles) {
      for (; channel < channels; ++channel) {
        if constexpr (Packs) keep_loop_plain();
        visit(Site<1>{image, y, x, row, channel});
      }
    }
    if (++x < shape.width) continue;
    x = 0;
    if (++y < shape.height) continue;
    y = 0;
    ++image;
  }
}

// Only the loops over sites are compiled for each kernel. They copy the kernel and take the shape
// by value: the compiler then knows that no store changes them.
using MapRows = void (*)(const void* kernel, Shape shape, Index begin, Index end);
using SumRows = void (*)(const void* kernel, Shape shape, Index begin, Index end, float* block,
                         double* totals);

template <MapKernel K>
__attribute__((flatten)) void map_rows(const void* shared, const Shape shape, Index begin,
                                       Index end) {
  const K kernel = *static_cast<const K*>(shared);
  const Index ordered = channels_in_order<K>(shape.channels);
  visit_sites<std::invocable<const K, Site<simd_width>>, !StagedKernel<K>>(
      shape.with_channels(ordered), begin, end, kernel);
  if constexpr (StagedKernel<K>) {
    if (ordered < shape.channels)
      run_columns(*static_cast<const K*>(shared), shape, begin, end, ordered, nullptr);
  }
}

ENCODING_OUT_OF_LINE inline void map_in_pieces(int threads, const Shape& shape, const void* kernel,
                                               MapRows map) {
  if (shape.count() == 0) return;
  parallel_ranges(threads, shape.rows(),
                  ceil_div(task_elements, std::max<Index>(shape.channels, 8)),
                  [&](Index begin, Index end) { map(kernel, shape, begin, end); });
}

template <MapKernel K>
void cpu_map(int threads, const Shape& shape, const K& kernel) {
  map_in_pieces(threads, shape, &kernel, map_rows<K>);
}

/// Adds a block's sums to the totals, and clears them.
ENCODING_OUT_OF_LINE inline void drain(float* block, Index count, double* totals) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    totals[i] += block[i];
    block[i] = 0;
  }
}

/// Adds the terms of rows [begin, end) to `totals[term][channel]`. Short blocks of rows are summed
/// in fp32 and the blocks in fp64, so the error does not grow with the rows. `block` holds zeros.
template <SumKernel K>
__attribute__((flatten)) void sum_row_range(const void* shared, const Shape shape, Index begin,
                                            Index end, float* block, double* totals) {
  constexpr Index block_rows = 32;
  const K kernel = *static_cast<const K*>(shared);
  const Index ordered = channels_in_order<K>(shape.channels);
  for (Index first = begin; first < end; first += block_rows) {
    const Index stop = std::min(first + block_rows, end);
    visit_sites<true, !StagedKernel<K>>(shape.with_channels(ordered), first, stop, [&](auto at) {
      const auto terms = kernel(at);
      ENCODING_UNROLL
      for (int term = 0; term < sum_count<K>; ++term) {
        float* const sums = block + term * shape.channels;
        at.store(sums, at.load(sums) + terms.values[term]);
      }
    });
    if constexpr (StagedKernel<K>) {
      if (ordered < shape.channels)
        run_columns(*static_cast<const K*>(shared), shape, first, stop, ordered, block);
    }
    drain(block, sum_count<K> * shape.channels, totals);
  }
}

/// The pieces depend on the shape alone, so the sums do not depend on the threads.
ENCODING_OUT_OF_LINE inline void sum_in_pieces(int threads, const Shape& shape, Index segments,
                                               Index terms, const void* kernel, SumRows sum,
                                               float* sums) {
  constexpr Index most_pieces = 128;
  const Index count = terms * shape.channels;
  if (shape.count() == 0) {
    std::fill_n(sums, segments * count, 0.0F);
    return;
  }
  const Index rows = shape.rows() / segments;
  const Index piece_rows = std::max({ceil_div(rows, ceil_div(most_pieces, segments)),
                                     ceil_div(task_elements, shape.channels), Index{128}});
  const Index pieces = ceil_div(rows, piece_rows);
  const Index pitch = round_up(count, 32);  // threads keep to their own cache lines
  std::vector<double> partial(static_cast<std::size_t>(segments * pieces * pitch));
  std::vector<float> blocks(static_cast<std::size_t>(threads * (pitch + 32)));
  parallel_for(threads, segments * pieces, [&](Index task, int thread) {
    const Index start = task / pieces * rows;
    const Index begin = start + task % pieces * piece_rows;
    sum(kernel, shape, begin, std::min(begin + piece_rows, start + rows),
        blocks.data() + thread * (pitch + 32), partial.data() + task * pitch);
  });
  for (Index segment = 0; segment < segments; ++segment) {
    double* const totals = partial.data() + segment * pieces * pitch;
    for (Index piece = 1; piece < pieces; ++piece) {
#pragma omp simd
      for (Index i = 0; i < count; ++i) totals[i] += totals[piece * pitch + i];
    }
    for (Index i = 0; i < count; ++i) sums[segment * count + i] = static_cast<float>(totals[i]);
  }
}

template <SumKernel K>
void cpu_sum_rows(int threads, const Shape& shape, Index segments, const K& kernel, float* sums) {
  sum_in_pieces(threads, shape, segments, sum_count<K>, &kernel, sum_row_range<K>, sums);
}

template <IndexKernel K>
void cpu_for_each(int threads, Index count, const K& shared) {
  parallel_ranges(threads, count, 4096, [&](Index begin, Index end) {
    const K kernel = shared;
    for (Index i = begin; i < end; ++i) kernel(i);
  });
}

template <TeamKernel K>
__attribute__((flatten)) void whole_rows(const void* shared, const Shape /*shape*/, Index begin,
                                         Index end) {
  const K kernel = *static_cast<const K*>(shared);
  for (Index row = begin; row < end; ++row) kernel(row, TeamOfOne{});
}

template <TeamKernel K>
void cpu_for_each_row(int threads, const Shape& shape, const K& kernel) {
  // A row of no channels still gets its call, which may write a sum of 0.
  map_in_pieces(threads, shape.with_channels(std::max<Index>(shape.channels, 1)), &kernel,
                whole_rows<K>);
}

}  // namespace encoding::detail
