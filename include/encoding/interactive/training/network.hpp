#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/interactive/click_batch.hpp"
#include "encoding/interactive/fbrs_engine.hpp"
#include "encoding/interactive/ops/normalized_focal_loss.hpp"
#include "encoding/train/network_on.hpp"

namespace encoding::detail {

struct ScoredLogits {
  std::vector<float> logits;
  double loss = 0;
};

/// An f-BRS network on one rank's device. It is a `ClickEngine`.
class FbrsNetwork : public Network {
 public:
  using Spec = FbrsSpec;

  /// Adds a batch to those of the next step.
  virtual void feed(const ClickBatch& batch) = 0;
  [[nodiscard]] virtual ScoredLogits score(const ClickBatch& batch) = 0;

  virtual Index prepare(const ClickInput& input) = 0;
  virtual std::vector<float> forward(std::span<const float> variables, bool differentiate) = 0;
  virtual std::vector<float> backward(std::span<const float> d_logits) = 0;
};

template <Backend B>
class FbrsOn final : public NetworkOn<B, FbrsNetwork, Fbrs<SyncBatchNorm>> {
 public:
  FbrsOn(const FbrsSpec& spec, Placement<B> placement)
      : NetworkOn<B, FbrsNetwork, Fbrs<SyncBatchNorm>>(
            Fbrs<SyncBatchNorm>(spec),
            {"f-BRS with `backbone = " + spec.backbone + '`', spec.backbone,
             std::string(fbrs_backbone_prefix)},
            std::move(placement)),
        click_engine_(this->context(), this->model()) {}

  void feed(const ClickBatch& batch) override {
    this->add_to_next_step([this, input = upload(batch)](Tape<B>& tape) {
      return normalized_focal_loss(tape, this->model()(tape, input.images, input.clicks),
                                   input.labels);
    });
  }
  ScoredLogits score(const ClickBatch& batch) override {
    const Input input = upload(batch);
    Context<B>& device = this->context();
    Tape tape(device, inference);
    const Logits logits = this->model()(tape, input.images, input.clicks);
    return {device.download(upsample(tape, logits).value()),
            device.download(normalized_focal_loss(tape, logits, input.labels).value()).front()};
  }

  Index prepare(const ClickInput& input) override { return click_engine_.prepare(input); }
  std::vector<float> forward(std::span<const float> variables, bool differentiate) override {
    return click_engine_.forward(variables, differentiate);
  }
  std::vector<float> backward(std::span<const float> d_logits) override {
    return click_engine_.backward(d_logits);
  }

 private:
  struct Input {
    Tensor images;
    Tensor clicks;
    Labels labels;
  };

  Input upload(const ClickBatch& batch) {
    Context<B>& device = this->context();
    return {device.upload_images(batch.shape, batch.images),
            device.upload(batch.clicks.shape, batch.clicks.values),
            Labels(device, batch.shape, batch.labels, 2)};
  }

  FbrsEngine<B, SyncBatchNorm> click_engine_;
};

}  // namespace encoding::detail
