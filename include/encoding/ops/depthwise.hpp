#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/depthwise.hpp"
#include "encoding/ops/convolution.hpp"
#include "encoding/ops/onnx/convolution.hpp"

namespace encoding {
namespace detail {

/// Calls `launch(strips)` with the `Strips` that suit the convolution.
template <class Launch>
void with_strips(const DepthwiseGrid& grid, const Launch& launch) {
  if (grid.stride == 1) {
    if (grid.kernel == 3) return launch(Strips<3, 1>{});
    if (grid.kernel == 5) return launch(Strips<5, 1>{});
    if (grid.kernel == 7) return launch(Strips<7, 1>{});
  } else if (grid.stride == 2 && grid.dilation == 1) {
    if (grid.kernel == 3) return launch(Strips<3, 2>{});
    if (grid.kernel == 5) return launch(Strips<5, 2>{});
  }
  launch(Strips<0, 1>{});
}

template <Backend B>
Tensor depthwise_taps(Context<B>& context, const Tensor& weights, bool reversed) {
  const Index count = weights.shape().size().area();
  Tensor taps = context.empty({.width = count, .channels = weights.shape().batch});
  context.backend().map(taps.shape(), DepthwiseTaps{weights.data(), taps.sink(), count, reversed});
  return taps;
}

template <Backend B>
void run_depthwise(B& backend, const DepthwiseGrid& grid, Source x, const Tensor& taps,
                   const float* bias, Sink y) {
  with_strips(grid, [&]<int K, int S>(Strips<K, S> cut) {
    backend.map(grid.output.with_size({grid.output.height, cut.in_line(grid)}),
                Depthwise<K, S>{x, taps.data(), bias, y, grid});
  });
}

template <Backend B>
struct DepthwiseBackward {
  DepthwiseGrid grid;
  Saved x;
  Tensor weights;
  GradientSlot input;
  GradientSlot weight;
  GradientSlot bias;

  void operator()(Tape<B>& tape, const Tensor& dy) const {
    if (bias) give_row_sums(tape, bias, dy);
    if (weight) give_weight_gradient(tape, dy);
    if (input) give_input_gradient(tape, dy);
  }

  void give_weight_gradient(Tape<B>& tape, const Tensor& dy) const {
    const Source values = x.get().source();
    const auto pitch = static_cast<int>(round_up(grid.input.channels, max_of(B::pack_width, 8)));
    const Index channels = Index{grid.kernel} * pitch;
    const Tensor sums = tape.context().empty({1, 1, largest_depthwise_kernel, channels});
    with_strips(grid, [&]<int K, int S>(Strips<K, S> cut) {
      tape.backend().sum_rows({grid.output.batch, grid.output.height, cut.in_line(grid), channels},
                              1, DepthwiseTapGradient<K, S>{values, dy.source(), grid, pitch},
                              sums.mutable_data());
    });
    tape.backend().for_each(
        weights.shape().count(),
        DepthwiseWeightGradient{sums.data(), tape.gradient(weight), grid.kernel, pitch});
  }

  void give_input_gradient(Tape<B>& tape, const Tensor& dy) const {
    const Tensor taps = depthwise_taps(tape.context(), weights, grid.stride == 1);
    const Sink dx = tape.gradient(input);
    if (grid.stride == 1) {
      const int padding = grid.dilation * (grid.kernel - 1) - grid.padding;
      const DepthwiseGrid back{grid.output, grid.input, grid.kernel, 1, padding, grid.dilation};
      return run_depthwise(tape.backend(), back, dy.source(), taps, nullptr, dx);
    }
    with_strips(grid, [&]<int K, int S>(Strips<K, S> /*cut*/) {
      using Kernel = DepthwiseInputGradient<S == 2 ? K : 0>;
      tape.backend().map(grid.input.with_size({grid.input.height, Kernel::strips_in_line(grid)}),
                         Kernel{dy.source(), taps.data(), dx, grid});
    });
  }
};

template <Backend B>
Variable depthwise(Tape<B>& tape, const Variable& x, const PlainConvolution& layer) {
  const auto& [weight, bias, options] = layer;
  const Index channels = x.shape().channels;
  const Index kernel = weight.shape().height;
  require(weight.shape() == Shape{channels, kernel, kernel, 1} && options.groups == channels &&
              kernel <= largest_depthwise_kernel,
          "depthwise_conv2d: the input ", x.shape(), " wants ", channels,
          " groups and as many filters of at most 7 x 7, not ", options.groups,
          " groups and weights ", weight.shape());
  require_convolvable("depthwise_conv2d", x.value(), weight.value(), bias.value(), channels);
  const Convolution convolution = describe_convolution(x.shape(), weight.shape(), options);
  const DepthwiseGrid grid{x.shape(),
                           convolution.output(),
                           static_cast<int>(kernel),
                           static_cast<int>(options.stride),
                           static_cast<int>(options.padding),
                           static_cast<int>(options.dilation)};
  const Tensor y = tape.context().empty(grid.output, x.type());
  tape.context().count_flop(convolution.flop(), weight.value().data());
  run_depthwise(tape.backend(), grid, x.source(),
                depthwise_taps(tape.context(), weight.value(), false), bias.value().data(),
                y.sink());
  tape.report(
      y, onnx::ConvolutionRecord{options.stride, options.padding, options.dilation, options.groups},
      x, weight, bias);
  if (!tape.tracks(x, weight, bias)) return y;
  return tape.record(
      y, DepthwiseBackward<B>{grid, tape.tracks(weight) ? x.save() : Saved(), weight.value(),
                              tape.slot(x), tape.slot(weight), tape.slot(bias)});
}

}  // namespace detail

/// `conv2d` for weights {C, K, K, 1} in C groups, with K up to 7. `Conv2d` uses it for training and
/// with a dilation, where oneDNN is many times slower.
template <Backend B>
Variable depthwise_conv2d(Tape<B>& tape, const Variable& x, const Variable& weight,
                          const ConvolutionOptions& options, const Variable& bias = {}) {
  return detail::depthwise(tape, x, {weight, bias, options});
}

}  // namespace encoding
