#pragma once

// A 1x1 convolution that skips the zeros of its input. It gives the bits of `convolve_by_taps`.

#include <algorithm>
#include <array>
#include <cstdint>

#include "encoding/backend/cpu/convolution/correlation.hpp"
#include "encoding/backend/cpu/convolution/skipping_product.hpp"

namespace encoding::detail {

/// Copies up to `strip_depth` values, in whole packs, and returns their marks.
inline Marks copy_and_mark(const float* from, Index count, float* to) {
  const auto part = [&](Index first, int length) {
    std::uint32_t bits = 0;
#pragma omp simd reduction(| : bits)
    for (int k = 0; k < length; ++k) {
      const float value = from[first + k];
      to[first + k] = value;
      bits |= static_cast<std::uint32_t>(value != 0) << k;
    }
    return Marks{bits} << first;
  };
  Marks marks = 0;
  Index first = 0;
  for (; first + 32 <= count; first += 32) marks |= part(first, 32);
  for (; first < count; first += simd_width) marks |= part(first, simd_width);
  return marks;
}

/// One thread's task in a 1x1 convolution that skips zeros: some output pixels and channels, summed
/// over all input channels.
class SkippingTask {
  static constexpr Index most_strips = ceil_div(block_depth, strip_depth);

 public:
  static constexpr Index most_rows = 240;
  static constexpr Index scratch_floats = most_rows * (most_strips * strip_depth + strip_columns);

  SkippingTask(const Correlation& problem, Span rows, Span outputs, float* scratch)
      : problem_(&problem),
        rows_(rows),
        outputs_(outputs),
        sums_(scratch),
        inputs_(scratch + most_rows * strip_columns) {}

  void run() {
    const Index inputs = problem_->convolution.input.channels;
    const Index depth = summed_inputs(inputs);
    for (Index first = 0; first < inputs; first += depth) {
      const Span in{first, std::min(depth, inputs - first)};
      const Span next{first + in.count, std::min(depth, inputs - first - in.count)};
      gather(in);
      for (Index out = 0; out < outputs_.count; out += strip_columns) multiply(in, next, out);
    }
  }

 private:
  struct Finish {
    Rows<float> y;
    ConvolutionTail tail;
    Index first_row;
    Index first_channel;
    Index last_row;
    bool accumulate;
    bool has_tail;

    ENCODING_INLINE void operator()(Index i, StripRow values) const {
      constexpr Index lead = 4;  // rows between the fetch of a result's place and its use
      const Index row = first_row + i;
      const Index ahead = std::min(row + lead, last_row);
      float* const to = y.at(row, first_channel);
      fetch(y.at(ahead, first_channel));
      if (accumulate) {
        ENCODING_UNROLL
        for (Index j = 0; j < strip_packs; ++j) values[j] += Vector::load(to + j * simd_width);
      }
      if (has_tail) {
        if (const float* const residual = float_residual(tail, ahead, first_channel))
          fetch(residual);
        ENCODING_UNROLL
        for (Index j = 0; j < strip_packs; ++j)
          values[j] = with_tail(tail, values[j], row, first_channel + j * simd_width);
      }
      ENCODING_UNROLL
      for (Index j = 0; j < strip_packs; ++j) values[j].store(to + j * simd_width);
    }

    ENCODING_INLINE static void fetch(const float* strip) {
      ENCODING_UNROLL
      for (Index j = 0; j < strip_columns; j += line_floats) __builtin_prefetch(strip + j);
    }
  };

  void gather(Span in) {
    constexpr Index lead = 2;
    for (Index i = 0; i < rows_.count; ++i) {
      const float* const row = problem_->x.at(rows_.first + i, in.first);
      const float* const ahead =
          problem_->x.at(rows_.first + std::min(i + lead, rows_.count - 1), in.first);
      for (Index k = 0; k < in.count; k += line_floats) __builtin_prefetch(ahead + k);
      for (Index k = 0; k < in.count; k += strip_depth) {
        const Index place = k / strip_depth * rows_.count + i;
        marks_[place] = copy_and_mark(row + k, std::min(strip_depth, in.count - k),
                                      inputs_ + place * strip_depth);
      }
    }
  }

