#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/core/convolution.hpp"
#include "encoding/core/rectify.hpp"
#include "encoding/kernels/rectify.hpp"
#include "encoding/ops/onnx/rectify.hpp"
#include "encoding/ops/self_adjoint.hpp"

namespace encoding {

/// Corrects `y`, the output of `convolution`, for its padding.
template <Backend B>
Variable rectify(Tape<B>& tape, const Variable& y, const Convolution& convolution, Rectify mode) {
  if (mode == Rectify::none) return y;
  detail::require(y.shape() == convolution.output(), "rectify: the convolution gives ",
                  convolution.output(), ", not ", y.shape());
  const auto axis = [&](Index inputs) {
    return detail::TapAxis{static_cast<int>(inputs), static_cast<int>(convolution.stride),
                           static_cast<int>(convolution.padding),
                           static_cast<int>(convolution.dilation),
                           static_cast<int>(convolution.span())};
  };
  const Index taps = mode == Rectify::sum ? convolution.kernel * convolution.kernel : 1;
  const Tensor result = tape.context().empty(y.shape(), y.type());
  const detail::RectifyBorders kernel{y.source(), result.sink(), axis(convolution.input.height),
                                      axis(convolution.input.width), static_cast<float>(taps)};
  tape.backend().map(y.shape(), kernel);
  tape.report(result,
              detail::onnx::RectifyRecord{convolution, convolution.input.height,
                                          convolution.input.width, taps},
              y);
  return detail::record_self_adjoint(tape, y, result, kernel);
}

}  // namespace encoding
