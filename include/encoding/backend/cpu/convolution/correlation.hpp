#pragma once

// What our own convolution algorithms share: the problem, its packed filter, and its tail.

#include <algorithm>
#include <cstddef>
#include <memory>

#include "encoding/backend/cpu/convolution/product.hpp"
#include "encoding/backend/cpu/float_blocks.hpp"
#include "encoding/backend/cpu/partial_packs.hpp"
#include "encoding/core/convolution.hpp"
#include "encoding/tensor/storage.hpp"

namespace encoding::detail {

/// A rank's threads and scratch memory.
struct ThreadsAndScratch {
  int threads;
  std::shared_ptr<CachingAllocator> allocator;
};

/// Uninitialised floats from the caching allocator.
class Scratch {
 public:
  Scratch(const ThreadsAndScratch& resources, Index count)
      : storage_(resources.allocator, static_cast<std::size_t>(count) * sizeof(float)),
        data_(reinterpret_cast<float*>(storage_.mutable_data())) {}

  [[nodiscard]] float* data() const { return data_; }

 private:
  Storage storage_;
  float* data_;
};

/// A pointer to NHWC pixels, with the stride from one pixel's channels to the next's.
template <class T>
struct Rows {
  T* data;
  Index stride;

  [[nodiscard]] ENCODING_INLINE T* at(Index row, Index channel) const {
    return data + row * stride + channel;
  }
};

/// A range of indices: one block of a loop that is cut up to fit the caches.
struct Span {
  Index first;
  Index count;
};

inline Index group_inputs(const Convolution& convolution) {
  return convolution.input.channels / convolution.groups;
}
inline Index group_outputs(const Convolution& convolution) {
  return convolution.out_channels / convolution.groups;
}

/// Whether a group's inputs and outputs fill whole vectors, as most of our algorithms need.
inline bool has_whole_packs(const Convolution& convolution) {
  return group_inputs(convolution) % simd_width == 0 &&
         group_outputs(convolution) % simd_width == 0;
}

/// How many of `inputs` a direct convolution sums before it adds to y. This sets the rounding, so
/// the dense and the skipping product share it.
inline Index summed_inputs(Index inputs) { return even_piece(inputs, block_depth, line_floats); }

/// At stride 1 the data gradient is itself a convolution, by the flipped and transposed filter.
inline Convolution transposed(Convolution convolution) {
  const Index in_channels = convolution.input.channels;
  convolution.input = convolution.output();
  convolution.out_channels = in_channels;
  convolution.padding = convolution.span() - 1 - convolution.padding;
  return convolution;
}

/// The outputs along one axis for which a filter tap falls inside the image.
struct TapRange {
  Index begin;
  Index end;
  Index offset;  // input = output * stride + offset

  TapRange(const Convolution& convolution, Index tap, Index inputs, Index outputs)
      : begin(ceil_div(std::max<Index>(convolution.padding - tap * convolution.dilation, 0),
                       convolution.stride)),
        offset(tap * convolution.dilation - convolution.padding) {
    end = std::max(begin, std::min(outputs, ceil_div(std::max<Index>(inputs - offset, 0),
                                                     convolution.stride)));
  }
  [[nodiscard]] Index length() const { return end - begin; }
};

/// Weights as the B of a product: for each group and panel of outputs, taps x inputs rows.
class PackedFilter {
 public:
  /// With `flipped`, `convolution` is the transposed one, and the weights are its original's.
  PackedFilter(const ThreadsAndScratch& resources, const Convolution& convolution,
               const float* weights, bool flipped)
      : inputs_(group_inputs(convolution)),
        taps_(convolution.kernel * convolution.kernel),
        panels_(ceil_div(group_outputs(convolution), tile_columns)),
        values_(resources, convolution.groups * panels_ * panel_pitch()) {
    const Index outputs = group_outputs(convolution);
    const Index blocks = ceil_div(inputs_, block_depth);
    parallel_for(resources.threads, convolution.groups * panels_ * blocks, [&](Index task, int) {
      const Index group = task / blocks / panels_;
      const Index out = task / blocks % panels_ * tile_columns;
      const Index in = task % blocks * block_depth;
      const Index columns = std::min<Index>(tile_columns, outputs - out);
      const Index depth = std::min<Index>(block_depth, inputs_ - in);
      const float* const own = weights + group * outputs * taps_ * inputs_;
      for (Index tap = 0; tap < taps_; ++tap) {
        float* const to = at(group, tap, in, out);
        if (flipped) {
          const float* const from = own + (in * taps_ + taps_ - 1 - tap) * outputs + out;
          for (Index k = 0; k < depth; ++k) {
            for (Index j = 0; j < columns; j += simd_width) {
              load_lanes(from + k * taps_ * outputs + j, std::min<Index>(simd_width, columns - j))
                  .store(to + k * tile_columns + j);
            }
          }
        } else {
          transpose(own + (out * taps_ + tap) * inputs_ + in, taps_ * inputs_, columns, depth, to);
        }
        // Winograd transforms whole panels, and leftover bits could be slow subnormal numbers.
        for (Index k = 0; k < depth && columns < tile_columns; ++k) {
          std::fill_n(to + k * tile_columns + columns, tile_columns - columns, 0.0F);
        }
      }
    });
  }