  /// Queues for prefetching the inputs of one of `pieces` equal parts of the task's rows.
  void fetch_inputs(Lookahead& soon, Span in, Index piece, Index pieces) const {
    const Index end = rows_.count * (piece + 1) / pieces;
    for (Index i = rows_.count * piece / pieces; i < end; ++i) {
      soon.add(problem_->x.at(rows_.first + i, in.first), in.count);
    }
  }

  void multiply(Span in, Span next, Index out) const {
    const PackedFilter& filter = *problem_->filter;
    const Index channel = outputs_.first + out;
    const Index strips = ceil_div(in.count, strip_depth);
    const Finish finish{problem_->y,
                        problem_->tail,
                        rows_.first,
                        channel,
                        rows_.first + rows_.count - 1,
                        problem_->accumulate || in.first > 0,
                        next.count == 0 && !is_empty(problem_->tail)};
    for (Index strip = 0; strip < strips; ++strip) {
      const bool is_last = strip == strips - 1;
      Lookahead soon;
      if (!is_last) {
        const Index k = (strip + 1) * strip_depth;
        fetch_weights(soon, {in.first + k, in.count - k}, channel);
      } else if (out + strip_columns < outputs_.count) {
        fetch_weights(soon, in, channel + strip_columns);
      } else {
        fetch_weights(soon, next, outputs_.first);
      }
      fetch_inputs(soon, next, out / strip_columns * strips + strip,
                   outputs_.count / strip_columns * strips);

      const Index place = strip * rows_.count;
      const MarkedRows<strip_depth, 1> a{inputs_ + place * strip_depth, &marks_[place],
                                         rows_.count};
      const float* const b = filter.at(0, 0, in.first + strip * strip_depth, channel);
      const StripSums sums{sums_, strip > 0};
      if (is_last) {
        multiply_strip(a, b, filter.panel_pitch(), sums, soon.lines(), finish);
      } else {
        multiply_strip(a, b, filter.panel_pitch(), sums, soon.lines(), sums);
      }
    }
  }

  void fetch_weights(Lookahead& soon, Span in, Index channel) const {
    for (Index j = 0; j < strip_columns; j += tile_columns) {
      soon.add(problem_->filter->at(0, 0, in.first, channel + j),
               std::min(in.count, strip_depth) * tile_columns);
    }
  }

  const Correlation* problem_;
  Span rows_;
  Span outputs_;
  float* sums_;
  float* inputs_;
  std::array<Marks, most_strips * most_rows> marks_{};
};

inline bool can_skip_zeros(const Correlation& problem) {
  const Convolution& convolution = problem.convolution;
  return convolution.kernel == 1 && convolution.stride == 1 && convolution.padding == 0 &&
         convolution.groups == 1 && convolution.out_channels % strip_columns == 0;
}

inline void convolve_skipping(const ThreadsAndScratch& resources, const Correlation& problem) {
  const Index rows = problem.convolution.input.rows();
  const Index outputs = problem.convolution.out_channels;
  constexpr Index most_columns = 1024;  // over which the cost of marking is spread
  const Index columns = even_piece(outputs, most_columns, strip_columns);
  const Index blocks = ceil_div(outputs, columns);
  // Each thread gets several tasks, to balance the load, as long as there are rows enough.
  const Index tasks = resources.threads == 1 ? 1 : Index{4} * resources.threads;
  const Index fair_rows = ceil_div(rows * blocks, tasks);
  const Index task_rows =
      even_piece(rows, std::clamp<Index>(fair_rows, 48, SkippingTask::most_rows), 1);
  const Scratch scratch(resources, resources.threads * SkippingTask::scratch_floats);
  parallel_for(resources.threads, ceil_div(rows, task_rows) * blocks, [&](Index task, int thread) {
    const Index first = task / blocks * task_rows;
    const Index out = task % blocks * columns;
    SkippingTask(problem, {first, std::min(task_rows, rows - first)},
                 {out, std::min(columns, outputs - out)},
                 scratch.data() + thread * SkippingTask::scratch_floats)
        .run();
  });
}

}  // namespace encoding::detail
