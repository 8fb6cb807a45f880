#pragma once

#include "encoding/nn/conv2d.hpp"
#include "encoding/ops/pixel_shuffle.hpp"

namespace encoding {

/// Learned upsampling: a convolution gives each pixel a square of `factor` x `factor` outputs.
class UpsampleConv2d {
 public:
  UpsampleConv2d(const Conv2dOptions& options, Index factor)
      : conv_(widened(options, factor)), factor_(factor) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    return pixel_shuffle(tape, conv_(tape, x), factor_);
  }
  void visit(const Visitor& visitor) { conv_.visit(visitor); }

 private:
  static Conv2dOptions widened(Conv2dOptions options, Index factor) {
    options.out *= factor * factor;
    return options;
  }

  Conv2d conv_;
  Index factor_;
};

}  // namespace encoding
