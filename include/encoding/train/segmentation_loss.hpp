#pragma once

#include <concepts>
#include <functional>

#include "encoding/nn/segmentation.hpp"
#include "encoding/ops/cross_entropy.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/ops/presence_loss.hpp"
#include "encoding/ops/region_losses.hpp"
#include "encoding/train/loss_options.hpp"

namespace encoding {

/// A loss of your own, for a `Trainer`: it maps a network's outputs and the labels to one value.
/// On several ranks, that is this rank's part of the global batch's loss, as the library's are.
template <class F, class B>
concept SegmentationLossOn =
    requires(F& loss, Tape<B>& tape, const Segmentation& output, const Labels& labels) {
      { loss(tape, output, labels) } -> std::convertible_to<Variable>;
    };

namespace detail {

/// As a default template argument, a pointer to this lets the name of a function template be given.
template <Backend B>
using LossSignature = Variable(Tape<B>&, const Segmentation&, const Labels&);
template <Backend B>
using OwnLoss = std::function<LossSignature<B>>;

}  // namespace detail

/// The whole objective over the global batch, from those outputs that the network has.
/// `class_weights` is an optional fp32 vector, which weighs every term.
template <Backend B>
Variable segmentation_loss(Tape<B>& tape, const Segmentation& output, const Labels& labels,
                           const SegmentationLossOptions& options = {},
                           const Tensor& class_weights = {}) {
  Variable loss;
  const auto add_term = [&](float weight, const auto& compute) {
    if (weight == 0) return;
    const Variable term = weight == 1 ? compute() : scale(tape, compute(), weight);
    loss = loss ? add(tape, loss, term) : term;
  };
  const auto add_head = [&](const Logits& logits, float weight) {
    add_term(weight * options.cross_entropy_weight, [&] {
      return cross_entropy(tape, logits, labels, options.cross_entropy, class_weights);
    });
    add_term(weight * options.dice_weight,
             [&] { return dice_loss(tape, logits, labels, class_weights); });
    add_term(weight * options.lovasz_weight,
             [&] { return lovasz_loss(tape, logits, labels, class_weights); });
  };
  add_head(output.main, 1);
  detail::require(static_cast<bool>(loss),
                  "the cross-entropy, Dice and Lovasz losses all have the weight 0; raise one");
  if (output.aux) add_head(output.aux, options.aux_weight);
  if (output.se_logits) {
    add_term(options.se_weight,
             [&] { return presence_loss(tape, output.se_logits, labels, class_weights); });
  }
  return loss;
}

}  // namespace encoding
