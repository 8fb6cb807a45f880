#pragma once

// A convolution as one matrix product for each filter tap, over only the pixels where that tap
// falls inside the image. At wide dilations, that leaves out most of the work.

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "encoding/backend/cpu/convolution/correlation.hpp"

namespace encoding::detail {

/// The multiplications of `convolve_by_taps` for each pair of an input and an output channel.
inline Index products_by_taps(const Convolution& convolution) {
  const Shape input = convolution.input;
  const Shape output = convolution.output();
  Index vertical = 0;
  Index horizontal = 0;
  for (Index tap = 0; tap < convolution.kernel; ++tap) {
    vertical += TapRange(convolution, tap, input.height, output.height).length();
    horizontal += TapRange(convolution, tap, input.width, output.width).length();
  }
  return input.batch * vertical * horizontal;
}

/// One thread's task in a direct convolution: some output pixels and channels, summed over all
/// filter taps and input channels.
class TapTask {
 public:
  static constexpr Index most_tiles = 40;

  TapTask(const Correlation& problem, Index first_row, Index rows)
      : problem_(&problem), first_row_(first_row), rows_(rows) {}

  void run(Index group, Index out, Index columns) {
    const Convolution& convolution = problem_->convolution;
    const Index inputs = group_inputs(convolution);
    const Index channel = group * group_outputs(convolution) + out;
    const Index tiles = ceil_div(rows_, tile_rows);
    const Index taps = convolution.kernel * convolution.kernel;
    const Index depth = summed_inputs(inputs);
    std::array<bool, most_tiles> started{};
    started.fill(problem_->accumulate);
    for (Index tap = 0; tap < taps; ++tap) {
      find_sources(tap);
      for (Index in = 0; in < inputs; in += depth) {
        const Panels b{problem_->filter->at(group, tap, in, out), problem_->filter->panel_pitch(),
                       std::min(depth, inputs - in), columns};
        const bool last = tap == taps - 1 && in + depth >= inputs;
        const Index first_input = group * inputs + in;
        for (Index tile = 0; tile < tiles; ++tile) {
          const Index row = first_row_ + tile * tile_rows;
          const Target c{problem_->y.at(row, channel), problem_->y.stride,
                         std::min<Index>(tile_rows, rows_ - tile * tile_rows), started[tile]};
          if (touches_[tile] || (last && !started[tile])) {
            Lookahead soon;
            for (Index i = 0; last && i < c.rows; ++i) {
              const float* const residual = float_residual(problem_->tail, row + i, channel);
              if (residual != nullptr) soon.add(residual, columns);
            }
            soon.add(pointers(std::min(tile + 1, tiles - 1), first_input), b.depth);
            multiply_rows(pointers(tile, first_input), b, c, soon);
            started[tile] = true;
          }
          if (last && !is_empty(problem_->tail)) finish(c, row, channel, columns);
          for (Index i = 0; last && problem_->tail.curve && i < c.rows; ++i) {
            problem_->tail.curve(c.data + i * c.stride, columns);
          }
        }
      }
    }
  }

 private:
  void find_sources(Index tap) {
    const Convolution& convolution = problem_->convolution;
    const Shape input = convolution.input;
    const Shape output = convolution.output();
    const Index down = tap / convolution.kernel * convolution.dilation - convolution.padding;
    const Index across = tap % convolution.kernel * convolution.dilation - convolution.padding;
    touches_.fill(false);
    sources_.fill(nullptr);
    Index line = first_row_ / output.width;
    Index column = first_row_ % output.width;
    for (Index i = 0; i < rows_; column = 0, ++line) {
      const Index image = line / output.height;
      const Index y = line % output.height * convolution.stride + down;
      for (; column < output.width && i < rows_; ++column, ++i) {
        const Index x = column * convolution.stride + across;
        if (y < 0 || y >= input.height || x < 0 || x >= input.width) continue;
        sources_[i] = problem_->x.at(input.row(image, y, x), 0);
        touches_[i / tile_rows] = true;
      }
    }
  }

  [[nodiscard]] RowPointers pointers(Index tile, Index channel) const {
    static constexpr std::array<float, block_depth> padding{};
    RowPointers result{};
    for (int i = 0; i < tile_rows; ++i) {
      const float* const source = sources_[tile * tile_rows + i];
      result.rows[i] = source != nullptr ? source + channel : padding.data();
    }
    return result;
  }

  void finish(const Target& c, Index row, Index channel, Index columns) const {
    const ConvolutionTail tail = problem_->tail;
    for (Index i = 0; i < c.rows; ++i) {
      float* const values = c.data + i * c.stride;
      for (Index j = 0; j < columns; j += simd_width) {
        with_tail(tail, Vector::load(values + j), row + i, channel + j).store(values + j);
      }
    }
  }

  const Correlation* problem_;
  Index first_row_;
  Index rows_;
  std::array<const float*, most_tiles * tile_rows> sources_{};
  std::array<bool, most_tiles> touches_{};
};

inline void convolve_by_taps(const ThreadsAndScratch& resources, const Correlation& problem) {
  const Convolution& convolution = problem.convolution;
  const Index rows = convolution.output().rows();
  const Index outputs = group_outputs(convolution);
  const Index columns = even_piece(outputs, block_columns, tile_columns);
  const Index blocks = ceil_div(outputs, columns);
  const Index across = convolution.groups * blocks;
  // Each thread gets several tasks, to balance the load, as long as there are rows enough.
  const Index fair_tiles =
      ceil_div(ceil_div(rows, tile_rows) * across, Index{4} * resources.threads);
  const Index task_rows = even_piece(
      rows, std::clamp<Index>(fair_tiles, 4, TapTask::most_tiles) * tile_rows, tile_rows);
  parallel_for(resources.threads, ceil_div(rows, task_rows) * across, [&](Index task, int) {
    const Index first_row = task / across * task_rows;
    const Index out = task % blocks * columns;
    TapTask(problem, first_row, std::min(task_rows, rows - first_row))
        .run(task % across / blocks, out, std::min(columns, outputs - out));
  });
}

}  // namespace encoding::detail
