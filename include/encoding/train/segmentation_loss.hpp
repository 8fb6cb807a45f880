#pragma once

#include "encoding/models/segmenter.hpp"
#include "encoding/ops/cross_entropy.hpp"
#include "encoding/ops/elementwise.hpp"

namespace encoding {

struct SegmentationLossOptions {
  float aux_weight = 0.2F;
  CrossEntropyOptions cross_entropy;
};

/// The whole objective over the global batch: the main loss plus the weighted auxiliary one.
template <Backend B>
Variable segmentation_loss(Tape<B>& tape, const Segmentation& output, const Labels& labels,
                           const SegmentationLossOptions& options = {}) {
  Variable loss = cross_entropy(tape, output.main, labels, options.cross_entropy);
  if (output.aux) {
    const Variable aux = cross_entropy(tape, output.aux, labels, options.cross_entropy);
    loss = add(tape, loss, scale(tape, aux, options.aux_weight));
  }
  return loss;
}

}  // namespace encoding
