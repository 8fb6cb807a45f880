#pragma once

#include <cstdint>
#include <vector>

#include "encoding/encoding.hpp"

/// Learns to tell bright pixels from dark ones, and returns the weights.
template <encoding::Backend B>
encoding::StateDict train() {
  using namespace encoding;
  Context<B> context;
  Conv2d net({.in = 1, .out = 2, .kernel = 1, .bias = true});
  const Parameters parameters = initialize(context, net);
  Sgd sgd(context, parameters);

  const Shape shape{.height = 2, .width = 2};
  const Tensor image = context.upload(shape, std::vector<float>{-1, 1, 1, -1});
  const Labels labels(context, shape, std::vector<std::int32_t>{0, 1, 1, 0}, 2);
  float loss = 0;
  for (int step = 0; step < 20; ++step) {
    Tape tape(context);
    const Gradients gradients =
        tape.gradients(cross_entropy(tape, Logits{net(tape, image), shape.size()}, labels));
    sgd.step(gradients, 0.5F);
    loss = context.download(gradients.loss()).front();
  }
  if (!(loss < 0.01F)) throw Error("the loss did not fall");
  return state_dict(context, parameters);
}
