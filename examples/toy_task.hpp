#pragma once

// What the short examples learn: to find a bright square in noise.

#include <concepts>
#include <cstdint>
#include <iostream>
#include <vector>

#include "encoding/encoding.hpp"

namespace toy {

using namespace encoding;

struct Squares {
  Shape shape{.batch = 4, .height = 32, .width = 32, .channels = 3};
  std::vector<float> images;
  std::vector<std::int32_t> labels;

  explicit Squares(RandomKey key) {
    Random random(key);
    for (Index image = 0; image < shape.batch; ++image) {
      const Index top = random.integer(0, 16);
      const Index left = random.integer(0, 16);
      for (Index y = -top; y < shape.height - top; ++y) {
        for (Index x = -left; x < shape.width - left; ++x) {
          labels.push_back(y >= 0 && y < 16 && x >= 0 && x < 16 ? 1 : 0);
          for (Index c = 0; c < shape.channels; ++c) {
            images.push_back(static_cast<float>(2 * labels.back() + random.normal()));
          }
        }
      }
    }
  }
};

/// A ResNet that trains in a moment.
template <Norm N>
ResNet<N> backbone() {
  return ResNet<N>({.blocks = {1, 1, 1, 1}, .bottleneck = false, .output_stride = 8, .planes = 8});
}

struct CrossEntropy {
  template <Backend B>
  Variable operator()(Tape<B>& tape, const Segmentation& output, const Labels& labels) const {
    return cross_entropy(tape, output.main, labels);
  }
};

/// Trains the network, and tells whether that halved its loss.
template <Backend B, std::invocable<Tape<B>&, Segmentation, Labels> Loss = CrossEntropy>
bool learns(Context<B>& context, SegmentationModel auto& net, Loss loss = {}) {
  Sgd sgd(context, initialize(context, net));
  std::vector<float> losses;
  for (Index step = 0; step < 60; ++step) {
    const Squares batch(RandomKey(1).fork(step));
    const Tensor images = context.upload_images(batch.shape, batch.images);
    const Labels labels(context, batch.shape, batch.labels, 2);
    Tape tape(context, {.step = step});
    const Gradients gradients = tape.gradients(loss(tape, net(tape, images), labels));
    sgd.step(gradients, 0.05F);
    losses.push_back(context.download(gradients.loss()).front());
  }
  std::cout << "loss " << losses.front() << " -> " << losses.back() << '\n';
  return losses.back() < losses.front() / 2;
}

}  // namespace toy
