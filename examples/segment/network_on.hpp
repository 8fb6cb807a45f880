#pragma once

#include <span>
#include <vector>

#include "common/network_on.hpp"
#include "encoding/models/catalog.hpp"
#include "encoding/train/predict.hpp"
#include "encoding/train/segmentation_loss.hpp"
#include "segment/network.hpp"

namespace segment {

template <Backend B>
class SegmenterOn final : public NetworkOn<B, Network, AnySegmenter<B>> {
  using Base = NetworkOn<B, Network, AnySegmenter<B>>;
  using Base::context;
  using Base::model;

 public:
  SegmenterOn(const SegmenterSpec& spec, const Placement& placement)
      : Base(make_segmenter<B>(spec),
             {"--model " + spec.model + " --backbone " + spec.backbone, spec.backbone}, placement),
        classes_(spec.classes) {}

  Prediction predict(Shape shape, std::span<const float> images,
                     const PredictOptions& options) override {
    return encoding::predict(context(), model(), context().upload(shape, images), options);
  }
  ScoredPrediction score(Shape shape, std::span<const float> images, const Batch& truth) override {
    const Logits logits = predict_logits(context(), model(), context().upload(shape, images),
                                         {.result_size = truth.shape.size()});
    Tape tape(context(), inference);
    const Variable loss =
        cross_entropy(tape, logits, Labels(context(), truth.shape, truth.labels, classes_));
    return {download_prediction(context(), logits), context().download(loss.value()).front()};
  }
  detail::Traceable traceable() override { return detail::traceable(context(), model()); }
  void average_norms(const Batch& batch, Index earlier) override {
    const float momentum = 1 / static_cast<float>(earlier + 1);
    Tape tape(context(), this->world(),
              {.dropout = false, .gradients = false, .norm_momentum = momentum});
    model()(tape, context().upload_images(batch.shape, batch.images));
  }

  void set_loss(const SegmentationLossOptions& loss,
                const std::vector<float>& class_weights) override {
    loss_ = loss;
    if (class_weights.empty()) return;
    class_weights_ = context().upload({.channels = classes_}, class_weights);
  }
  void feed(const Batch& batch) override {
    this->add_to_next_step([this, input = upload(batch)](Tape<B>& tape) {
      return segmentation_loss(tape, model()(tape, input.images), input.labels, loss_,
                               class_weights_);
    });
  }

 private:
  struct Input {
    Tensor images;
    Labels labels;
  };

  Input upload(const Batch& batch) {
    return {context().upload_images(batch.shape, batch.images),
            Labels(context(), batch.shape, batch.labels, classes_)};
  }

  Index classes_;
  SegmentationLossOptions loss_;
  Tensor class_weights_;
};

}  // namespace segment
