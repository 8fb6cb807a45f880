#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/kernels/resize.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/ops/onnx/resize.hpp"

namespace encoding {

struct ResizeOptions {
  bool align_corners = true;
  Tensor destination{};  ///< optional, as in `Epilogue`
};

/// Bilinear interpolation without antialiasing, as PyTorch's `interpolate` does it.
template <Backend B>
Variable resize(Tape<B>& tape, const Variable& x, Size size, const ResizeOptions& options = {}) {
  const Size own = x.shape().size();
  detail::require(size.height > 0 && size.width > 0 && own.area() > 0, "resize: cannot go from ",
                  own, " to ", size);
  const Epilogue epilogue{.destination = options.destination};
  if (own == size && tape.observer() == nullptr) return apply_epilogue(tape, x, epilogue);

  Context<B>& context = tape.context();
  const Tensor y =
      epilogue.output(context, "resize", x.shape().with_size(size), context.activation_type());
  const auto grid = detail::Bilinear::between(own, size, options.align_corners);
  if (own.area() == 1) {
    tape.backend().map(y.shape(), detail::Spread{x.source(), y.sink()});
  } else {
    tape.backend().map(y.shape(), detail::Resize{x.source(), y.sink(), grid});
  }
  tape.report(y, detail::onnx::BilinearRecord{{}, options.align_corners}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [grid, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    const Shape shape = input->shape;
    if (shape.size().area() > 1) {
      pass.backend().map(shape, detail::ResizeBackward{dy.source(), pass.gradient(input), grid});
      return;
    }
    const Tensor sums = pass.context().empty(shape);
    pass.backend().sum_rows(dy.shape(), shape.batch, detail::Sum{dy.source()}, sums.mutable_data());
    pass.give(input, sums);
  });
}

}  // namespace encoding
