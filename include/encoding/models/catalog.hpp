#pragma once

// The library's networks by name.

#include <optional>
#include <string>
#include <utility>

#include "encoding/models/backbones/resnet.hpp"
#include "encoding/models/erased.hpp"
#include "encoding/models/heads/deeplab.hpp"
#include "encoding/models/heads/fcn.hpp"
#include "encoding/models/spec.hpp"
#include "encoding/nn/batch_norm.hpp"

namespace encoding {

/// The network that a spec describes, not yet initialised. Throws InputError for an unknown name.
template <Backend B, Norm N = SyncBatchNorm>
AnySegmenter<B> make_segmenter(const SegmenterSpec& spec) {
  validate(spec);
  ResNetOptions options = *detail::resnet_by_name(spec.backbone);
  options.output_stride = spec.output_stride;
  options.in_channels = spec.in_channels;
  AnyBackbone<B> backbone{ResNet<N>(options)};
  const FeatureChannels channels = backbone.channels();

  AnyHead<B> head = spec.model == "deeplab"
                        ? AnyHead<B>(DeepLabHead<N>({channels, spec.classes, spec.output_stride}))
                        : AnyHead<B>(FcnHead<N>({channels, spec.classes}));
  std::optional<AnyHead<B>> aux;
  if (spec.aux) aux.emplace(FcnHead<N>({channels, spec.classes, 2}));
  return {std::move(backbone), std::move(head), std::move(aux), {spec.align_corners}};
}

}  // namespace encoding
