#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/bicubic.hpp"
#include "encoding/ops/onnx/bicubic.hpp"

namespace encoding {

struct BicubicOptions {
  bool align_corners = false;
};

/// Bicubic interpolation without antialiasing, as PyTorch's `interpolate` does it. The result has
/// the input's element type, and may overshoot its range.
template <Backend B>
Variable resize_bicubic(Tape<B>& tape, const Variable& x, Size size,
                        const BicubicOptions& options = {}) {
  const Shape shape = x.shape();
  detail::require(size.height > 0 && size.width > 0 && shape.size().area() > 0,
                  "resize_bicubic: cannot go from ", shape.size(), " to ", size);
  if (shape.size() == size && tape.observer() == nullptr) return x;
  const auto grid = detail::Bilinear::between(shape.size(), size, options.align_corners);
  const detail::CubicPass across{grid.horizontal, 1, shape.channels};
  const detail::CubicPass down{grid.vertical, size.width, shape.channels};
  const Shape between = shape.with_size({shape.height, size.width});

  using Forward = detail::CubicResize<B::pack_width>;
  const Tensor widened = tape.context().empty(between);
  const Tensor y = tape.context().empty(shape.with_size(size), x.type());
  tape.backend().for_each_row(between, Forward{x.source(), widened.sink(), across});
  tape.backend().for_each_row(y.shape(), Forward{widened.source(), y.sink(), down});
  tape.report(y, detail::onnx::BicubicRecord{{}, options.align_corners}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [across, down, between, input = tape.slot(x)](Tape<B>& pass,
                                                                      const Tensor& dy) {
    using Backward = detail::CubicResizeBackward<B::pack_width>;
    const Tensor d_widened = pass.context().zeros(between);
    const Tensor dx = pass.context().zeros(input->shape);
    pass.backend().for_each_row(between, Backward{dy.source(), detail::adding_to(d_widened), down});
    pass.backend().for_each_row(dx.shape(),
                                Backward{d_widened.source(), detail::adding_to(dx), across});
    pass.give(input, dx);
  });
}

}  // namespace encoding
