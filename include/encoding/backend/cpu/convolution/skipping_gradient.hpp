#pragma once

// A weight gradient that skips the zeros of x. It gives the bits of `DenseGradient`.

#include <algorithm>
#include <array>

#include "encoding/backend/cpu/convolution/skipping_product.hpp"
#include "encoding/backend/cpu/convolution/tap_gradients.hpp"

namespace encoding::detail {

inline bool can_skip_zeros(const WeightGradient<float>& problem) {
  return group_outputs(problem.convolution) % strip_columns == 0;
}

/// Only the left operand's zeros can be skipped, so this works on the transposed sums.
class SkippingGradient {
  static constexpr Index x_pitch = odd_lines(block_columns);
  static constexpr Index most_strips = ceil_div(gradient_depth, strip_depth);
  static constexpr Index panel_floats = gradient_outputs / tile_columns * gradient_panel_pitch;

 public:
  using Operands = FloatOperands;
  static constexpr Index scratch_floats =
      gradient_depth * x_pitch + panel_floats + block_columns * (strip_columns + gradient_outputs);

  SkippingGradient(const Target& sums, Index inputs, float* scratch)
      : sums_(sums),
        inputs_(inputs),
        x_(scratch),
        panels_(x_ + gradient_depth * x_pitch),
        partial_(panels_ + panel_floats),
        transposed_(partial_ + block_columns * strip_columns) {
    for_each_sum([](const float& sum, float& transposed) { transposed = sum; });
  }

  void pack(const PixelBlock<Operands>& block) {
    strips_ = ceil_div(block.count, strip_depth);
    const Index inputs = inputs_;
    marks_.fill(0);
    for (Index k = 0; k < block.count; ++k) {
      const float* const from = block.x[k];
      float* const to = x_ + k * x_pitch;
      Marks* const marks = &marks_[k / strip_depth * block_columns];
      const Marks bit = Marks{1} << k % strip_depth;
#pragma omp simd
      for (Index i = 0; i < inputs; ++i) {
        to[i] = from[i];
        marks[i] |= from[i] != 0 ? bit : 0;
      }
      pack_panel_row<Operands>(&block.dy[k], sums_.rows, k, panels_);
    }
  }

  void multiply(const PixelBlock<Operands>& next) const {
    BlockFetcher<Operands> fetch{&next, inputs_, sums_.rows, sums_.rows / strip_columns * strips_};
    for (Index out = 0; out < sums_.rows; out += strip_columns) {
      for (Index strip = 0; strip < strips_; ++strip) {
        Lookahead soon;
        fetch(soon);
        const Index k = strip * strip_depth;
        const MarkedRows<1, x_pitch> a{x_ + k * x_pitch, &marks_[strip * block_columns], inputs_};
        const float* const b =
            panels_ + out / tile_columns * gradient_panel_pitch + k * tile_columns;
        const StripSums partial{partial_, strip > 0};
        if (strip == strips_ - 1) {
          multiply_strip(a, b, gradient_panel_pitch, partial, soon.lines(),
                         AddTo{transposed_ + out * inputs_});
        } else {
          multiply_strip(a, b, gradient_panel_pitch, partial, soon.lines(), partial);
        }
      }
    }
  }

  void finish() const {
    for_each_sum([](float& sum, const float& transposed) { sum = transposed; });
  }

 private:
  struct AddTo {
    float* strip;

    ENCODING_INLINE void operator()(Index row, const StripRow& values) const {
      ENCODING_UNROLL
      for (Index j = 0; j < strip_packs; ++j) {
        float* const to = strip + row * strip_columns + j * simd_width;
        (values[j] + Vector::load(to)).store(to);
      }
    }
  };

  /// `transposed_` holds one strip of outputs after the other.
  template <class Visit>
  void for_each_sum(const Visit& visit) const {
    for (Index out = 0; out < sums_.rows; out += strip_columns) {
      for (Index in = 0; in < inputs_; in += simd_width) {
        float* const corner = transposed_ + out * inputs_ + in * strip_columns;
        for (Index j = 0; j < strip_columns; ++j) {
          float* const row = sums_.data + (out + j) * sums_.stride + in;
          for (Index i = 0; i < simd_width; ++i) visit(row[i], corner[i * strip_columns + j]);
        }
      }
    }
  }

  Target sums_;
  Index inputs_;
  float* x_;
  float* panels_;
  float* partial_;
  float* transposed_;
  Index strips_ = 0;
  std::array<Marks, most_strips * block_columns> marks_{};
};

}  // namespace encoding::detail
