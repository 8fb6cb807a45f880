#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <tuple>
#include <utility>

#include "encoding/nn/concepts.hpp"
#include "encoding/nn/fusion.hpp"

namespace encoding {

/// Layers in running order. Neighbours fuse by their types; see fusion.hpp.
///
///     Sequential unit{Conv2d({.in = 3, .out = 32, .kernel = 3}), SyncBatchNorm(32), Relu{}};
template <Module... Layers>
  requires(sizeof...(Layers) > 0)
class Sequential {
 public:
  using Names = std::array<std::string, sizeof...(Layers)>;

  /// The layers are named by position, as in PyTorch.
  Sequential(Layers... layers)  // NOLINT(google-explicit-constructor): nests in braces
      : layers_(std::move(layers)...) {
    for (std::size_t i = 0; i < names_.size(); ++i) names_[i] = std::to_string(i);
  }

  /// Gives the layers other names. With an empty one, a layer's parts count as this list's own.
  [[nodiscard]] Sequential named(Names names) && {
    names_ = std::move(names);
    return std::move(*this);
  }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x, const Epilogue& epilogue = {}) {
    return detail::run_fused<0>(tape, layers_, x, epilogue);
  }

  void visit(const Visitor& visitor) {
    std::size_t position = 0;
    std::apply([&](Layers&... layers) { (visitor(names_[position++], layers), ...); }, layers_);
  }

 private:
  std::tuple<Layers...> layers_;
  Names names_;
};

/// Convolution, norm and ReLU, named 0, 1 and 2.
template <Norm N>
using ConvUnit = Sequential<Conv2d, N, Relu>;

template <Norm N>
ConvUnit<N> conv_unit(const Conv2dOptions& options) {
  return {Conv2d(options), N(options.out), Relu{}};
}

}  // namespace encoding
