#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "encoding/inference/predict.hpp"
#include "encoding/interactive/learning/network.hpp"
#include "encoding/models/backbones/dinov2.hpp"
#include "encoding/models/heads/light.hpp"
#include "encoding/nn/state.hpp"
#include "encoding/ops/reduce.hpp"
#include "encoding/ops/softmax.hpp"
#include "encoding/train/adamw.hpp"
#include "encoding/train/segmentation_loss.hpp"

namespace encoding::detail {

template <Backend B>
class ProposalNetworkOn final : public ProposalNetwork {
 public:
  /// `state` has the backbone's tensors, and perhaps others.
  ProposalNetworkOn(const Dinov2Options& backbone, const StateDict& state,
                    const typename B::Options& options)
      : context_(options), backbone_{"pretrained", Dinov2(backbone)} {
    load_state_dict(context_, allocate(context_, backbone_), state);
  }

  [[nodiscard]] Index width() const override { return backbone_.part.channels().back(); }

  [[nodiscard]] StoredFeatures features(Size size, std::span<const float> pixels) override {
    Tape tape(context_, inference);
    Features maps =
        backbone_.part(tape, context_.upload_images({1, size.height, size.width, 3}, pixels));
    maps.image_size = size;
    return store_features(context_, maps, {LightFamily::info().finest_map});
  }

  void start_fit(const std::vector<float>& class_weights) override {
    classes_ = std::ssize(class_weights);
    class_weights_ = context_.upload({.channels = classes_}, class_weights);
    head_ = fresh_head();
    optimizer_.emplace(context_, initialize(context_, *head_), AdamWOptions{.weight_decay = 1});
  }
  void step(const StoredFeatures& crops, const Batch& truth, Index number, double rate) override {
    const Features maps = restore_features(context_, crops);
    const Labels labels(context_, truth.shape, truth.labels, classes_);
    Tape tape(context_, {.step = number});
    const Segmentation output{.main = logits_of(tape, maps, truth.shape.size())};
    optimizer_.value().step(tape.gradients(segmentation_loss(tape, output, labels,
                                                             {.lovasz_weight = 1}, class_weights_)),
                            static_cast<float>(rate));
  }

  [[nodiscard]] StateDict backbone_state() override {
    return state_dict(context_, parameters_of(backbone_));
  }
  [[nodiscard]] StateDict head_state() override {
    return state_dict(context_, parameters_of(head_.value()));
  }
  void load_head(Index classes, const StateDict& state) override {
    classes_ = classes;
    optimizer_.reset();
    head_ = fresh_head();
    load_state_dict(context_, allocate(context_, *head_), state);
  }

  [[nodiscard]] Mask predict(const StoredFeatures& features, Size size) override {
    Tape tape(context_, inference);
    const Logits logits =
        logits_of(tape, restore_features(context_, features), features.image_size);
    return mask_of(download_prediction(context_, at_result_size(context_, logits, size)));
  }
  [[nodiscard]] double doubt(const StoredFeatures& features) override {
    Tape tape(context_, inference);
    const Variable logits = logits_of(tape, restore_features(context_, features), {}).coarse;
    const Variable best = max(tape, softmax(tape, logits), Over::channels);
    return context_.download(mean(tape, 1 - best, Over::pixels).value()).front();
  }

 private:
  template <class Part>
  struct Named {
    const char* name;
    Part part;

    void visit(const Visitor& visitor) { visitor(name, part); }
  };

  [[nodiscard]] Named<LightHead> fresh_head() const {
    return {"head", LightHead({.channels = backbone_.part.channels(), .classes = classes_})};
  }
  Logits logits_of(Tape<B>& tape, const Features& maps, Size size) {
    return {head_.value().part(tape, maps).logits, size, /*align_corners=*/false};
  }

  Context<B> context_;
  Named<Dinov2> backbone_;
  std::optional<Named<LightHead>> head_;
  std::optional<AdamW<B>> optimizer_;
  Index classes_ = 0;
  Tensor class_weights_;
};

}  // namespace encoding::detail
