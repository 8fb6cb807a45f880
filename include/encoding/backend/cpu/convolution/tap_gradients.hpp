#pragma once

// The weight gradient as one matrix product for each filter tap: dW = dy transposed times x, over
// the pixels where the tap falls inside the image.

#include <algorithm>
#include <array>

#include "encoding/backend/cpu/convolution/correlation.hpp"
#include "encoding/backend/cpu/convolution/gradient_operands.hpp"
#include "encoding/backend/cpu/convolution/skipping_product.hpp"

namespace encoding::detail {

inline constexpr Index gradient_depth = 160;
inline constexpr Index gradient_outputs = 512;
inline constexpr Index gradient_panel_pitch = odd_lines(gradient_depth * tile_columns);

/// The rows of x and dy at some pixels, from a task's first channels on.
template <class Operands>
struct PixelBlock {
  static constexpr Index capacity = gradient_depth * Operands::pixels;

  std::array<const typename Operands::Element*, capacity> x{};
  std::array<const typename Operands::Element*, capacity> dy{};
  Index count = 0;
};

/// Copies the channels of one word's pixels to row `k` of panels.
template <class Operands>
void pack_panel_row(const typename Operands::Element* const* pixels, Index channels, Index k,
                    float* panels) {
  for (Index j = 0; j < channels; j += simd_width) {
    Operands::load(pixels, j).store(panels + j / tile_columns * gradient_panel_pitch +
                                    k * tile_columns + j % tile_columns);
  }
}

/// Spreads the fetching of a block's rows over a number of steps.
template <class Operands>
struct BlockFetcher {
  const PixelBlock<Operands>* block;
  Index inputs;
  Index outputs;
  Index steps;
  Index step = 0;
  Index fetched = 0;

  void operator()(Lookahead& soon) {
    for (++step; fetched * steps < step * block->count; ++fetched) {
      soon.add(block->x[fetched], inputs);
      soon.add(block->dy[fetched], outputs);
    }
  }
};

/// Adds the terms of blocks of pixels to `sums`. A block is copied first, because rows a power of
/// two apart evict each other, and the next one is fetched during the product.
template <class Kind>
class DenseGradient {
  static constexpr Index dy_pitch = odd_lines(gradient_outputs);

 public:
  using Operands = Kind;
  static constexpr Index scratch_floats =
      gradient_depth * dy_pitch + block_columns / tile_columns * gradient_panel_pitch;

  DenseGradient(const Target& sums, Index inputs, float* scratch)
      : sums_(sums), inputs_(inputs), dy_(scratch), panels_(scratch + gradient_depth * dy_pitch) {}

  void pack(const PixelBlock<Operands>& block) {
    words_ = block.count / Operands::pixels;
    const Index outputs = sums_.rows;
    for (Index k = 0; k < words_; ++k) {
      float* const dy = dy_ + k * dy_pitch;
      for (Index j = 0; j < outputs; j += simd_width) {
        Operands::load(&block.dy[k * Operands::pixels], j).store(dy + j);
      }
      std::fill_n(dy + outputs, tile_rows, 0.0F);
      pack_panel_row<Operands>(&block.x[k * Operands::pixels], inputs_, k, panels_);
    }
  }

  void multiply(const PixelBlock<Operands>& next) const {
    const Index tiles = ceil_div(sums_.rows, tile_rows) * ceil_div(inputs_, tile_columns);
    multiply_transposed<typename Operands::Products>(
        {dy_, dy_pitch}, {panels_, gradient_panel_pitch, words_, inputs_}, sums_,
        BlockFetcher<Operands>{&next, inputs_, sums_.rows, tiles});
  }

  void finish() const {}

 private:
  Target sums_;
  Index inputs_;
  float* dy_;
  float* panels_;
  Index words_ = 0;
};

/// One tap's gradient for a block of channels. `Gradient` multiplies, as `DenseGradient` does.
template <class Gradient>
class TapGradient {
  using Operands = typename Gradient::Operands;
  using Element = typename Operands::Element;
  using Block = PixelBlock<Operands>;

 public:
  TapGradient(const WeightGradient<Element>& problem, Index tap, Span inputs, Span outputs)
      : problem_(&problem),
        inputs_(inputs),
        outputs_(outputs),
        ys_(problem.convolution, tap / problem.convolution.kernel, problem.convolution.input.height,
            problem.convolution.output().height),
        xs_(problem.convolution, tap % problem.convolution.kernel, problem.convolution.input.width,
            problem.convolution.output().width) {}

