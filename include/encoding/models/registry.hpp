#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "encoding/models/erased.hpp"
#include "encoding/models/heads/fcn.hpp"
#include "encoding/models/heads/mmseg_fcn.hpp"
#include "encoding/models/model_catalog.hpp"
#include "encoding/nn/batch_norm.hpp"

namespace encoding {

/// A function that makes a backbone from a `BackboneSpec`.
template <class Make>
concept BackboneMaker = Backbone<std::invoke_result_t<Make, const BackboneSpec&>>;

/// A function that makes a head from a `SegmenterSpec` and its backbone's `FeatureShapes`.
template <class Make>
concept HeadMaker = Head<std::invoke_result_t<Make, const SegmenterSpec&, const FeatureShapes&>>;

/// A function that makes a whole network from a `SegmenterSpec`.
template <class Make>
concept ModelMaker = SegmentationModel<std::invoke_result_t<Make, const SegmenterSpec&>>;

/// The networks that a program can make by name, on the back end B. `built_in_models` gives one
/// with the library's; an empty one compiles only what is added to it.
///
///     ModelRegistry<Cpu> models = built_in_models<Cpu>();
///     models.add_model({.name = "mynet"},
///                      [](const SegmenterSpec& spec) { return MyNet(spec.classes); });
template <Backend B>
class ModelRegistry {
 public:
  /// Adds a family of backbones, which every head and the classifiers can then run on.
  template <BackboneMaker Make>
  void add_backbone(const BackboneInfo& info, Make maker) {
    catalog_.add(info);
    for (const std::string& name : info.names)
      backbones_[name] = [maker](const BackboneSpec& spec) { return AnyBackbone<B>(maker(spec)); };
  }

  /// Adds a head that runs on any backbone. With `SegmenterSpec::aux`, the library's auxiliary head
  /// goes beside it, with the norm N.
  template <Norm N = SyncBatchNorm, HeadMaker Make>
  void add_head(const ModelInfo& info, Make maker) {
    catalog_.add(info);
    heads_[info.name] = {[maker](const SegmenterSpec& spec, const FeatureShapes& features) {
                           return AnyHead<B>(maker(spec, features));
                         },
                         detail::is_mmseg(info.name) ? mmseg_aux_head<N> : aux_head<N>};
  }

  /// Adds a whole network. `maker` must heed the spec's `classes` and `in_channels`. Pretrained
  /// weights go to the part that the network's `visit` names "pretrained".
  template <ModelMaker Make>
  void add_model(const ModelInfo& info, Make maker) {
    catalog_.add(info, /*takes_backbone=*/false);
    models_[info.name] = [maker](const SegmenterSpec& spec) {
      return AnySegmentationModel<B>(maker(spec));
    };
  }

  [[nodiscard]] const ModelCatalog& catalog() const { return catalog_; }

  /// The network that a spec describes, not yet initialised. Throws InputError if there is none.
  [[nodiscard]] AnySegmentationModel<B> make(SegmenterSpec spec) const {
    const ModelCatalog::Model& model = catalog_.model(spec.model);
    if (model.takes_backbone) return AnySegmentationModel<B>(make_segmenter(std::move(spec)));
    return models_.at(model.name)(completed(std::move(spec)));
  }

  /// The same for a model that is a head, with its parts in view.
  [[nodiscard]] AnySegmenter<B> make_segmenter(SegmenterSpec spec) const {
    spec = completed(std::move(spec));
    const ModelCatalog::Model& model = catalog_.model(spec.model);
    detail::require(model.takes_backbone, "the model ", model.name, " is no head; call `make`");
    AnyBackbone<B> backbone =
        make_backbone({.name = spec.backbone,
                       .output_stride = spec.output_stride,
                       .in_channels = spec.in_channels,
                       .rectify = detail::rectify_of(spec.rectify, spec.rectify_avg),
                       .mmseg_stages = detail::is_mmseg(model.name),
                       .stochastic_depth = spec.stochastic_depth});
    const FeatureShapes features{backbone.channels(), backbone.strides(), backbone.stem_channels()};
    const HeadMakers& makers = heads_.at(model.name);
    std::optional<AnyHead<B>> aux;
    if (spec.aux) aux.emplace(makers.aux(spec, features));
    return {std::move(backbone), makers.main(spec, features), std::move(aux), {spec.align_corners}};
  }

  /// The backbone that a spec names, not yet initialised.
  [[nodiscard]] AnyBackbone<B> make_backbone(BackboneSpec spec) const {
    static_cast<void>(catalog_.backbone(spec.name));  // Refuses an unknown name.
    spec.name = detail::lower_case(spec.name);
    return backbones_.at(spec.name)(spec);
  }

 private:
  using MakeHead = std::function<AnyHead<B>(const SegmenterSpec&, const FeatureShapes&)>;
  struct HeadMakers {
    MakeHead main;
    MakeHead aux;
  };

  /// The spec with its model's default `options`, once it has been validated.
  [[nodiscard]] SegmenterSpec completed(SegmenterSpec spec) const {
    catalog_.validate(spec);
    const auto& defaults = catalog_.model(spec.model).defaults.options;
    spec.options.insert(defaults.begin(), defaults.end());
    return spec;
  }

  template <Norm N>
  static AnyHead<B> aux_head(const SegmenterSpec& spec, const FeatureShapes& features) {
    return AnyHead<B>(
        FcnHead<N>({.channels = features.channels, .classes = spec.classes, .feature = 2}));
  }
  template <Norm N>
  static AnyHead<B> mmseg_aux_head(const SegmenterSpec& spec, const FeatureShapes& features) {
    return AnyHead<B>(MmsegFcnHead<N>(
        {.channels = features.channels, .classes = spec.classes, .auxiliary = true}));
  }

  ModelCatalog catalog_;
  std::map<std::string, std::function<AnyBackbone<B>(const BackboneSpec&)>> backbones_;
  std::map<std::string, HeadMakers> heads_;
  std::map<std::string, std::function<AnySegmentationModel<B>(const SegmenterSpec&)>> models_;
};

}  // namespace encoding
