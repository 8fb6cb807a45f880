#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "encoding/nn/activation.hpp"
#include "encoding/nn/batch_norm.hpp"
#include "encoding/nn/conv2d.hpp"
#include "encoding/nn/dropout.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/nn/residual.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/ops/cross_entropy.hpp"
#include "encoding/train/sgd.hpp"
#include "support/labels.hpp"
#include "support/operation.hpp"

namespace encoding::testing {

using SmallBody = Sequential<Conv2d, SyncBatchNorm>;
using SmallLayers = Sequential<Conv2d, SyncBatchNorm, Relu, Residual<SmallBody>, Dropout, Conv2d>;

inline SmallLayers small_layers() {
  const SmallBody body(Conv2d({.in = 8, .out = 8, .kernel = 3, .groups = 2}), SyncBatchNorm(8));
  return SmallLayers(Conv2d({.in = 3, .out = 8, .kernel = 3, .stride = 2}), SyncBatchNorm(8),
                     Relu{}, Residual<SmallBody>(body), Dropout{0.1F},
                     Conv2d({.in = 8, .out = 5, .bias = true}));
}

/// Trains a few layers on a new global batch of six images in each step.
class SmallTraining {
 public:
  explicit SmallTraining(TestContext& context, CommunicatorRef world = {})
      : context_(&context),
        world_(world),
        net_(small_layers()),
        parameters_(initialize(context, net_)),
        sgd_(context, parameters_) {}

  /// The result waits for the loss.
  std::function<std::vector<float>()> step() {
    const Shape all{6, 8, 10, 3};
    const Index share = all.batch / world_.size();
    const Array images = images_of(random_array(all, ++steps_), world_.rank() * share, share);
    const std::vector<std::int32_t> classes = random_labels(all.with_channels(5), steps_);
    const Index pixels = images.shape.rows();
    const Labels labels(*context_, images.shape,
                        std::span(classes).subspan(world_.rank() * pixels, pixels), 5);

    TestTape tape(*context_, world_, {.step = steps_});
    const Logits logits{net_(tape, context_->upload_images(images.shape, images.floats())),
                        all.size(), true};
    const Gradients gradients =
        all_reduce(world_, tape.gradients(cross_entropy(tape, logits, labels)));
    sgd_.step(gradients, 0.1F / static_cast<float>(steps_));
    return context_->download_later(gradients.loss());
  }

  /// The steps' losses, then all weights and statistics.
  Array results_of(int steps) {
    std::vector<std::function<std::vector<float>()>> losses;
    losses.reserve(steps);
    for (int i = 0; i < steps; ++i) losses.push_back(step());
    std::vector<double> values;
    values.reserve(steps);
    for (const auto& loss : losses) values.push_back(loss().at(0));
    for (const auto& entry : parameters_) {
      for (const float value : context_->download(entry.parameter.value())) values.push_back(value);
    }
    return {{.channels = std::ssize(values)}, values};
  }

 private:
  TestContext* context_;
  CommunicatorRef world_;
  SmallLayers net_;
  Parameters parameters_;
  Sgd<TestBackend> sgd_;
  Index steps_ = 0;
};

}  // namespace encoding::testing
