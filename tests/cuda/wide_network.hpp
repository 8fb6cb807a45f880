#pragma once

// A network just wide enough for every path that a switch turns on, and its training.

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "encoding/nn/aspp.hpp"
#include "encoding/nn/pool.hpp"
#include "encoding/nn/split_attention.hpp"
#include "encoding/ops/cross_entropy.hpp"
#include "encoding/train/sgd.hpp"
#include "encoding/train/train_step.hpp"
#include "support/labels.hpp"
#include "support/operation.hpp"

namespace encoding::testing {

/// Its two parts are initialised apart, which gives it two buckets of parameters.
class WideTraining {
 public:
  explicit WideTraining(TestContext& context, CommunicatorRef world = {})
      : context_(&context),
        world_(world),
        body_(make_body()),
        head_(make_head()),
        parameters_(initialize_parts()),
        sgd_(context, parameters_) {}

  /// Trains on a new global batch of six images.
  std::function<std::vector<float>()> step() {
    const Shape all{6, 4, 11, 3};  // ASPP's grids of 4 x 4 need padding, and its first rate reaches
    const Index share = all.batch / world_.size();
    Array images = random_array(all, ++steps_);
    // Images that differ as wholes keep the norms of their means well conditioned.
    const Array tints = random_array(all.with_size({1, 1}), 100 + steps_);
    for_elements(
        all, [&](Index n, Index y, Index x, Index c) { images(n, y, x, c) += tints(n, 0, 0, c); });
    images = images_of(images, world_.rank() * share, share);
    const std::vector<std::int32_t> classes = random_labels(all.with_channels(5), steps_);
    const Index pixels = images.shape.rows();
    const Labels labels(*context_, images.shape,
                        std::span(classes).subspan(world_.rank() * pixels, pixels), 5);
    const Tensor input = context_->upload_images(images.shape, images.floats());
    const auto objective = [&](TestTape& tape, Index /*pass*/) {
      return cross_entropy(tape, Logits{head_(tape, body_(tape, input)), all.size(), true}, labels);
    };
    return context_->download_later(
        train_step(*context_, world_, sgd_, {.step = steps_, .rate = 0.01F}, objective));
  }

  /// How far each weight and statistic has moved in so many steps, after each of which the host
  /// reads the loss of the step before.
  Array changes_in(int steps) {
    const Array start = values();
    std::function<std::vector<float>()> loss = [] { return std::vector<float>(); };
    for (int i = 0; i < steps; ++i) std::exchange(loss, step())();
    return plus(values(), start, -1);
  }

 private:
  using Norm = SyncBatchNorm;
  using Body = Sequential<Conv2d, Norm, Relu, Optional<AvgPool2d>, SplitAttentionConv2d<Norm>>;
  using Head = Sequential<Aspp<Norm>, Conv2d>;

  static Body make_body() {
    return {Conv2d({.in = 3, .out = 32}), Norm(32), Relu{},
            AvgPool2d({.kernel = 3, .stride = 1, .padding = 1}),
            SplitAttentionConv2d<Norm>({.in = 32, .out = 16, .kernel = 3}, 2)};
  }
  static Head make_head() {
    return {Aspp<Norm>({.in = 16, .out = 8, .dilations = {4, 8, 12}, .dropout = 0.1F}),
            Conv2d({.in = 8, .out = 5, .bias = true})};
  }
  Parameters initialize_parts() {
    Parameters all = initialize(*context_, body_);
    for (const NamedParameter& entry : initialize(*context_, head_)) all.push_back(entry);
    return all;
  }
  Array values() {
    std::vector<double> all;
    for (const auto& entry : parameters_) {
      for (const float value : context_->download(entry.parameter.value())) all.push_back(value);
    }
    return {{.channels = std::ssize(all)}, all};
  }

  TestContext* context_;
  CommunicatorRef world_;
  Body body_;
  Head head_;
  Parameters parameters_;
  Sgd<TestBackend> sgd_;
  Index steps_ = 0;
};

}  // namespace encoding::testing
