#pragma once

#include <array>
#include <concepts>

#include "encoding/autograd/tape.hpp"
#include "encoding/nn/visitor.hpp"
#include "encoding/ops/elementwise.hpp"

namespace encoding {

namespace detail {
using AnyTape = Tape<AnyBackend>;
}

/// A layer: it maps a variable to a variable on any back end, and shows its parameters.
///
///     template <Backend B> Variable operator()(Tape<B>& tape, const Variable& x);
///     void visit(const Visitor& visitor);
template <class M>
concept Module = std::move_constructible<M> && Visitable<M> &&
                 requires(M& module, detail::AnyTape& tape, const Variable& x) {
                   { module(tape, x) } -> std::same_as<Variable>;
                 };

/// A module that can run an `Epilogue` in its own last kernel.
template <class M>
concept FusingModule = Module<M> && requires(M& module, detail::AnyTape& tape, const Variable& x,
                                             const Epilogue& epilogue) {
  { module(tape, x, epilogue) } -> std::same_as<Variable>;
};

/// A module that is made from a channel count and keeps its input's shape.
template <class N>
concept Norm = Module<N> && std::constructible_from<N, Index>;

/// A backbone's maps c1 to c4, finest first. One that a backbone lacks is empty.
using Features = std::array<Variable, 4>;
/// The channels of each of the features; 0 for one that is lacking.
using FeatureChannels = std::array<Index, 4>;

/// Maps images to features.
template <class M>
concept Backbone = std::move_constructible<M> && Visitable<M> &&
                   requires(M& backbone, detail::AnyTape& tape, const Variable& images) {
                     { backbone(tape, images) } -> std::same_as<Features>;
                     { backbone.channels() } -> std::convertible_to<FeatureChannels>;
                   };

struct HeadOutput {
  Variable logits;     ///< at the head's own resolution
  Variable se_logits;  ///< optional: {N, 1, 1, classes}, for whether each class is in the image
};

/// Maps features to class scores.
template <class H>
concept Head = std::move_constructible<H> && Visitable<H> &&
               requires(H& head, detail::AnyTape& tape, const Features& features) {
                 { head(tape, features) } -> std::same_as<HeadOutput>;
               };

/// Runs a module and then an epilogue, in one kernel if the module can.
template <Backend B, Module M>
Variable apply(Tape<B>& tape, M& module, const Variable& x, const Epilogue& epilogue) {
  if constexpr (FusingModule<M>) {
    return module(tape, x, epilogue);
  } else {
    return finish(tape, module(tape, x), epilogue);
  }
}

}  // namespace encoding
