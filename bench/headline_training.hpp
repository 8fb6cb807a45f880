#pragma once

// The training that the GPU's figures are about: DeepLabV3 on ResNeSt-50 at output stride 8, with
// the auxiliary head, synchronised norms and SGD. Other networks can be trained alike.

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "encoding/encoding.hpp"
#include "encoding/train/train_step.hpp"

namespace encoding::bench {

inline constexpr Index classes = 21;

using HeadlineNetwork =
    Segmenter<ResNet<SyncBatchNorm>, DeepLabHead<SyncBatchNorm>, FcnHead<SyncBatchNorm>>;

inline HeadlineNetwork headline_network() {
  const ResNet<SyncBatchNorm> body(resnest_options(50, 8));
  return {body, DeepLabHead<SyncBatchNorm>({body.channels(), classes}),
          FcnHead<SyncBatchNorm>({body.channels(), classes, 2})};
}

/// Trains on one made-up batch, which each step uploads anew as a loader would.
template <Backend B, SegmentationModel Network = HeadlineNetwork>
class HeadlineTraining {
 public:
  /// `world` serves the back end's memory, and `batch` counts this rank's images.
  explicit HeadlineTraining(Context<B>& context, CommunicatorRef world = {}, Index batch = 2,
                            Index crop = 480, Network net = headline_network())
      : context_(&context),
        world_(world),
        shape_{batch, crop, crop, 3},
        net_(std::move(net)),
        sgd_(context, initialize(context, net_)) {
    const Index first_row = world.rank() * shape_.rows();
    for (Index row = first_row; row < first_row + shape_.rows(); ++row) {
      // Labels come in squares that the pixels give away. The loss then falls within a few steps,
      // unless the gradients are wrong.
      const Index square = row / crop / square_side * crop + row % crop / square_side;
      const Index label = Random(RandomKey(1).fork(square)).integer(0, classes - 1);
      labels_.push_back(static_cast<std::int32_t>(label));
      for (Index channel = 0; channel < 3; ++channel) {
        pixels_.push_back(RandomKey(2).normal(3 * row + channel) +
                          RandomKey(3).normal(3 * label + channel));
      }
    }
  }

  /// Queues a step, and reads the loss of the step before, as the trainer does. That is 0 at first.
  float step() {
    const Tensor images = context_->upload_images(shape_, pixels_);
    const Labels labels(*context_, shape_, labels_, classes);
    const Tensor loss = train_step(
        *context_, world_, sgd_, {.step = steps_++, .rate = 1e-3F},
        [&](Tape<B>& tape, Index) { return segmentation_loss(tape, net_(tape, images), labels); });
    return std::exchange(last_loss_, context_->download_later(loss))().front();
  }

  /// Waits for the last step, and gives its loss.
  float finish() {
    context_->backend().synchronize();
    return std::exchange(last_loss_, no_loss)().front();
  }

 private:
  static constexpr Index square_side = 40;

  static std::vector<float> no_loss() { return {0}; }

  Context<B>* context_;
  CommunicatorRef world_;
  Shape shape_;
  Network net_;
  Sgd<B> sgd_;
  std::vector<float> pixels_;
  std::vector<std::int32_t> labels_;
  Index steps_ = 0;
  std::function<std::vector<float>()> last_loss_ = no_loss;
};

}  // namespace encoding::bench
