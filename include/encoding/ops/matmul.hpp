#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/core/matrix_product.hpp"
#include "encoding/ops/onnx/matmul.hpp"

namespace encoding {

/// Which operands of `matmul` have their width and channels swapped first. That copies nothing.
struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};

namespace detail {

/// A tensor as matrices along its batch and height. An axis of 1 is broadcast.
template <class Rows>
Matrices<Rows> matrices_of(Rows rows, const Shape& shape) {
  const Index matrix = shape.width * rows.stride;
  return {rows, shape.batch == 1 ? 0 : shape.height * matrix, shape.height == 1 ? 0 : matrix};
}

/// An operand of a product: its rows, and the shape in which they are read.
struct Factor {
  Source rows;
  Shape shape;
  bool transposed;

  [[nodiscard]] Index height() const { return transposed ? shape.channels : shape.width; }
  [[nodiscard]] Index width() const { return transposed ? shape.width : shape.channels; }
  [[nodiscard]] Factor flipped() const { return {rows, shape, !transposed}; }
};

constexpr Index broadcast_side(Index a, Index b) { return a == 1 ? b : a; }

/// Stores `factor` times a b in a sink of that shape, summed over each batch axis of 1 there.
template <Backend B>
void multiply(Context<B>& context, const Factor& a, const Factor& b, Sink to, const Shape& shape,
              float factor = 1) {
  if (!to || shape.count() == 0) return;
  const MatrixProduct product{broadcast_side(a.shape.batch, b.shape.batch),
                              broadcast_side(a.shape.height, b.shape.height),
                              a.height(),
                              b.width(),
                              a.width(),
                              matrices_of(a.rows, a.shape),
                              matrices_of(b.rows, b.shape),
                              matrices_of(to, shape),
                              a.transposed,
                              b.transposed,
                              factor};
  context.count_flop(product.flop());
  context.backend().multiply(product);
}

/// Each image's pixels as the rows of one matrix.
constexpr Shape pixels_as_rows(const Shape& shape) {
  return {shape.batch, 1, shape.size().area(), shape.channels};
}

/// The shapes in which `matmul` reads its operands and writes its result.
struct MatmulShapes {
  Shape a;
  Shape b;
  Shape y;
  MatmulOptions options;

  /// Matrices of `a` that meet the same one of `b` become one taller matrix, which is faster.
  [[nodiscard]] MatmulShapes joined() const {
    if (options.transpose_a || b.height != 1) return *this;
    if (b.batch != 1) {
      return {pixels_as_rows(a), b, pixels_as_rows(y), options};
    }
    return {{1, 1, a.rows(), a.channels}, b, {1, 1, y.rows(), y.channels}, options};
  }
  [[nodiscard]] Factor left(Source rows) const { return {rows, a, options.transpose_a}; }
  [[nodiscard]] Factor right(Source rows) const { return {rows, b, options.transpose_b}; }
};

template <Backend B>
struct MatmulBackward {
  MatmulShapes shapes;
  Saved a;  // only if `b` wants a gradient, and the other way round
  Saved b;
  GradientSlot to_a;
  GradientSlot to_b;

  void operator()(Tape<B>& tape, const Tensor& gradient) const {
    const Factor dy{gradient.source(), shapes.y, false};
    // The gradient of an operand that is stored transposed is (l r)^T = r^T l^T.
    const auto store = [&](const Factor& l, const Factor& r, const GradientSlot& to,
                           const Shape& shape, bool transposed) {
      multiply(tape.context(), transposed ? r.flipped() : l, transposed ? l.flipped() : r,
               tape.gradient(to), shape);
    };
    if (to_a) {
      store(dy, shapes.right(b.get().source()).flipped(), to_a, shapes.a,
            shapes.options.transpose_a);
    }
    if (to_b) {
      store(shapes.left(a.get().source()).flipped(), dy, to_b, shapes.b,
            shapes.options.transpose_b);
    }
  }
};

/// Writes a b into `y`, whose shape is already checked.
template <Backend B>
Variable matmul_into(Tape<B>& tape, const Variable& a, const Variable& b,
                     const MatmulOptions& options, const Tensor& y) {
  const MatmulShapes shapes = MatmulShapes{a.shape(), b.shape(), y.shape(), options}.joined();
  multiply(tape.context(), shapes.left(a.source()), shapes.right(b.source()), y.sink(), shapes.y);
  tape.report(y, onnx::MatmulRecord{options.transpose_a, options.transpose_b}, a, b);
  if (!tape.tracks(a, b)) return y;
  return tape.record(
      y, MatmulBackward<B>{shapes, tape.tracks(b) ? a.save() : Saved(),
                           tape.tracks(a) ? b.save() : Saved(), tape.slot(a), tape.slot(b)});
}

}  // namespace detail

/// The matrix product over the last two axes: {N, H, M, K} times {N, H, K, P} gives {N, H, M, P}.
/// A batch or height of 1 is broadcast. The result is bf16 if either operand is; sums are in fp32.
template <Backend B>
Variable matmul(Tape<B>& tape, const Variable& a, const Variable& b,
                const MatmulOptions& options = {}) {
  const detail::Factor left{a.source(), a.shape(), options.transpose_a};
  const detail::Factor right{b.source(), b.shape(), options.transpose_b};
  detail::require(left.width() == right.height(), "matmul: ", a.shape(),
                  options.transpose_a ? ", transposed," : "", " has ", left.width(),
                  " columns, but ", b.shape(), options.transpose_b ? ", transposed," : "", " has ",
                  right.height(), " rows; a matrix is W rows by C columns");
  const auto fit = [](Index one, Index other) { return one == other || one == 1 || other == 1; };
  detail::require(fit(a.shape().batch, b.shape().batch) && fit(a.shape().height, b.shape().height),
                  "matmul: N and H of ", a.shape(), " and ", b.shape(), " must be equal or 1");
  const Shape shape{detail::broadcast_side(a.shape().batch, b.shape().batch),
                    detail::broadcast_side(a.shape().height, b.shape().height), left.height(),
                    right.width()};
  const ElementType type = a.type() == ElementType::float32 ? b.type() : a.type();
  return detail::matmul_into(tape, a, b, options, tape.context().empty(shape, type));
}

}  // namespace encoding
