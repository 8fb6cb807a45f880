#pragma once

#include "encoding/models/segmenter.hpp"
#include "encoding/nn/activation.hpp"
#include "encoding/nn/batch_norm.hpp"
#include "encoding/nn/conv2d.hpp"
#include "encoding/nn/dropout.hpp"
#include "encoding/nn/state.hpp"
#include "support/backend.hpp"

namespace encoding::testing {

/// Three classes at half the images' resolution.
struct TinyModel {
  static constexpr Index classes = 3;

  Conv2d conv{{.in = 3, .out = 8, .kernel = 3, .stride = 2}};
  SyncBatchNorm norm{8};
  Dropout2d drop{0.25F};
  Conv2d classifier{{.in = 8, .out = classes, .bias = true}};

  template <Backend B>
  Segmentation operator()(Tape<B>& tape, const Variable& images) {
    const Variable features = Relu()(tape, norm(tape, conv(tape, images)));
    return {.main = {classifier(tape, drop(tape, features)), images.shape().size()}};
  }
  void visit(const Visitor& visitor) {
    visitor("pretrained.conv", conv);
    visitor("pretrained.norm", norm);
    visitor("head", classifier);
  }
};

}  // namespace encoding::testing