  /// Adds the terms of one share of the pixels to `sums`.
  void add(Index share, Index shares, const Target& sums, float* scratch) const {
    const Index pixels = problem_->convolution.input.batch * ys_.length() * xs_.length();
    const Index begin = pixels * share / shares;
    const Index end = pixels * (share + 1) / shares;
    if (begin == end) return;
    const Index most = even_piece(end - begin, Block::capacity, Operands::pixels);
    Gradient gradient(sums, inputs_.count, scratch);
    Block block;
    find(block, begin, std::min(most, end - begin));
    for (Index next = begin + most; block.count > 0; next += most) {
      gradient.pack(block);
      find(block, next, std::clamp<Index>(end - next, 0, most));
      gradient.multiply(block);
    }
    gradient.finish();
  }

 private:
  void find(Block& block, Index first, Index count) const {
    const Convolution& convolution = problem_->convolution;
    const Shape output = convolution.output();
    Index line = first / xs_.length();
    Index x = xs_.begin + first % xs_.length();
    Index k = 0;
    for (; k < count; x = xs_.begin, ++line) {
      const Index image = line / ys_.length();
      const Index y = ys_.begin + line % ys_.length();
      for (; x < xs_.end && k < count; ++x, ++k) {
        const Index source = convolution.input.row(image, y * convolution.stride + ys_.offset,
                                                   x * convolution.stride + xs_.offset);
        block.x[k] = problem_->x.at(source, inputs_.first);
        block.dy[k] = problem_->dy.at(output.row(image, y, x), outputs_.first);
      }
    }
    static constexpr std::array<Element, gradient_outputs> zeros{};
    for (; k % Operands::pixels != 0; ++k) block.x[k] = block.dy[k] = zeros.data();
    block.count = k;
  }

  const WeightGradient<Element>* problem_;
  Span inputs_;
  Span outputs_;
  TapRange ys_;
  TapRange xs_;
};

template <class Gradient>
void weight_gradient_by_taps(const ThreadsAndScratch& resources,
                             const WeightGradient<typename Gradient::Operands::Element>& problem) {
  const Convolution& convolution = problem.convolution;
  const Index inputs = group_inputs(convolution);
  const Index outputs = group_outputs(convolution);
  const Index taps = convolution.kernel * convolution.kernel;
  const Index columns = even_piece(inputs, block_columns, tile_columns);
  const Index rows = even_piece(outputs, gradient_outputs, strip_columns);
  const Index in_blocks = ceil_div(inputs, columns);
  const Index out_blocks = ceil_div(outputs, rows);
  const Index blocks = convolution.groups * taps * out_blocks * in_blocks;

  // With few blocks, threads also share the pixels, each into sums of its own.
  constexpr Index least_pixels = 512;
  const Index shares = resources.threads == 1
                           ? 1
                           : std::min(ceil_div(Index{4} * resources.threads, blocks),
                                      ceil_div(convolution.output().rows(), least_pixels));
  const Index count = convolution.weights().count();
  const Scratch others(resources, (shares - 1) * count);
  const Scratch scratch(resources, resources.threads * Gradient::scratch_floats);

  parallel_for(resources.threads, blocks * shares, [&](Index task, int thread) {
    const Index in = task % in_blocks * columns;
    const Index out = task / in_blocks % out_blocks * rows;
    const Index tap = task / in_blocks / out_blocks % taps;
    const Index group = task % blocks / (in_blocks * out_blocks * taps);
    const Index share = task / blocks;
    const Span ins{group * inputs + in, std::min(columns, inputs - in)};
    const Span outs{group * outputs + out, std::min(rows, outputs - out)};
    float* const all = share == 0 ? problem.d_weights : others.data() + (share - 1) * count;
    const Target sums{all + (outs.first * taps + tap) * inputs + in, taps * inputs, outs.count,
                      true};
    for (Index row = 0; share > 0 && row < outs.count; ++row) {
      std::fill_n(sums.data + row * sums.stride, ins.count, 0.0F);
    }
    TapGradient<Gradient>(problem, tap, ins, outs)
        .add(share, shares, sums, scratch.data() + thread * Gradient::scratch_floats);
  });

  if (shares > 1) add_shares(resources, others.data(), shares - 1, count, problem.d_weights);
}

}  // namespace encoding::detail
