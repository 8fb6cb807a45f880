#pragma once

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/convolution.hpp"

namespace encoding {

/// An affine map of each row's channels.
class Linear {
 public:
  Linear(Index in, Index out)
      : weight_({out, in}, Role::weight, Init::fan_in(in)),
        bias_({out}, Role::bias, Init::fan_in(in)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return detail::as_layer(tape, *this, [&] { return conv2d(tape, x, weight_, bias_); });
  }

  void visit(const Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
  }

 private:
  Parameter weight_;
  Parameter bias_;
};

}  // namespace encoding
