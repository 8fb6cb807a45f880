#pragma once

// Winograd's method for narrow filters, as in a U-Net's decoder, and for any count of channels.
// Each thread takes a few tiles through all steps, so that they stay in its own cache.

#include <algorithm>
#include <deque>

#include "encoding/backend/cpu/convolution/narrow_tiles.hpp"

namespace encoding::detail::winograd {

/// The forward pass, and with flipped weights the data gradient.
class NarrowForward {
 public:
  NarrowForward(const ThreadsAndScratch& resources, const NarrowMethod& method,
                const Correlation& problem)
      : resources_(&resources),
        method_(method),
        problem_(problem),
        tiling_(problem.convolution, method.side),
        inputs_(group_inputs(problem.convolution)),
        outputs_(group_outputs(problem.convolution)),
        filters_(resources, method.points(), inputs_, outputs_) {}

  /// Whether the filter is small enough to read again for every block of tiles, and there are
  /// enough of those to go round. `Forward` rounds differently, so the threads have no say.
  static bool is_faster(const Convolution& convolution, Index tiles) {
    const Index inputs = group_inputs(convolution);
    const Index outputs = group_outputs(convolution);
    return std::max(inputs, outputs) <= block_columns && inputs * outputs <= Index{128} * 256 &&
           tiles >= 4 * narrow_rows;
  }

  void run() const {
    if (tiling_.count() == 0) return;
    std::deque<TileStrips> inputs;
    std::deque<PointStrips> products;
    for (int i = 0; i < resources_->threads; ++i) {
      inputs.emplace_back(*resources_, method_.points(), narrow_rows, inputs_);
      products.emplace_back(*resources_, method_.points(), narrow_rows, outputs_);
    }
    // A task has several blocks, so that it can fetch the next while it multiplies. With fewer
    // blocks than threads, tasks split the outputs, and each transforms the inputs for itself.
    const Index blocks = ceil_div(tiling_.count(), narrow_rows);
    const Index task_tiles =
        narrow_rows * std::clamp<Index>(blocks / (Index{8} * resources_->threads), 1, 16);
    const Index task_outputs =
        round_up(ceil_div(outputs_, ceil_div(resources_->threads, blocks)), simd_width);
    const Index across = ceil_div(outputs_, task_outputs);
    for (Index group = 0; group < problem_.convolution.groups; ++group) {
      transform_filters(group);
      const auto run_task = [&](Index task, int thread) {
        const Index tile = task / across * task_tiles;
        const Index out = task % across * task_outputs;
        run_tiles(group, {tile, std::min(task_tiles, tiling_.count() - tile)},
                  {out, std::min(task_outputs, outputs_ - out)}, inputs[thread], products[thread]);
      };
      parallel_for(resources_->threads, ceil_div(tiling_.count(), task_tiles) * across, run_task);
    }
  }

 private:
  void transform_filters(Index group) const {
    const Index tap_pitch = inputs_ * tile_columns;
    parallel_for(resources_->threads, ceil_div(outputs_, simd_width), [&](Index strip, int) {
      for (Index in = 0; in < inputs_; ++in) {
        const PackSquare<float> taps{problem_.filter->at(group, 0, in, strip * simd_width),
                                     3 * tap_pitch, tap_pitch};
        method_.from_filter(taps, method_.at_points(filters_, in, strip));
      }
    });
  }

  void run_tiles(Index group, Span all, Span outs, const TileStrips& inputs,
                 const PointStrips& products) const {
    const TiledMap x{&tiling_, tiling_.inputs(), problem_.x, {group * inputs_, inputs_}};
    const TiledMap y{&tiling_,
                     tiling_.outputs(),
                     {problem_.y.data, problem_.y.stride},
                     {group * outputs_ + outs.first, outs.count}};
    const auto filter = [&](Index point) {
      return filters_.at(point).from_strip(outs.first / simd_width);
    };
    for_tile_blocks(all, narrow_rows, [&](Span tiles, Span next) {
      x.transform(method_, method_.from_input, tiles, inputs);
      clear_rows_from(tiles.count, inputs.at(0));
      for (Index point = 0; point < method_.points(); ++point) {
        y.prefetch(tiles, point, method_.points());
        x.prefetch(next, point, method_.points());
        multiply_narrow<false>({inputs.at(point), filter(point), products.at(point), tiles.count,
                                inputs_, ceil_div(outs.count, simd_width), false,
                                filter((point + 1) % method_.points()).data});
      }
      for (Index tile = 0; tile < tiles.count; ++tile) {
        const Patch patch(tiling_, tiles.first + tile, tiling_.outputs());
        for_spans(outs.count, simd_width, [&](Span pack) {
          store(method_.at_points(products, tile, pack.first / simd_width), patch,
                {y.channels.first + pack.first, pack.count});
        });
      }
    });
  }

  /// A product reads past the last tile, where leftover bits could be slow subnormal numbers.
  void clear_rows_from(Index row, const StripMatrix<tile_pitch>& inputs) const {
    for (Index strip = 0; strip * simd_width < inputs_; ++strip) {
      std::fill(inputs.at(row, strip), inputs.at(narrow_rows, strip), 0.0F);
    }
  }

  void store(const PackSquare<float>& points, const Patch& patch, Span pack) const {
    const Rows<float> y = problem_.y;
    const bool is_changed = problem_.accumulate || !is_empty(problem_.tail);
    if (!is_changed && !problem_.tail.curve && patch.is_whole() && pack.count == simd_width) {
      return method_.to_output(points, patch.in(y, pack.first));
    }
    TileBuffer buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    method_.to_output(points, buffer.square(patch.side));
    if (is_changed) apply_tail(buffer, patch, pack);
    if (problem_.tail.curve) {
      problem_.tail.curve(buffer.values.data(), patch.side * patch.side * simd_width);
    }
    patch.for_pixels(buffer, [y, pack](Index row, const float* place) {
      store_lanes(Vector::load(place), y.at(row, pack.first), pack.count);
    });
  }

  void apply_tail(TileBuffer& buffer, const Patch& patch, Span pack) const {
    const Rows<float> y = problem_.y;
    const bool accumulate = problem_.accumulate;
    const ConvolutionTail tail = problem_.tail;
    patch.for_pixels(buffer, [&](Index row, float* place) {
      Vector value = Vector::load(place);
      if (accumulate) value += load_lanes(y.at(row, pack.first), pack.count);
      if (pack.count == simd_width) return with_tail(tail, value, row, pack.first).store(place);
      if (tail.bias != nullptr) value += load_lanes(tail.bias + pack.first, pack.count);
      value.store(place);
      for (Index lane = 0; tail.residual && lane < pack.count; ++lane) {
        keep_loop_plain();
        place[lane] += tail.residual.load<1>(row, pack.first + lane)[0];
      }
      tail.activation(Vector::load(place)).store(place);
    });
  }

  const ThreadsAndScratch* resources_;
  NarrowMethod method_;
  Correlation problem_;
  Tiling tiling_;
  Index inputs_;
  Index outputs_;
  PointStrips filters_;
};

}  // namespace encoding::detail::winograd
