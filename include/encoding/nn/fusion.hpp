#pragma once

// The fusion rules: which neighbours in a list of layer types run as one.
//
//   [Conv2d, FoldingNorm] [activation]   without gradients: one convolution
//   [FusingModule] [activation]          the activation runs in the module's last kernel
//   [Conv2d, batch norm] [ReLU] [pooling] [split attention]
//                                        on a GPU: the norm writes each group as a dense tensor
//
// The list's own epilogue (a residual sum, its activation, a destination) goes to its last group.

#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>

#include "encoding/nn/activation.hpp"
#include "encoding/nn/batch_norm.hpp"
#include "encoding/nn/concepts.hpp"
#include "encoding/nn/conv2d.hpp"
#include "encoding/nn/plane_use.hpp"

namespace encoding::detail {

/// The type of layer I, or void past the end.
template <std::size_t I, class... Layers>
using LayerAt = std::tuple_element_t<(I < sizeof...(Layers) ? I : sizeof...(Layers)),
                                     std::tuple<Layers..., void>>;

template <Backend B, FoldingNorm N, ActivationFunction A = Activation>
Variable convolve_and_normalize(Tape<B>& tape, Conv2d& conv, N& norm, const Variable& x,
                                const EpilogueWith<A>& epilogue) {
  if (conv.can_fold(tape, x, epilogue)) {
    // A norm of another width runs by itself, so that the error names it.
    const auto state = norm.foldable_state(tape);
    if (state && state->weight.shape().channels == conv.out_channels()) {
      Variable y = conv.folded(tape, x, state, epilogue);
      note_fused(tape, norm, y);
      return y;
    }
  }
  return run_module(tape, norm, conv(tape, x), epilogue);
}

template <std::size_t I, Backend B, ActivationFunction A, Module... Layers>
Variable run_fused(Tape<B>& tape, std::tuple<Layers...>& layers, Variable x,
                   const EpilogueWith<A>& last);

/// `run_fused` for an input in planes, which `planes_are_taken` from layer I on.
template <std::size_t I, Backend B, ActivationFunction A, Module... Layers>
Variable run_fused_on_planes(Tape<B>& tape, std::tuple<Layers...>& layers, Variable x,
                             const EpilogueWith<A>& last) {
  [[maybe_unused]] const PlaneUse use =
      plane_use(tape, std::get<I>(layers), x.shape().channels * two_planes);
  x = run_on_planes(tape, std::get<I>(layers), x);
  if constexpr (MayUsePlanes<LayerAt<I + 1, Layers...>>) {
    if (use == PlaneUse::passes)
      return run_fused_on_planes<I + 1>(tape, layers, std::move(x), last);
  }
  if constexpr (I + 1 == sizeof...(Layers)) {
    return apply_epilogue(tape, x, last);
  } else {
    return run_fused<I + 1>(tape, layers, std::move(x), last);
  }
}

/// Runs the layers from I on, group by group, and then the epilogue.
template <std::size_t I, Backend B, ActivationFunction A, Module... Layers>
Variable run_fused(Tape<B>& tape, std::tuple<Layers...>& layers, Variable x,
                   const EpilogueWith<A>& last) {
  constexpr bool folds =
      std::same_as<LayerAt<I, Layers...>, Conv2d> && FoldingNorm<LayerAt<I + 1, Layers...>>;
  constexpr std::size_t after_core = I + (folds ? 2 : 1);
  constexpr bool activates = ActivationModule<LayerAt<after_core, Layers...>>;
  constexpr std::size_t next = after_core + (activates ? 1 : 0);
  constexpr bool is_last = next == sizeof...(Layers);

  // An epilogue adds before it activates, so it can follow an activation only with its destination.
  const bool takes_last =
      is_last && (!activates || (!last.residual && is_identity(last.activation)));
  const auto epilogue = [&] {
    if constexpr (activates) {
      const auto activation = std::get<after_core>(layers).activation();
      return EpilogueWith<std::remove_const_t<decltype(activation)>>{
          {}, activation, takes_last ? last.destination : Tensor()};
    } else if constexpr (is_last) {
      return last;
    } else {
      return Epilogue{};
    }
  }();

  if constexpr (folds && HasSwitches<B> && MayUsePlanes<LayerAt<next, Layers...>> &&
                std::same_as<decltype(epilogue), const Epilogue>) {
    Conv2d& conv = std::get<I>(layers);
    auto& norm_layer = std::get<I + 1>(layers);
    const std::optional<NormInPass> norm = norm_in_pass(tape, norm_layer);
    if (norm && conv.in_training(tape) &&
        planes_are_taken<next>(tape, layers, conv.out_channels())) {
      x = conv(tape, x);
      x = as_layer(tape, norm_layer,
                   [&] { return batch_norm_into_planes(tape, x, *norm, epilogue, two_planes); });
      return run_fused_on_planes<next>(tape, layers, std::move(x), last);
    }
  }
  if constexpr (folds) {
    x = convolve_and_normalize(tape, std::get<I>(layers), std::get<I + 1>(layers), x, epilogue);
  } else {
    x = run_module(tape, std::get<I>(layers), x, epilogue);
  }
  if constexpr (activates) note_fused(tape, std::get<after_core>(layers), x);
  if constexpr (is_last) {
    return takes_last ? x : apply_epilogue(tape, x, last);
  } else {
    return run_fused<next>(tape, layers, std::move(x), last);
  }
}

}  // namespace encoding::detail
