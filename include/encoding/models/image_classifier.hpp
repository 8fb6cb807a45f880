#pragma once

// Networks that give a whole image one score for each class.

#include <utility>

#include "encoding/models/classifier_spec.hpp"
#include "encoding/models/erased.hpp"
#include "encoding/nn/drop_block.hpp"
#include "encoding/nn/dropout.hpp"
#include "encoding/nn/encoding_layer.hpp"
#include "encoding/nn/l2_normalize.hpp"
#include "encoding/nn/reshape.hpp"

namespace encoding {

/// A backbone, and a module that maps its last features to logits {N, 1, 1, classes}.
///
///     ResNet<BatchNorm> body(resnest_options(50));
///     ImageClassifier net(body, pooling_head(body.channels()[3], 1000));
template <Backbone Body, Module Top>
class ImageClassifier {
 public:
  ImageClassifier(Body backbone, Top head)
      : backbone_(std::move(backbone)), head_(std::move(head)) {}

  [[nodiscard]] Body& backbone() { return backbone_; }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& images) {
    return detail::run_part(tape, head_, detail::run_part(tape, backbone_, images)[3]);
  }
  void visit(const Visitor& visitor) {
    visitor("pretrained", backbone_);
    visitor("", head_);
  }

 private:
  Body backbone_;
  Top head_;
};

/// The usual end of a classifier. Like `DeepTenHead`, it is a `Module` on one map, and no `Head`.
using PoolingHead = Sequential<GlobalAvgPool2d, Dropout, Linear>;

/// Makes a global average pool, dropout and a linear layer named `fc`.
inline PoolingHead pooling_head(Index features, Index classes, float dropout = 0) {
  return PoolingHead{{}, Dropout{dropout}, Linear(features, classes)}.named({"", "", "fc"});
}

/// Deep TEN: the features' residuals to 32 codewords describe a texture, whatever the image's size.
template <Norm N>
using DeepTenHead =
    Sequential<Conv2d, N, Relu, EncodingLayer, Reshape, L2Normalize, Dropout, Linear>;

/// Makes Deep TEN's end of a classifier, with PyTorch-Encoding's names.
template <Norm N>
DeepTenHead<N> deepten_head(Index features, Index classes, float dropout = 0) {
  constexpr Index width = 128;
  constexpr Index codewords = 32;
  return DeepTenHead<N>{Conv2d({.in = features, .out = width, .bias = true}),
                        N(width),
                        Relu{},
                        EncodingLayer(width, codewords),
                        Reshape{},
                        L2Normalize{},
                        Dropout{dropout},
                        Linear(codewords * width, classes)}
      .named({"head.0", "head.1", "", "head.3", "", "", "", "head.6"});
}

/// The classifier that a spec describes, on a registered backbone, not yet initialised. For
/// DropBlock, register the ResNets with the norm `WithDropBlock<N>`.
template <Backend B, Norm N = SyncBatchNorm>
AnyClassifier<B> make_classifier(const ModelRegistry<B>& models, const ClassifierSpec& spec,
                                 const ClassifierRegularizers& regularizers = {}) {
  validate(spec, regularizers, models.catalog());
  AnyBackbone<B> backbone =
      models.make_backbone({.name = spec.backbone,
                            .in_channels = spec.in_channels,
                            .rectify = detail::rectify_of(spec.rectify, spec.rectify_avg),
                            .zero_last_gamma = regularizers.zero_last_gamma,
                            .drop_block = regularizers.drop_block,
                            .stochastic_depth = regularizers.stochastic_depth,
                            .for_classifier = !spec.deepten});
  const Index features = backbone.channels()[3];
  const float dropout = regularizers.final_dropout;
  if (spec.deepten) {
    return AnyClassifier<B>(
        ImageClassifier(std::move(backbone), deepten_head<N>(features, spec.classes, dropout)));
  }
  return AnyClassifier<B>(
      ImageClassifier(std::move(backbone), pooling_head(features, spec.classes, dropout)));
}

/// The same on a built-in backbone. Throws InputError if there is none of that name.
template <Backend B, Norm N = SyncBatchNorm>
AnyClassifier<B> make_classifier(const ClassifierSpec& spec,
                                 const ClassifierRegularizers& regularizers = {}) {
  return make_classifier<B, N>(built_in_backbones<B, WithDropBlock<N>>(), spec, regularizers);
}

}  // namespace encoding
