#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/kernels/pool.hpp"
#include "encoding/ops/onnx/pool.hpp"

namespace encoding {

struct PoolOptions {
  Index kernel = 2;
  Index stride = 2;  ///< it does not follow `kernel`, as PyTorch's default does
  Index padding = 0;
  bool ceil_mode = false;     ///< keep a last window that sticks out
  bool count_padding = true;  ///< whether an average divides by the padding too
};

namespace detail {

inline PoolAxis pool_axis(Index inputs, const PoolOptions& options) {
  const auto& [kernel, stride, padding, ceil_mode, count_padding] = options;
  require(kernel > 0 && stride > 0 && padding >= 0 && 2 * padding <= kernel, "pool: kernel ",
          kernel, " and stride ", stride, " must be positive, and padding ", padding,
          " at most half the kernel");
  const Index room = inputs + 2 * padding - kernel + (ceil_mode ? stride - 1 : 0);
  require(inputs > 0 && room >= 0, "pool: a side of ", inputs, " is smaller than the kernel, ",
          kernel);
  Index outputs = room / stride + 1;
  if ((outputs - 1) * stride >= inputs + padding) --outputs;  // a window starts inside the image
  return {static_cast<int>(inputs), static_cast<int>(outputs), static_cast<int>(kernel),
          static_cast<int>(stride), static_cast<int>(padding), count_padding};
}

template <Backend B>
void report_pool(const Tape<B>& tape, bool averages, const Tensor& y, const Variable& x,
                 const PoolOptions& options) {
  const auto& [kernel, stride, padding, ceil_mode, count_padding] = options;
  tape.report(y, onnx::PoolRecord{averages, kernel, stride, padding, ceil_mode, count_padding}, x);
}

/// Averages over the windows of any kind of axis. The output is recomputed, not kept.
template <Backend B, class Axis>
Variable average_windows(Tape<B>& tape, const Variable& x, Axis vertical, Axis horizontal) {
  const auto pool = [&context = tape.context(), vertical, horizontal](const Tensor& input) {
    Tensor y = context.empty(input.shape().with_size(Size{vertical.outputs, horizontal.outputs}),
                             input.type());
    context.backend().map(y.shape(), AveragePool<Axis>{input.source(), y.sink(), input.shape(),
                                                       vertical, horizontal});
    return y;
  };
  const Tensor y = pool(x.value());
  if (!tape.tracks(x)) return y;
  return tape.record(
      y,
      [vertical, horizontal, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
        pass.backend().map(input->shape,
                           AveragePoolBackward<Axis>{dy.source(), pass.gradient(input), dy.shape(),
                                                     vertical, horizontal});
      },
      Saved([pool, input = x.save()] { return pool(input.get()); }));
}

}  // namespace detail

/// The mean of each square window.
template <Backend B>
Variable avg_pool2d(Tape<B>& tape, const Variable& x, const PoolOptions& options) {
  Variable y = detail::average_windows(tape, x, detail::pool_axis(x.shape().height, options),
                                       detail::pool_axis(x.shape().width, options));
  detail::report_pool(tape, /*averages=*/true, y.value(), x, options);
  return y;
}

/// The largest value of each square window.
template <Backend B>
Variable max_pool2d(Tape<B>& tape, const Variable& x, const PoolOptions& options) {
  const detail::PoolAxis vertical = detail::pool_axis(x.shape().height, options);
  const detail::PoolAxis horizontal = detail::pool_axis(x.shape().width, options);
  const Tensor y = tape.context().empty(
      x.shape().with_size(Size{vertical.outputs, horizontal.outputs}), x.type());
  Tensor winners;
  if (tape.tracks(x)) {
    // bf16 holds integers up to 256 exactly.
    winners = tape.context().empty(
        y.shape(), options.kernel <= 16 ? ElementType::bfloat16 : ElementType::float32);
  }
  tape.backend().map(y.shape(), detail::MaxPool{x.source(), y.sink(), winners.sink(), x.shape(),
                                                vertical, horizontal});
  detail::report_pool(tape, /*averages=*/false, y, x, options);
  if (!winners) return y;
  return tape.record(y, [=, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(input->shape,
                       detail::MaxPoolBackward{dy.source(), winners.source(), pass.gradient(input),
                                               dy.shape(), vertical, horizontal});
  });
}

/// The mean of each image and channel: {N, 1, 1, C}, in fp32 at any precision.
template <Backend B>
Variable global_avg_pool2d(Tape<B>& tape, const Variable& x) {
  const Shape shape = x.shape();
  const float inverse_area = 1 / static_cast<float>(shape.size().area());
  const Tensor y = tape.context().empty(shape.with_size({1, 1}));
  tape.backend().sum_rows(shape, shape.batch, detail::Sum{x.source(), inverse_area},
                          y.mutable_data());
  tape.report(y, detail::onnx::GlobalAveragePoolRecord{}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [inverse_area, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(input->shape,
                       detail::Spread{dy.source(), pass.gradient(input), inverse_area});
  });
}

/// The means of a grid of cells, as PyTorch's `adaptive_avg_pool2d` has them.
template <Backend B>
Variable adaptive_avg_pool2d(Tape<B>& tape, const Variable& x, Size cells) {
  const Size size = x.shape().size();
  detail::require(size.area() > 0 && cells.height > 0 && cells.width > 0,
                  "adaptive_avg_pool2d: cannot cut ", size, " into ", cells, " cells");
  if (cells.area() == 1) return global_avg_pool2d(tape, x);
  const auto axis = [](Index inputs, Index outputs) {
    return detail::AdaptiveAxis{static_cast<int>(inputs), static_cast<int>(outputs)};
  };
  // One axis at a time: a few large windows would leave most of a device idle.
  const Variable lines = detail::average_windows(tape, x, axis(size.height, size.height),
                                                 axis(size.width, cells.width));
  Variable y = detail::average_windows(tape, lines, axis(size.height, cells.height),
                                       axis(cells.width, cells.width));
  tape.report(y.value(), detail::onnx::AdaptivePoolRecord{cells}, x);
  return y;
}

}  // namespace encoding
