#pragma once

// Which layers can take a map that lies in two planes (kernels/planes.hpp).

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <variant>

#include "encoding/nn/one_of.hpp"
#include "encoding/nn/pool.hpp"

namespace encoding::detail {

inline constexpr Index two_planes = 2;

enum class PlaneUse : std::uint8_t {
  none,
  passes,  ///< it treats all images and channels alike, so planes stay planes
  takes    ///< its `of_planes(tape, x)` reads planes, and gives an ordinary map
};

template <class M>
inline constexpr bool is_one_of = false;
template <class... Choices>
inline constexpr bool is_one_of<OneOf<Choices...>> = true;

template <class M>
concept PassesPlanes = std::same_as<M, Identity> || std::same_as<M, AvgPool2d>;
/// A class derived from such a layer may do more in its call operator, so the layer names itself.
template <class M>
concept TakesPlanes = std::same_as<typename M::PlaneTaker, M>;
template <class M>
concept MayUsePlanes = PassesPlanes<M> || TakesPlanes<M> || is_one_of<M>;

/// What a layer does in this pass with the planes of a map of so many channels.
template <Backend B, Module M>
PlaneUse plane_use([[maybe_unused]] Tape<B>& tape, [[maybe_unused]] M& layer,
                   [[maybe_unused]] Index channels) {
  if constexpr (is_one_of<M>) {
    return std::visit([&](auto& held) { return plane_use(tape, held, channels); }, layer.chosen());
  } else if constexpr (TakesPlanes<M>) {
    return layer.takes_planes(tape, channels) ? PlaneUse::takes : PlaneUse::none;
  } else {
    return PassesPlanes<M> ? PlaneUse::passes : PlaneUse::none;
  }
}

/// Runs a layer whose use is not `none`.
template <Backend B, Module M>
Variable run_on_planes(Tape<B>& tape, M& layer, const Variable& x) {
  if constexpr (is_one_of<M>) {
    return std::visit([&](auto& held) { return run_on_planes(tape, held, x); }, layer.chosen());
  } else if constexpr (TakesPlanes<M>) {
    return as_layer(tape, layer, [&] { return layer.of_planes(tape, x); });
  } else {
    return run_module(tape, layer, x);
  }
}

/// Whether the layers from I on pass planes on until one takes them.
template <std::size_t I, Backend B, Module... Layers>
bool planes_are_taken([[maybe_unused]] Tape<B>& tape,
                      [[maybe_unused]] std::tuple<Layers...>& layers,
                      [[maybe_unused]] Index channels) {
  if constexpr (I < sizeof...(Layers)) {
    const PlaneUse use = plane_use(tape, std::get<I>(layers), channels);
    if (use == PlaneUse::passes) return planes_are_taken<I + 1>(tape, layers, channels);
    return use == PlaneUse::takes;
  } else {
    return false;
  }
}

}  // namespace encoding::detail
