#pragma once

#include <span>
#include <vector>

#include "classify/network.hpp"
#include "common/network_on.hpp"
#include "encoding/models/image_classifier.hpp"
#include "encoding/ops/soft_cross_entropy.hpp"

namespace classify {

template <Backend B>
class ClassifierOn final : public NetworkOn<B, Network, AnyClassifier<B>> {
  using Base = NetworkOn<B, Network, AnyClassifier<B>>;
  using Base::context;
  using Base::model;

 public:
  ClassifierOn(const Design& design, const Placement& placement)
      : Base(make_classifier<B>(design.spec, design.regularizers),
             {(design.spec.deepten ? "--model deepten --backbone " : "--model ") +
                  design.spec.backbone,
              design.spec.backbone},
             placement),
        classes_(design.spec.classes) {}

  std::vector<float> logits(Shape shape, std::span<const float> images) override {
    Tape tape(context(), inference);
    return context().download(model()(tape, context().upload_images(shape, images)).value());
  }
  detail::Traceable traceable() override { return detail::traceable(context(), model()); }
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

}  // namespace classify
