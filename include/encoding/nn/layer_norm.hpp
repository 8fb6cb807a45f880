#pragma once

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/layer_norm.hpp"

namespace encoding {

/// Normalises the channels of each pixel or token. Maps have their channels last, so it is both
/// PyTorch's `LayerNorm` and timm's `LayerNorm2d`.
class LayerNorm {
 public:
  ENCODING_OUT_OF_LINE explicit LayerNorm(Index channels, const LayerNormOptions& options = {})
      : options_(options),
        weight_({channels}, Role::norm, Init::constant(1)),
        bias_({channels}, Role::norm, Init::constant(0)) {}
  ENCODING_COPIES_OUT_OF_LINE(LayerNorm);

  template <Backend B, ActivationFunction A = Activation>
  Variable operator()(Tape<B>& tape, const Variable& x,
                      const EpilogueWith<A>& epilogue = {}) const {
    return detail::as_layer(
        tape, *this, [&] { return layer_norm(tape, x, weight_, bias_, options_, epilogue); });
  }

  void visit(const Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
  }

 private:
  LayerNormOptions options_;
  Parameter weight_;
  Parameter bias_;
};

}  // namespace encoding
