#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "encoding/nn/concepts.hpp"
#include "encoding/nn/fusion.hpp"
#include "encoding/nn/requirements.hpp"

namespace encoding {

namespace detail {

/// The names of a list's layers: their positions, until others are assigned.
class LayerNames {
 public:
  LayerNames() = default;
  ENCODING_COPIES_OUT_OF_LINE(LayerNames);

  ENCODING_OUT_OF_LINE void assign(std::span<const std::string_view> names) {
    names_.clear();
    for (const std::string_view name : names) names_.emplace_back(name);
  }
  [[nodiscard]] ENCODING_OUT_OF_LINE std::string operator[](std::size_t position) const {
    return names_.empty() ? std::to_string(position) : names_[position];
  }

 private:
  std::vector<std::string> names_;
};

}  // namespace detail

/// Layers in running order. Neighbours fuse by their types; see fusion.hpp.
///
///     Sequential unit{Conv2d({.in = 3, .out = 32, .kernel = 3}), SyncBatchNorm(32), Relu{}};
template <class... Layers>
  requires detail::Modules<Layers...>
class Sequential {
 public:
  using Names = std::array<std::string_view, sizeof...(Layers)>;

  /// The layers are named by position, as in PyTorch.
  Sequential(Layers... layers)  // NOLINT(google-explicit-constructor): nests in braces
      : layers_(std::move(layers)...) {}
  ENCODING_COPIES_OUT_OF_LINE(Sequential);

  /// Gives the layers other names. With an empty one, a layer's parts count as this list's own.
  [[nodiscard]] Sequential named(const Names& names) && {
    names_.assign(names);
    return std::move(*this);
  }

  template <Backend B, ActivationFunction A = Activation>
  Variable operator()(Tape<B>& tape, const Variable& x, const EpilogueWith<A>& epilogue = {}) {
    return detail::as_layer(tape, *this,
                            [&] { return detail::run_fused<0>(tape, layers_, x, epilogue); });
  }

  /// The layers, in running order.
  [[nodiscard]] std::tuple<Layers...>& layers() { return layers_; }

  void visit(const Visitor& visitor) {
    std::size_t position = 0;
    std::apply([&](Layers&... layers) { (visitor(names_[position++], layers), ...); }, layers_);
  }

 private:
  std::tuple<Layers...> layers_;
  detail::LayerNames names_;
};

// Two layers or more, so that `Sequential copy = other` stays a copy.
template <class First, class Second, class... Rest>
Sequential(First, Second, Rest...) -> Sequential<typename detail::MustBeModule<First>::Type,
                                                 typename detail::MustBeModule<Second>::Type,
                                                 typename detail::MustBeModule<Rest>::Type...>;

/// Convolution, norm and ReLU, named 0, 1 and 2: what the library's networks are made of.
template <Norm N>
using ConvUnit = Sequential<Conv2d, N, Relu>;

/// Makes a convolution, a norm and a ReLU.
template <Norm N>
ConvUnit<N> conv_unit(const Conv2dOptions& options) {
  return {Conv2d(options), N(options.out), Relu{}};
}

}  // namespace encoding
