#pragma once

#include "encoding/nn/dropout.hpp"
#include "encoding/nn/sequential.hpp"

namespace encoding::detail {

/// How most heads end: a 3x3 unit, dropout, and a pointwise convolution to the classes.
template <Norm N>
using PixelClassifier = Sequential<Conv2d, N, Relu, Dropout, Conv2d>;

template <Norm N>
PixelClassifier<N> pixel_classifier(Index in, Index width, Index classes) {
  return {Conv2d({.in = in, .out = width, .kernel = 3}), N(width), Relu{}, Dropout{0.1F},
          Conv2d({.in = width, .out = classes, .bias = true})};
}

}  // namespace encoding::detail
