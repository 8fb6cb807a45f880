#pragma once

// Fits the library's convolutions to cuDNN, which wants dense, aligned tensors of one element type.

#include <any>
#include <cstddef>
#include <memory>
#include <utility>

#include "encoding/backend/cuda/cudnn/recast.hpp"
#include "encoding/backend/cuda/cudnn/runner.hpp"
#include "encoding/backend/cuda/map.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/tensor/tensor.hpp"

namespace encoding::detail::gpu {

/// Adds the bias and the residual and applies the activation, where cuDNN has no engine that fuses
/// them.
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
  Convolutions(const std::shared_ptr<Stream>& stream, Aside& aside, Precision precision,
               bool autotune)
      : stream_(stream),
        aside_(&aside),
        precision_(precision),
        runner_(stream, aside, precision, autotune) {}

  void forward(const Convolution& given, Source x, Source weights, Sink y,
               const ConvolutionTail& tail, PackedWeights* kept) {
    const Recast recast(given, precision_);
    const Shape shape = given.output();
    const Operand input = fitted(given.input, x, x.type);
    const Packed packed = pack(recast, weights, tail.bias, x.type, kept);
    const bool direct = fits(shape, y.source(), x.type) && !y.accumulate;
    const Tensor buffer = direct ? Tensor() : aside_->scratch(shape, x.type);
    const Sink dense = direct ? y : buffer.sink();

    const bool relu = tail.activation.slope == 0;
    const bool fused = tail.bias != nullptr && (relu || tail.activation.is_identity()) &&
                       (!tail.residual ||
                        (fits(shape, tail.residual, x.type) && tail.residual.data != dense.data)) &&
                       runner_.try_to_run({.geometry = recast.geometry,
                                           .type = x.type,
                                           .bias = true,
                                           .residual = bool{tail.residual},
                                           .relu = relu},
                                          {input.data, packed.weights.data, dense.data,
                                           tail.residual.data, packed.bias.data});
    if (!fused) {
      runner_.run({recast.geometry, cudnn::Pass::forward, x.type},
                  {input.data, packed.weights.data, dense.data});
    }
    const ConvolutionTail rest = fused ? ConvolutionTail{} : tail;
    if (!direct || rest.bias != nullptr || rest.residual || !rest.activation.is_identity()) {
      map(*stream_, x.type, shape, FinishConvolution{dense.source(), rest, y});
    }
  }

  void backward_data(const Convolution& given, Source dy, Source weights, Sink dx) {
    const Recast recast(given, precision_);
    const Operand gradient = fitted(given.output(), dy, dy.type);
    const Packed packed = pack(recast, weights, nullptr, dy.type, nullptr);
    write({recast.geometry, cudnn::Pass::backward_data, dy.type}, dx,
          [&](const void* to) { return cudnn::Addresses{to, packed.weights.data, gradient.data}; });
  }

  void backward_weights(const Convolution& given, Source x, Source dy, Sink sums) {
    const Recast recast(given, precision_);
    const Operand input = fitted(given.input, x, x.type);
    const Operand gradient = fitted(given.output(), dy, x.type);
    const cudnn::Problem problem{recast.geometry, cudnn::Pass::backward_weights, x.type};
    const auto addresses = [&](const void* to) {
      return cudnn::Addresses{input.data, to, gradient.data};
    };
    if (!recast.moves_weights()) return write(problem, sums, addresses);
    const Tensor dense = aside_->scratch(recast.geometry.weights, x.type);
    runner_.run(problem, addresses(dense.data<void>()));
    map(*stream_, x.type, dense.shape().with_channels(recast.places.inputs),
        RestoreWeights{dense.source(), sums, recast.places});
  }

 private:
  /// An address for cuDNN, and the copy that it lies in, if one was needed.
  struct Operand {
    const void* data = nullptr;
    Tensor copy;
  };
  struct Packed {
    ElementType type;
    Shape shape;  // of the recast weights, which the size of the map decides
    Operand weights;
    Operand bias;
  };

  static bool fits(const Shape& shape, Source rows, ElementType type) {
    return rows.type == type && rows.stride == shape.channels && cudnn::is_aligned(rows.data);
  }

  Operand fitted(const Shape& shape, Source rows, ElementType type) {
    if (!rows || fits(shape, rows, type)) return {rows.data, {}};
    const Tensor copy = aside_->scratch(shape, type);
    map(*stream_, type, shape, Copy{rows, copy.sink()});
    return {copy.data<void>(), copy};
  }

  Operand fitted_weights(const Recast& recast, Source weights, ElementType type) {
    const Shape shape = recast.geometry.weights;
    if (!recast.moves_weights()) return fitted(shape, weights, type);
    const Tensor dense = aside_->scratch(shape, type);
    map(*stream_, type, shape, RecastWeights{weights, dense.sink(), recast.places});
    return {dense.data<void>(), dense};
  }

  Packed pack(const Recast& recast, Source weights, const float* bias, ElementType type,
              PackedWeights* kept) {
    const Shape shape = recast.geometry.weights;
    const auto* const known = std::any_cast<Packed>(kept);
    if (known != nullptr && known->type == type && known->shape == shape) return *known;
    Packed packed{type, shape, fitted_weights(recast, weights, type),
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
    const Tensor buffer = aside_->scratch(shape, problem.type);
    runner_.run(problem, addresses(buffer.data<void>()));
    map(*stream_, problem.type, shape, Copy{buffer.source(), to});
  }

  std::shared_ptr<Stream> stream_;
  Aside* aside_;
  Precision precision_;
  cudnn::Runner runner_;
};

}  // namespace encoding::detail::gpu
