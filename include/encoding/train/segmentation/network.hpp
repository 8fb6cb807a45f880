#pragma once

#include <span>
#include <utility>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/inference/predict.hpp"
#include "encoding/io/onnx/traceable.hpp"
#include "encoding/models/erased.hpp"
#include "encoding/models/spec.hpp"
#include "encoding/train/network_on.hpp"
#include "encoding/train/segmentation/stored_features.hpp"
#include "encoding/train/segmentation_loss.hpp"

namespace encoding::detail {

struct ScoredPrediction {
  Prediction prediction;
  double cross_entropy = 0;  ///< the mean over the labelled pixels
};

/// A segmentation network on one rank's device.
class SegmenterNetwork : public Network {
 public:
  using Spec = SegmenterSpec;

  [[nodiscard]] virtual Prediction predict(Shape shape, std::span<const float> images,
                                           const PredictOptions& options) = 0;
  /// One plain pass, whose result is brought to the size of the truth's labels.
  [[nodiscard]] virtual ScoredPrediction score(Shape shape, std::span<const float> images,
                                               const Batch& truth) = 0;
  [[nodiscard]] virtual Traceable traceable() = 0;
  /// Makes the batch norms' statistics the means over this batch and the `earlier` ones.
  virtual void average_norms(const Batch& batch, Index earlier) = 0;

  /// With no `class_weights`, all are 1.
  virtual void set_loss(const SegmentationLossOptions& loss,
                        const std::vector<float>& class_weights) = 0;
  /// Whether a user's loss replaces that of `set_loss`.
  [[nodiscard]] virtual bool has_own_loss() const = 0;
  /// Adds a batch to those of the next step.
  virtual void feed(const Batch& batch) = 0;

  /// The largest stride of the backbone's maps. If it is 0, the backbone cannot run apart from the
  /// head, and the functions below must not be called.
  [[nodiscard]] virtual Index coarsest_stride() = 0;
  [[nodiscard]] virtual StoredFeatures features(Shape shape, std::span<const float> images,
                                                const StoreOptions& options) = 0;
  /// The size of the logits that the head makes of the features, before any upsampling.
  [[nodiscard]] virtual Size logits_size(const StoredFeatures& features) = 0;
  [[nodiscard]] virtual ScoredPrediction score(const StoredFeatures& features,
                                               const Batch& truth) = 0;
  /// The loss is taken at the size of the truth's labels.
  virtual void feed(const StoredFeatures& features, const Batch& truth) = 0;
};

template <Backend B>
class SegmenterOn final : public NetworkOn<B, SegmenterNetwork, AnySegmentationModel<B>> {
  using Base = NetworkOn<B, SegmenterNetwork, AnySegmentationModel<B>>;
  using Base::context;
  using Base::model;

 public:
  SegmenterOn(AnySegmentationModel<B> net, const SegmenterSpec& spec, Placement<B> placement,
              OwnLoss<B> own_loss = {})
      : Base(std::move(net),
             {text("`model = ", spec.model, '`',
                   spec.backbone.empty() ? "" : " `backbone = " + spec.backbone + '`'),
              spec.backbone},
             std::move(placement)),
        classes_(spec.classes),
        own_loss_(std::move(own_loss)) {}

  Prediction predict(Shape shape, std::span<const float> images,
                     const PredictOptions& options) override {
    return encoding::predict(context(), model(), context().upload(shape, images), options);
  }
  ScoredPrediction score(Shape shape, std::span<const float> images, const Batch& truth) override {
    return scored(predict_logits(context(), model(), context().upload(shape, images)), truth);
  }
  Traceable traceable() override { return detail::traceable(context(), model()); }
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
  [[nodiscard]] bool has_own_loss() const override { return static_cast<bool>(own_loss_); }
  void feed(const Batch& batch) override {
    this->add_to_next_step([this, images = context().upload_images(batch.shape, batch.images),
                            labels = labels_of(batch)](Tape<B>& tape) {
      return loss_of(tape, model()(tape, images), labels);
    });
  }

  Index coarsest_stride() override { return model().coarsest_stride(); }
  StoredFeatures features(Shape shape, std::span<const float> images,
                          const StoreOptions& options) override {
    Tape tape(context(), inference);
    return store_features(context(), model().features(tape, context().upload_images(shape, images)),
                          options);
  }
  Size logits_size(const StoredFeatures& stored) override {
    return logits_of(stored).coarse.shape().size();
  }
  ScoredPrediction score(const StoredFeatures& stored, const Batch& truth) override {
    return scored(logits_of(stored), truth);
  }
  void feed(const StoredFeatures& stored, const Batch& truth) override {
    this->add_to_next_step([this, maps = restore_features(context(), stored),
                            labels = labels_of(truth)](Tape<B>& tape) {
      Segmentation output = model().from_features(tape, maps);
      output.main.size = output.aux.size = labels.shape().size();
      return loss_of(tape, output, labels);
    });
  }

 private:
  Labels labels_of(const Batch& batch) { return {context(), batch.shape, batch.labels, classes_}; }
  Logits logits_of(const StoredFeatures& stored) {
    Tape tape(context(), inference);
    return model().from_features(tape, restore_features(context(), stored)).main;
  }

  ScoredPrediction scored(const Logits& at_input_size, const Batch& truth) {
    const Logits logits = at_result_size(context(), at_input_size, truth.shape.size());
    Tape tape(context(), inference);
    const Variable loss = cross_entropy(tape, logits, labels_of(truth));
    return {download_prediction(context(), logits), context().download(loss.value()).front()};
  }
  Variable loss_of(Tape<B>& tape, const Segmentation& output, const Labels& labels) {
    const Index outputs = output.main.shape().channels;
    require(outputs == classes_, "the network scores ", outputs, " classes, but the data has ",
            classes_, "; make it for that many");
    if (own_loss_) return own_loss_(tape, output, labels);
    return segmentation_loss(tape, output, labels, loss_, class_weights_);
  }

  Index classes_;
  OwnLoss<B> own_loss_;
  SegmentationLossOptions loss_;
  Tensor class_weights_;
};

}  // namespace encoding::detail