  [[nodiscard]] Index panel_pitch() const { return taps_ * inputs_ * tile_columns; }
  [[nodiscard]] float* at(Index group, Index tap, Index in, Index out) const {
    return values_.data() + (group * panels_ + out / tile_columns) * panel_pitch() +
           (tap * inputs_ + in) * tile_columns + out % tile_columns;
  }

 private:
  /// Each pass fills whole lines of the panel, and reads all its rows side by side.
  __attribute__((flatten)) static void transpose(const float* from, Index stride, Index columns,
                                                 Index depth, float* to) {
    if (columns % 4 != 0 || depth % 4 != 0) {
      return copy_transposed({from, stride}, columns, depth, {to, tile_columns});
    }
    for (Index k = 0; k < depth; k += 4) {
      for (Index j = 0; j < columns; j += 4) {
        if (k % line_floats == 0) fetch_ahead(from + j * stride + k, stride);
        transpose_square({from, stride}, j, k, {to, tile_columns}, 1);
      }
    }
  }
  ENCODING_INLINE static void fetch_ahead(const float* corner, Index stride) {
    for (Index row = 0; row < 4; ++row) __builtin_prefetch(corner + row * stride + 3 * line_floats);
  }

  Index inputs_;
  Index taps_;
  Index panels_;
  Scratch values_;
};

inline bool is_empty(const ConvolutionTail& tail) {
  return tail.bias == nullptr && !tail.residual && tail.activation.is_identity();
}

ENCODING_INLINE Vector with_tail(const ConvolutionTail& tail, Vector value, Index row,
                                 Index channel) {
  if (tail.bias != nullptr) value += Vector::load(tail.bias + channel);
  if (tail.residual) value += tail.residual.load<simd_width>(row, channel);
  return tail.activation(value);
}

/// The address of the residual that is added to these outputs, for prefetching; null unless there
/// is one in fp32.
ENCODING_INLINE const float* float_residual(const ConvolutionTail& tail, Index row, Index channel) {
  const Source& residual = tail.residual;
  if (!residual || residual.type != ElementType::float32) return nullptr;
  return Rows<const float>{static_cast<const float*>(residual.data), residual.stride}.at(row,
                                                                                         channel);
}

/// The operands of a forward convolution. A data gradient is computed as one too, with flipped
/// weights.
struct Correlation {
  Convolution convolution;
  Rows<const float> x;
  const PackedFilter* filter;
  Rows<float> y;
  bool accumulate;
  ConvolutionTail tail;
};

/// The operands of a weight gradient. The result is added to `d_weights`.
template <class Element>
struct WeightGradient {
  Convolution convolution;
  Rows<const Element> x;
  Rows<const Element> dy;
  float* d_weights;
};

/// Adds the gradients of some shares of the pixels, `count` floats each, to `d_weights`. They are
/// added in order, so the threads change no bit.
inline void add_shares(const ThreadsAndScratch& resources, const float* parts, Index shares,
                       Index count, float* d_weights) {
  parallel_ranges(resources.threads, count, 8192, [&](Index begin, Index end) {
    for (Index share = 0; share < shares; ++share) {
      const float* const part = parts + share * count;
#pragma omp simd
      for (Index i = begin; i < end; ++i) d_weights[i] += part[i];
    }
  });
}

}  // namespace encoding::detail
