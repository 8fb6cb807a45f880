#pragma once

#include <concepts>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/logits.hpp"

namespace encoding {

/// A segmentation network's outputs. Those that it lacks convert to false.
struct Segmentation {
  Logits main{};         ///< The class scores.
  Logits aux{};          ///< Those of an auxiliary head, while training.
  Variable se_logits{};  ///< {N, 1, 1, classes}: whether each class is in the image, as in EncNet.
};

/// A whole segmentation network. It may run at any resolution: `Logits` says to what size its
/// scores are upsampled.
///
///     template <Backend B> Segmentation operator()(Tape<B>& tape, const Variable& images);
///     void visit(const Visitor& visitor);
template <class M>
concept SegmentationModel =
    Visitable<M> && requires(M& model, detail::AnyTape& tape, const Variable& images) {
      { model(tape, images) } -> std::same_as<Segmentation>;
    };

}  // namespace encoding
