#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "encoding/models/catalog.hpp"
#include "encoding/nn/state.hpp"
#include "encoding/train/adamw.hpp"
#include "encoding/train/predict.hpp"
#include "encoding/train/segmentation_loss.hpp"
#include "encoding/train/sgd.hpp"
#include "encoding/train/train_step.hpp"
#include "segment/network.hpp"

namespace segment {

using namespace encoding;

template <Backend B>
class NetworkOn : public Network {
 public:
  NetworkOn(const SegmenterSpec& spec, std::uint64_t seed, const typename B::Options& options)
      : context_(options), model_(make_segmenter<B>(spec)), classes_(spec.classes), seed_(seed) {
    allocate(context_, model_);
  }

  [[nodiscard]] Context<B>& context() { return context_; }
  /// `world` serves the back end's memory, and must outlive the training.
  void join(CommunicatorRef world) { world_ = world; }

  Parameters parameters() override { return parameters_of(model_); }
  void reset(const Parameters& which) override { encoding::reset(context_, which, seed_); }
  void load(const Parameters& which, const StateDict& state) override {
    load_state_dict(context_, which, state);
  }
  LazyStateDict save(const Parameters& which) override { return lazy_state_dict(context_, which); }

  Prediction predict(Shape shape, std::span<const float> images,
                     const PredictOptions& options) override {
    return encoding::predict(context_, model_, context_.upload(shape, images), options);
  }
  ScoredPrediction score(const Batch& batch) override {
    const Input input = upload(batch);
    const Logits logits = predict_logits(context_, model_, input.images);
    Tape tape(context_, inference);
    const Variable loss = cross_entropy(tape, logits, input.labels);
    return {to_prediction(context_, logits), context_.download(loss.value()).front()};
  }
  void average_norms(const Batch& batch, Index earlier) override {
    const float momentum = 1 / static_cast<float>(earlier + 1);
    Tape tape(context_, world_, {.dropout = false, .gradients = false, .norm_momentum = momentum});
    model_(tape, context_.upload_images(batch.shape, batch.images));
  }

  Parameters start_training(const Learning& learning) override {
    if (learning.freeze_backbone) freeze(model_.backbone());
    if (learning.freeze_bn) {
      model_.visit(Visitor([](const std::string&, Parameter& parameter) {
        if (parameter.role() == Role::norm) parameter.freeze();
      }));
    }
    step_ = {.seed = seed_,
             .clip_norm = learning.clip_norm,
             .recompute_blocks = learning.recompute_blocks};
    loss_ = learning.loss;
    if (const std::vector<float>& weights = learning.class_weights; !weights.empty()) {
      class_weights_ = context_.upload({.channels = classes_}, weights);
    }
    optimizer_.emplace(make_optimizer(learning));
    return std::visit([](const auto& optimizer) { return optimizer.state(); }, *optimizer_);
  }
  void feed(const Batch& batch) override { inputs_.push_back(upload(batch)); }
  std::function<double()> step(Index step, double rate) override {
    const std::vector<Input> inputs = std::exchange(inputs_, {});
    step_.step = step;
    step_.rate = static_cast<float>(rate);
    step_.passes = std::ssize(inputs);
    const auto objective = [&](Tape<B>& tape, Index pass) {
      return segmentation_loss(tape, model_(tape, inputs[pass].images), inputs[pass].labels, loss_,
                               class_weights_);
    };
    const Tensor loss = std::visit(
        [&](auto& optimizer) { return train_step(context_, world_, optimizer, step_, objective); },
        *optimizer_);
    return [values = context_.download_later(loss)] { return values().front(); };
  }

 private:
  using AnyOptimizer = std::variant<Sgd<B>, AdamW<B>>;
  struct Input {
    Tensor images;
    Labels labels;
  };

  Input upload(const Batch& batch) {
    return {context_.upload_images(batch.shape, batch.images),
            Labels(context_, batch.shape, batch.labels, classes_)};
  }

  AnyOptimizer make_optimizer(const Learning& learning) {
    std::vector<ParameterGroup> groups{{.prefix = "head", .rate = learning.head_rate},
                                       {.prefix = "auxlayer", .rate = learning.head_rate}};
    if (learning.no_bn_decay) {
      groups.push_back({.role = Role::norm, .weight_decay = 0});
      groups.push_back({.role = Role::bias, .weight_decay = 0});
    }
    if (learning.adamw) {
      const float decay = learning.weight_decay.value_or(AdamWOptions{}.weight_decay);
      return AdamW<B>(context_, parameters(),
                      {.beta1 = learning.momentum, .weight_decay = decay, .groups = groups});
    }
    const float decay = learning.weight_decay.value_or(SgdOptions{}.weight_decay);
    return Sgd<B>(context_, parameters(),
                  {.momentum = learning.momentum, .weight_decay = decay, .groups = groups});
  }

  Context<B> context_;
  AnySegmenter<B> model_;
  Index classes_;
  std::uint64_t seed_;
  CommunicatorRef world_;
  LossOptions loss_;
  Tensor class_weights_;
  StepOptions step_;
  std::optional<AnyOptimizer> optimizer_;
  std::vector<Input> inputs_;
};

}  // namespace segment
