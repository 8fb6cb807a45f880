#pragma once

#include <array>
#include <cstddef>

#include "encoding/autograd/tape.hpp"
#include "encoding/ops/broadcast.hpp"
#include "encoding/ops/expression.hpp"
#include "encoding/ops/onnx/expression.hpp"
#include "encoding/ops/rank_sharing.hpp"

namespace encoding {
namespace detail {

/// The backward function of an expression of `shape`, or of `factor` times a sum of it. It keeps
/// only the inputs that the wanted derivatives read, and computes the rest of the values again.
template <Backend B, Formula F>
class ExpressionBackward {
 public:
  ExpressionBackward(const Tape<B>& tape, const Expression<F>& x, const Shape& shape,
                     float factor = 1)
      : formula_(x.formula), shape_(shape), factor_(factor) {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      slots_[i] = tape.slot(x.inputs[i]);
      if (slots_[i]) wanted_ |= InputSet{1} << i;
    }
    const InputSet read = F::reads(wanted_);
    for (std::size_t i = 0; i < saved_.size(); ++i) {
      const Variable& input = x.inputs[i];
      const bool is_small = input.shape() != shape && input.shape().size().area() == 1;
      if ((read >> i & 1U) != 0 || is_small) saved_[i] = input.save();
    }
  }

  [[nodiscard]] bool is_wanted() const { return wanted_ != 0; }

  /// A recipe for the result, if all inputs are kept anyway. The result then costs no memory.
  [[nodiscard]] Saved recipe(Context<B>& context, ElementType type) const {
    for (const Saved& input : saved_) {
      if (!input) return {};
    }
    return Saved([&context, formula = formula_, saved = saved_, shape = shape_, type] {
      const BoundFormula<F> x = bound(formula, saved);
      Tensor y = context.empty(shape, type);
      context.backend().map(shape, Compute<F>{x, y.sink()});
      return y;
    });
  }

  void operator()(Tape<B>& tape, const Tensor& dy) const {
    ComputeGradientSums<F> kernel{bound(formula_, saved_), broadcast(dy), factor_};
    const BroadcastGradients<B> gradients(tape, shape_, dy, slots_, kernel.dx);
    if (!gradients.sums()) {
      tape.backend().map(shape_, ComputeGradient<F>{kernel});
    } else if constexpr (F::inputs > 1) {
      tape.backend().sum_rows(shape_, gradients.segments(), kernel,
                              gradients.sums().mutable_data());
    }
    gradients.finish(tape);
  }

 private:
  static BoundFormula<F> bound(const F& formula, const std::array<Saved, F::inputs>& saved) {
    BoundFormula<F> x{formula};
    for (int i = 0; i < F::inputs; ++i) x.inputs[i] = broadcast(saved[i].get());
    return x;
  }

  F formula_;
  Shape shape_;
  float factor_;
  InputSet wanted_ = 0;
  std::array<Saved, F::inputs> saved_;
  std::array<GradientSlot, F::inputs> slots_;
};

template <Backend B, Formula F>
Variable compute_into(Tape<B>& tape, Expression<F> x, const Tensor& destination) {
  Context<B>& context = tape.context();
  const Shape shape = broadcast_shape("compute", x.inputs);
  require(!destination || destination.shape() == shape, "compute: a result of shape ", shape,
          " does not fit a destination of shape ", destination.shape());
  const Sharing sharing = align_sharing(tape, x.inputs);
  const Tensor y = destination ? destination : context.empty(shape, broadcast_type(x.inputs));
  tape.backend().map(shape, Compute<F>{detail::bind(x.formula, x.inputs), y.sink()});
  tape.report_list(y, onnx::ComputeRecord<F>{x.formula}, x.inputs);
  const ExpressionBackward<B, F> backward(tape, x, shape);
  const Variable result =
      backward.is_wanted() ? tape.record(y, backward, backward.recipe(context, y.type())) : y;
  return result.shared_as(sharing);
}

}  // namespace detail

/// Runs an expression as one kernel, and its gradient as another. Sides of length 1 broadcast. The
/// result has the element type of the largest variable. `destination` is as in `Epilogue`.
///
///     const Variable y = compute(tape, x * sigmoid(gate) + 1);
template <Backend B, TensorLike X>
Variable compute(Tape<B>& tape, const X& x, const Tensor& destination = {}) {
  return detail::compute_into(tape, detail::expression_of(x), destination);
}

}  // namespace encoding
