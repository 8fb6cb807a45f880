#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "encoding/autograd/variable.hpp"

namespace encoding {

/// A backbone's maps c1 to c4, finest first, as an array. One that a backbone lacks is empty.
struct Features : std::array<Variable, 4> {
  Variable stem{};        ///< A finer map still, of stride 2. It is optional.
  Size image_size{0, 0};  ///< `Segmenter` sets it, for heads that upsample all the way.

  Features() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a backbone returns its maps in braces
  Features(Variable c1, Variable c2 = {}, Variable c3 = {}, Variable c4 = {})
      : array{std::move(c1), std::move(c2), std::move(c3), std::move(c4)} {}
  // NOLINTNEXTLINE(google-explicit-constructor): or in two pairs of them
  Features(std::array<Variable, 4> maps) : array(std::move(maps)) {}
};

/// The channels of each of the features; 0 for one that is lacking.
using FeatureChannels = std::array<Index, 4>;

/// How many pixels of the image one pixel of each of the features spans; 0 for one that is lacking.
using FeatureStrides = std::array<Index, 4>;

}  // namespace encoding

// A structured binding takes the four maps.
template <>
struct std::tuple_size<encoding::Features> : std::integral_constant<std::size_t, 4> {};
template <std::size_t I>
struct std::tuple_element<I, encoding::Features> : std::type_identity<encoding::Variable> {};
