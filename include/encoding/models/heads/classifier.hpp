#pragma once

#include <cstddef>

#include "encoding/nn/dropout.hpp"
#include "encoding/nn/sequential.hpp"

namespace encoding::detail {

/// How PyTorch-Encoding's heads end: dropout, and a pointwise convolution to the classes.
using PixelClassifier = Sequential<Dropout, Conv2d>;

/// The convolution is named by its `position`.
inline PixelClassifier pixel_classifier(Index in, Index classes, int position) {
  return PixelClassifier{Dropout{0.1F}, Conv2d({.in = in, .out = classes, .bias = true})}.named(
      {"", text(position)});
}

/// The channels of a feature map that a head cannot do without.
inline Index channels_of(const FeatureChannels& channels, std::size_t feature) {
  require(channels.at(feature) > 0, "the head reads the feature map c", feature + 1,
          ", which the backbone lacks");
  return channels[feature];
}

/// A 3x3 unit and the classifier, named by their positions from `first` on.
template <Norm N>
class ClassifyingUnit {
 public:
  ClassifyingUnit(Index in, Index width, Index classes, int first = 0)
      : unit_(conv_unit<N>({.in = in, .out = width, .kernel = 3})
                  .named({text(first), text(first + 1), ""})),
        classifier_(pixel_classifier(width, classes, first + 4)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    return classifier_(tape, unit_(tape, x));
  }
  void visit(const Visitor& visitor) {
    visitor("", unit_);
    visitor("", classifier_);
  }

 private:
  ConvUnit<N> unit_;
  PixelClassifier classifier_;
};

}  // namespace encoding::detail
