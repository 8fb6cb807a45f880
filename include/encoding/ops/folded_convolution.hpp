#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/ops/batch_norm.hpp"
#include "encoding/ops/convolution.hpp"

namespace encoding::detail {

/// A convolution for inference. It folds a following batch norm into the weights, lets the back
/// end keep them packed, and does both again after any of the tensors has been written.
class FoldedConvolution {
 public:
  template <Backend B>
  Tensor operator()(Context<B>& context, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    const std::optional<BatchNormState>& norm, const ConvolutionOptions& options,
                    const Epilogue& epilogue, RowActivation curve = {}) {
    const Convolution convolution = describe_convolution(x.shape(), weight.shape(), options);
    std::vector<Stamp> stamps{stamp(weight), stamp(bias)};
    if (norm) {
      check_norm_channels(*norm, convolution.output());
      stamps.insert(stamps.end(), {stamp(norm->weight.value()), stamp(norm->bias.value()),
                                   stamp(norm->running_mean), stamp(norm->running_variance)});
    }
    if (stamps != stamps_) {
      *this = {};
      weight_ = weight;
      bias_ = bias;
      if (norm) fold(context, *norm);
      stamps_ = std::move(stamps);
    }
    return convolve(context, convolution, x, weight_, bias_, epilogue, &packed_, curve);
  }

  /// With a curve, which the back end applies to each tile of the result if it can.
  template <Backend B, Curve A>
  Tensor operator()(Context<B>& context, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    const std::optional<BatchNormState>& norm, const ConvolutionOptions& options,
                    const EpilogueWith<A>& epilogue) {
    const Epilogue plain{.residual = epilogue.residual, .destination = epilogue.destination};
    if constexpr (RunsCurves<B>) {
      const ElementType type = plain.destination ? plain.destination.type() : x.type();
      if (context.backend().runs_curves(describe_convolution(x.shape(), weight.shape(), options),
                                        type)) {
        return (*this)(context, x, weight, bias, norm, options, plain,
                       RowActivation::of<B::pack_width>(epilogue.activation));
      }
    }
    Tensor y = (*this)(context, x, weight, bias, norm, options, plain);
    context.backend().map(y.shape(), ActivateInPlace<A>{y.sink(), epilogue.activation});
    return y;
  }

 private:
  /// A model's tensors share a few storages, so the address tells them apart.
  struct Stamp {
    std::shared_ptr<Storage> storage;
    const float* data;
    std::uint64_t version;

    friend bool operator==(const Stamp&, const Stamp&) = default;
  };

  static Stamp stamp(const Tensor& tensor) {
    const auto& storage = TensorAccess::storage(tensor);
    return {storage, tensor.data(), storage ? storage->version() : 0};
  }

  template <Backend B>
  void fold(Context<B>& context, const BatchNormState& norm) {
    const Tensor rows = norm_from_running(context, norm);
    const Tensor weight = context.empty(weight_.shape());
    const Tensor bias = context.empty(norm.weight.shape());
    context.backend().map(weight.shape(), FoldNorm{weight_.source(), bias_.data(), norm_rows(rows),
                                                   weight.sink(), bias.mutable_data()});
    weight_ = weight;
    bias_ = bias;
  }

  std::vector<Stamp> stamps_;
  Tensor weight_;
  Tensor bias_;
  PackedWeights packed_;
};

}  // namespace encoding::detail
