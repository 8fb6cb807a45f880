#pragma once

#include <span>
#include <utility>
#include <vector>

#include "encoding/data/classification/batch.hpp"
#include "encoding/io/onnx/traceable.hpp"
#include "encoding/models/image_classifier.hpp"
#include "encoding/ops/soft_cross_entropy.hpp"
#include "encoding/train/network_on.hpp"

namespace encoding::detail {

struct ClassifierDesign {
  ClassifierSpec spec;
  ClassifierRegularizers regularizers{};
};

/// An image classifier on one rank's device.
class ClassifierNetwork : public Network {
 public:
  using Spec = ClassifierDesign;

  /// A row for each image.
  [[nodiscard]] virtual std::vector<float> logits(Shape shape, std::span<const float> images) = 0;
  [[nodiscard]] virtual Traceable traceable() = 0;
  /// Adds a batch to those of the next step.
  virtual void feed(const ClassBatch& batch) = 0;
};

template <Backend B>
class ClassifierOn final : public NetworkOn<B, ClassifierNetwork, AnyClassifier<B>> {
  using Base = NetworkOn<B, ClassifierNetwork, AnyClassifier<B>>;
  using Base::context;
  using Base::model;

 public:
  ClassifierOn(AnyClassifier<B> net, const ClassifierSpec& spec, Placement<B> placement)
      : Base(std::move(net),
             {text(spec.deepten ? "`model = deepten` `backbone = " : "`model = ", spec.backbone,
                   '`'),
              spec.backbone},
             std::move(placement)),
        classes_(spec.classes) {}

  std::vector<float> logits(Shape shape, std::span<const float> images) override {
    Tape tape(context(), inference);
    return context().download(model()(tape, context().upload_images(shape, images)).value());
  }
  Traceable traceable() override { return detail::traceable(context(), model()); }
  void feed(const ClassBatch& batch) override {
    const Tensor images = context().upload_images(batch.shape, batch.images);
    const Tensor targets = context().upload({batch.shape.batch, 1, 1, classes_}, batch.targets);
    this->add_to_next_step([this, images, targets](Tape<B>& tape) {
      return soft_cross_entropy(tape, model()(tape, images), targets);
    });
  }

 private:
  Index classes_;
};

}  // namespace encoding::detail
