#pragma once

// The layers of MSG-Net's style transfer.

#include <utility>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/gram.hpp"
#include "encoding/ops/reshape.hpp"

namespace encoding {

/// The mean products of each image's channels; see `gram_matrix`.
struct GramMatrix {
  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return gram_matrix(tape, x);
  }
  static void visit(const Visitor& /*visitor*/) {}
};

/// Tunes a map to a style: each pixel times a learned matrix, times the style's Gram matrix.
class Inspiration {
 public:
  explicit Inspiration(Index channels)
      : weight_({1, channels, channels}, Role::weight, Init::uniform(0, 0.02F)) {}

  /// A `gram_matrix` of one image, or of one for each image of the batch. It is no part of the
  /// state, and gets a gradient if it comes from the same tape.
  void set_target(Variable gram) { target_ = std::move(gram); }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    detail::require(static_cast<bool>(target_), "Inspiration: call set_target first");
    const Index channels = weight_.shape().channels;
    // A parameter's second dimension comes last in memory.
    const Variable weight = transpose(tape, reshape(tape, weight_, {1, 1, channels, channels}));
    const Variable target = tape.is_foreign(target_) ? Variable(target_.value()) : target_;
    return times_matrix(tape, times_matrix(tape, x, weight), target);
  }
  void visit(const Visitor& visitor) { visitor("weight", weight_); }

 private:
  Parameter weight_;
  Variable target_;
};

}  // namespace encoding
