#pragma once

// The library's networks by name.

#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "encoding/models/backbones/resnet.hpp"
#include "encoding/models/backbones/wide_resnet.hpp"
#include "encoding/models/backbones/xception.hpp"
#include "encoding/models/erased.hpp"
#include "encoding/models/heads/atten.hpp"
#include "encoding/models/heads/deeplab.hpp"
#include "encoding/models/heads/encnet.hpp"
#include "encoding/models/heads/fcn.hpp"
#include "encoding/models/heads/fpn.hpp"
#include "encoding/models/heads/mmseg_aspp.hpp"
#include "encoding/models/heads/mmseg_fcn.hpp"
#include "encoding/models/heads/mmseg_psp.hpp"
#include "encoding/models/heads/psp.hpp"
#include "encoding/models/spec.hpp"
#include "encoding/nn/batch_norm.hpp"

namespace encoding {
namespace detail {

template <Backend B, Norm N>
AnyBackbone<B> make_backbone(const SegmenterSpec& spec) {
  BackboneOptions any = backbone_options(spec.backbone);
  std::visit(
      [&](auto& options) {
        options.output_stride = spec.output_stride;
        options.in_channels = spec.in_channels;
      },
      any);
  if (const auto* wide = std::get_if<WideResNetOptions>(&any)) {
    return AnyBackbone<B>(WideResNet<N>(*wide));
  }
  if (const auto* xception = std::get_if<XceptionOptions>(&any)) {
    return AnyBackbone<B>(Xception<N>(*xception));
  }
  ResNetOptions& options = std::get<ResNetOptions>(any);
  if (spec.rectify) options.rectify = Rectify::sum;
  if (spec.rectify_avg) options.rectify = Rectify::average;
  options.mmseg_stages = is_mmseg(spec.model);
  return AnyBackbone<B>(ResNet<N>(options));
}

template <Backend B, Norm N>
AnyHead<B> make_head(const SegmenterSpec& spec, const FeatureChannels& channels) {
  const std::string model = known_model(spec.model);
  const Index classes = spec.classes;
  const bool corners = spec.align_corners;
  if (model == "fcn") {
    return AnyHead<B>(FcnHead<N>({channels, classes, 3, spec.fcn_global}));
  }
  if (model == "psp") return AnyHead<B>(PspHead<N>({channels, classes, corners}));
  if (model == "deeplab") {
    return AnyHead<B>(DeepLabHead<N>({channels, classes, spec.output_stride}));
  }
  if (model == "encnet") {
    return AnyHead<B>(EncNetHead<N>({channels, classes, spec.se_loss, spec.lateral}));
  }
  if (model == "atten") {
    return AnyHead<B>(
        AttenHead<N>({channels, classes, spec.se_loss, spec.lateral, spec.atten_global,
                      spec.atten_encoding, spec.atten_heads, spec.atten_mixtures}));
  }
  if (model == "fcfpn" || model == "upernet") {
    return AnyHead<B>(FpnHead<N>({channels, classes, model == "upernet", corners}));
  }
  const Index width = spec.mmseg_width;
  if (model == "mmseg_fcn") return AnyHead<B>(MmsegFcnHead<N>({channels, classes, width}));
  if (model == "mmseg_psp") return AnyHead<B>(MmsegPspHead<N>({channels, classes, width, corners}));
  return AnyHead<B>(MmsegAsppHead<N>(
      {channels, classes, width, spec.output_stride, model == "mmseg_deeplabv3plus", corners}));
}

template <Backend B, Norm N>
AnyHead<B> make_aux_head(const SegmenterSpec& spec, const FeatureChannels& channels) {
  if (!is_mmseg(spec.model)) return AnyHead<B>(FcnHead<N>({channels, spec.classes, 2}));
  return AnyHead<B>(
      MmsegFcnHead<N>({.channels = channels, .classes = spec.classes, .auxiliary = true}));
}

}  // namespace detail

/// The network that a spec describes, not yet initialised. Throws InputError if there is none.
template <Backend B, Norm N = SyncBatchNorm>
AnySegmenter<B> make_segmenter(const SegmenterSpec& spec) {
  validate(spec);
  AnyBackbone<B> backbone = detail::make_backbone<B, N>(spec);
  AnyHead<B> head = detail::make_head<B, N>(spec, backbone.channels());
  std::optional<AnyHead<B>> aux;
  if (spec.aux) aux.emplace(detail::make_aux_head<B, N>(spec, backbone.channels()));
  return {std::move(backbone), std::move(head), std::move(aux), {spec.align_corners}};
}

}  // namespace encoding
