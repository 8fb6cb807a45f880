#pragma once

#include <array>
#include <utility>

#include "encoding/autograd/tape.hpp"
#include "encoding/core/activation.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/ops/compute.hpp"
#include "encoding/ops/onnx/elementwise.hpp"

namespace encoding {

/// What follows an operation and can run in its kernel: add `residual`, apply `activation`, and
/// write into `destination`, such as a slice of a concatenation. Each part is optional.
template <ActivationFunction A>
struct EpilogueWith {
  Variable residual{};
  A activation{};
  Tensor destination{};

  [[nodiscard]] bool is_empty() const {
    return !residual && detail::is_identity(activation) && !destination;
  }

  /// The tensor for the result of `operation`, after a check that the parts fit its shape.
  template <Backend B>
  [[nodiscard]] Tensor output(Context<B>& context, const char* operation, Shape shape,
                              ElementType type) const {
    detail::require(!residual || residual.shape() == shape, operation, ": cannot add ",
                    residual.shape(), " to a result of shape ", shape);
    detail::require(!destination || destination.shape() == shape, operation, ": a result of shape ",
                    shape, " does not fit a destination of shape ", destination.shape());
    if constexpr (!detail::Curve<A>) {
      detail::require(activation.slope >= 0, operation, ": the activation's slope is ",
                      activation.slope, ", and must not be negative");
    }
    return destination ? destination : context.empty(shape, type);
  }
};

/// An epilogue whose activation is none, a ReLU or a leaky one.
using Epilogue = EpilogueWith<Activation>;

/// Runs an epilogue as a kernel of its own.
template <Backend B>
Variable apply_epilogue(Tape<B>& tape, const Variable& x, const Epilogue& epilogue) {
  if (epilogue.is_empty()) return x;
  const Activation activation = epilogue.activation;
  const Tensor y = epilogue.output(tape.context(), "add", x.shape(), x.type());
  tape.backend().map(
      y.shape(), detail::AddActivate{x.source(), epilogue.residual.source(), y.sink(), activation});
  tape.report(y, detail::onnx::EpilogueRecord{activation.slope}, x, epilogue.residual);
  if (!tape.tracks(x, epilogue.residual)) return y;
  return tape.record(
      y, [activation, sign = activation.is_identity() ? Tensor() : y, input = tape.slot(x),
          residual = tape.slot(epilogue.residual)](Tape<B>& pass, const Tensor& dy) {
        if (sign) {
          pass.backend().map(dy.shape(), detail::ActivationBackward{sign.source(), dy.source(),
                                                                    dy.sink(), activation});
        }
        if (input && residual) {
          pass.backend().map(dy.shape(), detail::Copy{dy.source(), pass.gradient(residual)});
        }
        pass.give(input ? input : residual, dy);
      });
}

/// Runs an epilogue with any other activation, such as a GELU, by itself.
template <Backend B, detail::Curve A>
Variable apply_epilogue(Tape<B>& tape, const Variable& x, const EpilogueWith<A>& epilogue) {
  const Variable joined = apply_epilogue(tape, x, {.residual = epilogue.residual});
  return compute(tape, detail::unary(epilogue.activation, joined), epilogue.destination);
}

namespace detail {

/// Runs an operation that takes only an `Epilogue`, and then a curve as a kernel of its own.
template <Backend B, ActivationFunction A, std::invocable<Epilogue> Operation>
Variable with_curve_apart([[maybe_unused]] Tape<B>& tape, const EpilogueWith<A>& epilogue,
                          const Operation& operation) {
  if constexpr (Curve<A>) {
    const Variable y = operation(Epilogue{.residual = epilogue.residual});
    return compute(tape, unary(epilogue.activation, y), epilogue.destination);
  } else {
    return operation(epilogue);
  }
}

}  // namespace detail

/// The shapes must be equal. `compute(tape, a + b)` broadcasts.
template <Backend B>
Variable add(Tape<B>& tape, const Variable& a, const Variable& b) {
  std::array terms{a, b};
  const detail::Sharing sharing = detail::align_sharing(tape, terms);
  return apply_epilogue(tape, terms[0], {.residual = terms[1]}).shared_as(sharing);
}

/// max(x, 0) of each element.
template <Backend B>
Variable relu(Tape<B>& tape, const Variable& x) {
  return apply_epilogue(tape, x, {.activation = Activation::relu()});
}

/// Each element times `factor`.
template <Backend B>
Variable scale(Tape<B>& tape, const Variable& x, float factor) {
  const Tensor y = tape.context().empty(x.shape(), x.type());
  tape.backend().map(y.shape(), detail::Copy{x.source(), y.sink(), factor});
  tape.report(y, detail::onnx::ScaleRecord{factor}, x);
  const auto backward = [factor, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(dy.shape(), detail::Copy{dy.source(), pass.gradient(input), factor});
  };
  return (tape.tracks(x) ? tape.record(y, backward) : y).shared_as(x.sharing());
}

}  // namespace encoding
