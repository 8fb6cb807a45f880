#pragma once

// Fits the library's convolutions to cuDNN, which wants dense, aligned tensors of one element type.

#include <any>
#include <cstddef>
#include <memory>
#include <utility>

#include "encoding/backend/cuda/cudnn_runner.hpp"
#include "encoding/backend/cuda/launch.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/tensor/tensor.hpp"

namespace encoding::detail::gpu {

/// The tail of a convolution, where cuDNN does not fuse it.
struct FinishConvolution {
  Source convolved;
  ConvolutionTail tail;
  Sink y;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    Pack<W> value = convolved.load(at);
    if (tail.bias != nullptr) value += at.load(tail.bias);
    if (tail.residual) value += tail.residual.load(at);
    y.store(at, tail.activation(value));
  }
};

class Convolutions {
 public:
  Convolutions(const std::shared_ptr<Stream>& stream,
               const std::shared_ptr<CachingAllocator>& allocator, Precision precision,
               bool autotune)
      : stream_(stream), allocator_(allocator), runner_(stream, allocator, precision, autotune) {}

  void forward(const Convolution& convolution, Source x, const float* weights, Sink y,
               const ConvolutionTail& tail, PackedWeights* kept) {
    const Shape shape = convolution.output();
    const Operand input = fitted(convolution.input, x, x.type);
    const Packed packed = pack(convolution, weights, tail.bias, x.type, kept);
    const bool direct = fits(shape, y.source(), x.type) && !y.accumulate;
    const Tensor buffer = direct ? Tensor() : Tensor(allocator_, shape, x.type);
    const Sink dense = direct ? y : buffer.sink();

    const bool relu = tail.activation.slope == 0;
    const bool fused =
        tail.bias != nullptr && (relu || tail.activation.is_identity()) &&
        (!tail.residual ||
         (fits(shape, tail.residual, x.type) && tail.residual.data != dense.data)) &&
        runner_.try_to_run(
            {convolution, cudnn::Pass::forward, x.type, false, true, bool{tail.residual}, relu},
            {input.data, packed.weights.data, dense.data, tail.residual.data, packed.bias.data});
    if (!fused) {
      runner_.run({convolution, cudnn::Pass::forward, x.type},
                  {input.data, packed.weights.data, dense.data});
    }
    const ConvolutionTail rest = fused ? ConvolutionTail{} : tail;
    if (!direct || rest.bias != nullptr || rest.residual || !rest.activation.is_identity()) {
      map(*stream_, x.type, shape, FinishConvolution{dense.source(), rest, y});
    }
  }

  void backward_data(const Convolution& convolution, Source dy, const float* weights, Sink dx) {
    const Operand gradient = fitted(convolution.output(), dy, dy.type);
    const Packed packed = pack(convolution, weights, nullptr, dy.type, nullptr);
    write({convolution, cudnn::Pass::backward_data, dy.type}, dx,
          [&](const void* to) { return cudnn::Addresses{to, packed.weights.data, gradient.data}; });
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): the sink writes through it
  void backward_weights(const Convolution& convolution, Source x, Source dy, float* d_weights) {
    const Operand input = fitted(convolution.input, x, x.type);
    const Operand gradient = fitted(convolution.output(), dy, x.type);
    write({convolution, cudnn::Pass::backward_weights, x.type},
          {d_weights, convolution.weights().channels, ElementType::float32, true},
          [&](const void* to) { return cudnn::Addresses{input.data, to, gradient.data}; });
  }

 private:
  /// An address for cuDNN, and the copy that it lies in, if one was needed.
  struct Operand {
    const void* data = nullptr;
    Tensor copy;
  };
  struct Packed {
    ElementType type;
    Operand weights;
    Operand bias;
  };

  static bool fits(const Shape& shape, Source rows, ElementType type) {
    return rows.type == type && rows.stride == shape.channels && cudnn::is_aligned(rows.data);
  }

  Operand fitted(const Shape& shape, Source rows, ElementType type) {
    if (!rows || fits(shape, rows, type)) return {rows.data, {}};
    const Tensor copy(allocator_, shape, type);
    map(*stream_, type, shape, Copy{rows, copy.sink()});
    return {copy.data<void>(), copy};
  }

  Packed pack(const Convolution& convolution, const float* weights, const float* bias,
              ElementType type, PackedWeights* kept) {
    const auto* const known = std::any_cast<Packed>(kept);
    if (known != nullptr && known->type == type) return *known;
    const Shape shape = convolution.weights();
    Packed packed{type, fitted(shape, {weights, shape.channels}, type),
                  fitted({.channels = shape.batch}, {bias, shape.batch}, type)};
    if (kept != nullptr) *kept = packed;
    return packed;
  }

  /// Has cuDNN write or add to the sink itself if it can, else to a buffer.
  template <class Addresses>
  void write(const cudnn::Problem& problem, Sink to, Addresses addresses) {
    const Shape shape = problem.written_shape();
    cudnn::Problem direct = problem;
    direct.accumulate = to.accumulate;
    if (fits(shape, to.source(), problem.type) && runner_.try_to_run(direct, addresses(to.data))) {
      return;
    }
    const Tensor buffer(allocator_, shape, problem.type);
    runner_.run(problem, addresses(buffer.data<void>()));
    map(*stream_, problem.type, shape, Copy{buffer.source(), to});
  }

  std::shared_ptr<Stream> stream_;
  std::shared_ptr<CachingAllocator> allocator_;
  cudnn::Runner runner_;
};

}  // namespace encoding::detail::gpu
