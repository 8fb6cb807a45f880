#pragma once

#include <optional>

#include "encoding/autograd/per_owner.hpp"
#include "encoding/nn/concepts.hpp"
#include "encoding/ops/folded_convolution.hpp"

namespace encoding {

struct LinearOptions {
  bool bias = true;
  std::optional<Init>
      init{};  ///< of the weights, and the bias is then 0; by default `Init::fan_in`
};

/// An affine map of each row's channels. In a pass without gradients it absorbs its epilogue.
class Linear {
 public:
  ENCODING_OUT_OF_LINE Linear(Index in, Index out, const LinearOptions& options = {})
      : weight_({out, in}, Role::weight, options.init.value_or(Init::fan_in(in))) {
    if (!options.bias) return;
    bias_ = Parameter({out}, Role::bias, options.init ? Init::constant(0) : Init::fan_in(in));
  }
  ENCODING_COPIES_OUT_OF_LINE(Linear);

  template <Backend B, ActivationFunction A = Activation>
  Variable operator()(Tape<B>& tape, const Variable& x,
                      const EpilogueWith<A>& epilogue = {}) const {
    return detail::as_layer(tape, *this, [&]() -> Variable {
      detail::FoldedConvolution& own = folded_.of(tape.context().cache_owner());
      if (tape.observer() == nullptr &&
          !tape.tracks(x, epilogue.residual, Variable(weight_), Variable(bias_))) {
        return own(tape.context(), x.value(), weight_.value(), bias_.value(), std::nullopt, {},
                   epilogue);
      }
      own = {};
      return apply_epilogue(tape, conv2d(tape, x, weight_, bias_), epilogue);
    });
  }

  void visit(const Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
  }

 private:
  Parameter weight_;
  Parameter bias_;
  mutable detail::PerOwner<detail::FoldedConvolution> folded_;
};

}  // namespace encoding
