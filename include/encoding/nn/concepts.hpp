#pragma once

#include <concepts>
#include <type_traits>

#include "encoding/autograd/tape.hpp"
#include "encoding/nn/features.hpp"
#include "encoding/nn/layer_call.hpp"
#include "encoding/nn/visitor.hpp"
#include "encoding/ops/elementwise.hpp"

namespace encoding {

/// What a `Head` returns.
struct HeadOutput {
  Variable logits{};     ///< at the head's own resolution
  Variable se_logits{};  ///< optional: {N, 1, 1, classes}, for whether each class is in the image
};

// Each requirement is a concept of its own, because compilers print the name of the one that fails.
namespace detail {

using AnyTape = Tape<AnyBackend>;

template <class M>
concept MapsVariableToVariableOnAnyTape = requires(M& module, AnyTape& tape, const Variable& x) {
  { module(tape, x) } -> std::same_as<Variable>;
};
template <class M>
concept MapsImagesToFeaturesOnAnyTape =
    requires(M& backbone, AnyTape& tape, const Variable& images) {
      { backbone(tape, images) } -> std::same_as<Features>;
    };
template <class H>
concept MapsFeaturesToHeadOutputOnAnyTape =
    requires(H& head, AnyTape& tape, const Features& features) {
      { head(tape, features) } -> std::same_as<HeadOutput>;
    };
template <class M>
concept HasFeatureChannels = requires(M& backbone) {
  { backbone.channels() } -> std::convertible_to<FeatureChannels>;
};
template <class N>
concept ConstructibleFromChannelCount = std::is_constructible_v<N, Index>;

}  // namespace detail

/// A layer: it maps a variable to a variable on any back end, and shows its parameters.
///
///     template <Backend B> Variable operator()(Tape<B>& tape, const Variable& x);
///     void visit(const Visitor& visitor);
template <class M>
concept Module =
    std::move_constructible<M> && Visitable<M> && detail::MapsVariableToVariableOnAnyTape<M>;

/// A module that can run an `Epilogue` in its own last kernel. With `A`, it can run that
/// activation.
template <class M, class A = Activation>
concept FusingModule = Module<M> && requires(M& module, detail::AnyTape& tape, const Variable& x,
                                             const EpilogueWith<A>& epilogue) {
  { module(tape, x, epilogue) } -> std::same_as<Variable>;
};

/// A module that is made from a channel count and keeps its input's shape.
template <class N>
concept Norm = Module<N> && detail::ConstructibleFromChannelCount<N>;

/// Maps images to features.
///
///     template <Backend B> Features operator()(Tape<B>& tape, const Variable& images);
///     FeatureChannels channels() const;
///     FeatureStrides strides() const;  // optional; see `strides_of`
///     Index stem_channels() const;     // optional; of `Features::stem`
///     void visit(const Visitor& visitor);
template <class M>
concept Backbone = std::move_constructible<M> && Visitable<M> &&
                   detail::MapsImagesToFeaturesOnAnyTape<M> && detail::HasFeatureChannels<M>;

/// A backbone that tells its features' strides.
template <class M>
concept StridedBackbone = Backbone<M> && requires(M& backbone) {
  { backbone.strides() } -> std::convertible_to<FeatureStrides>;
};

/// The strides that a backbone tells, or else a ResNet's: 4, 8, 16 and 32.
template <Backbone M>
FeatureStrides strides_of(M& backbone) {
  if constexpr (StridedBackbone<M>) {
    return backbone.strides();
  } else {
    return {4, 8, 16, 32};
  }
}

/// The channels of a backbone's `Features::stem`; 0 if it tells of none.
template <Backbone M>
Index stem_channels_of([[maybe_unused]] M& backbone) {
  if constexpr (requires { Index{backbone.stem_channels()}; }) {
    return backbone.stem_channels();
  } else {
    return 0;
  }
}

/// Maps features to class scores.
///
///     template <Backend B> HeadOutput operator()(Tape<B>& tape, const Features& features);
///     void visit(const Visitor& visitor);
template <class H>
concept Head =
    std::move_constructible<H> && Visitable<H> && detail::MapsFeaturesToHeadOutputOnAnyTape<H>;

/// Runs a module and then an epilogue, in one kernel if the module can. Errors and summaries then
/// know the module by its name, also one of your own.
template <Backend B, Module M, ActivationFunction A = Activation>
Variable run_module(Tape<B>& tape, M& module, const Variable& x,
                    const EpilogueWith<A>& epilogue = {}) {
  if (detail::reads_layer_outputs(tape) && !epilogue.is_empty()) {
    return apply_epilogue(tape, run_module(tape, module, x), epilogue);
  }
  return detail::as_layer(tape, module, [&] {
    if constexpr (FusingModule<M, A>) {
      return module(tape, x, epilogue);
    } else if constexpr (FusingModule<M>) {
      return detail::with_curve_apart(
          tape, epilogue, [&](const Epilogue& plain) { return module(tape, x, plain); });
    } else {
      return apply_epilogue(tape, module(tape, x), epilogue);
    }
  });
}

}  // namespace encoding
