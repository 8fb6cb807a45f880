#pragma once

#include <concepts>
#include <string>
#include <utility>

#include "encoding/models/backbones/resnet_options.hpp"
#include "encoding/nn/one_of.hpp"
#include "encoding/nn/pool.hpp"
#include "encoding/nn/residual.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/nn/split_attention.hpp"

namespace encoding::detail {

/// Where a block stands in its network.
struct BlockPlace {
  Index in = 0;
  Index planes = 0;
  Index stride = 1;
  Index dilation = 1;        // of the block's first 3x3 convolution
  Index stage_dilation = 1;  // of any other
  bool opens_later_stage = false;
  DropBlockOptions drop_block;
};

inline Index block_outputs(const ResNetOptions& options, Index planes) {
  return options.bottleneck ? 4 * planes : planes;
}

/// A convolution's options, with the initialisation that all convolutions of a backbone have.
inline Conv2dOptions backbone_conv(Conv2dOptions options) {
  options.init = Init::fan_out(options.out * options.kernel * options.kernel);
  return options;
}

/// A norm of a block's body.
template <Norm N>
N body_norm(const BlockPlace& place, Index channels) {
  if constexpr (std::constructible_from<N, Index, DropBlockOptions>) {
    return N(channels, place.drop_block);
  } else {
    require(place.drop_block.rate == 0, "ResNet: DropBlock needs the norm WithDropBlock<N>");
    return N(channels);
  }
}

template <Norm N>
N last_norm(const ResNetOptions& options, const BlockPlace& place, Index channels) {
  N norm = body_norm<N>(place, channels);
  if (options.zero_last_gamma) {
    norm.visit(Visitor([](const std::string& name, Parameter& parameter) {
      if (name == "weight") parameter.set_init(Init::constant(0));
    }));
  }
  return norm;
}

template <Norm N>
using Projection = Sequential<Optional<AvgPool2d>, Conv2d, N>;
template <Norm N>
using BasicBody = Sequential<Conv2d, N, Relu, Conv2d, N>;
template <Norm N>
using SpatialUnit = OneOf<ConvUnit<N>, SplitAttentionConv2d<N>>;
template <Norm N>
using BottleneckBody = Sequential<Conv2d, N, Relu, Optional<AvgPool2d>, SpatialUnit<N>,
                                  Optional<AvgPool2d>, Conv2d, N>;
template <Norm N>
using ResNetBody = OneOf<BasicBody<N>, BottleneckBody<N>>;
template <Norm N>
using ResNetBlock = Residual<ResNetBody<N>, Optional<Projection<N>>, Relu>;

template <Norm N>
Optional<Projection<N>> make_shortcut(const ResNetOptions& options, const BlockPlace& place) {
  const Index out = block_outputs(options, place.planes);
  if (place.stride == 1 && place.in == out) return {};
  Optional<AvgPool2d> pool;
  if (options.avg_down && place.stride > 1) {
    pool = AvgPool2d({.kernel = place.stride,
                      .stride = place.stride,
                      .ceil_mode = true,
                      .count_padding = false});
  }
  const Index stride = options.avg_down ? 1 : place.stride;
  Projection<N> projection{
      pool, Conv2d(backbone_conv({.in = place.in, .out = out, .stride = stride})), N(out)};
  if (options.avg_down) return projection;
  return std::move(projection).named({"", "0", "1"});
}

template <Norm N>
BasicBody<N> make_basic_body(const ResNetOptions& options, const BlockPlace& place) {
  const Index width = place.planes;
  const Conv2dOptions first{.in = place.in,
                            .out = width,
                            .kernel = 3,
                            .stride = place.stride,
                            .dilation = place.dilation,
                            .rectify = options.rectify};
  const Conv2dOptions second{.in = width,
                             .out = width,
                             .kernel = 3,
                             .dilation = options.mmseg_stages ? 1 : place.stage_dilation,
                             .rectify = options.rectify};
  return BasicBody<N>{Conv2d(backbone_conv(first)), body_norm<N>(place, width), Relu{},
                      Conv2d(backbone_conv(second)), last_norm<N>(options, place, width)}
      .named({"conv1", "bn1", "", "conv2", "bn2"});
}

template <Norm N>
BottleneckBody<N> make_bottleneck_body(const ResNetOptions& options, const BlockPlace& place) {
  const Index width = place.planes * options.bottleneck_width / 64 * options.groups;
  const Index out = block_outputs(options, place.planes);

  // A dilated stage keeps its pool, at stride 1: trained weights expect it.
  const bool pools =
      options.avd && (options.mmseg_stages ? place.stride > 1 : place.opens_later_stage);
  Optional<AvgPool2d> before;
  Optional<AvgPool2d> after;
  if (pools) {
    (options.avd_first ? before : after) =
        AvgPool2d({.kernel = 3, .stride = place.stride, .padding = 1});
  }
  const Conv2dOptions spatial = backbone_conv({.in = width,
                                               .out = width,
                                               .kernel = 3,
                                               .stride = pools ? 1 : place.stride,
                                               .dilation = place.dilation,
                                               .groups = options.groups,
                                               .rectify = options.rectify});
  const bool splits = options.radix > 1;
  N norm = body_norm<N>(place, splits ? width * options.radix : width);
  SpatialUnit<N> unit =
      splits ? SpatialUnit<N>(SplitAttentionConv2d<N>(spatial, options.radix, std::move(norm)))
             : ConvUnit<N>{Conv2d(spatial), std::move(norm), Relu{}}.named({"conv2", "bn2", ""});
  return BottleneckBody<N>{Conv2d(backbone_conv({.in = place.in, .out = width})),
                           body_norm<N>(place, width),
                           Relu{},
                           before,
                           std::move(unit),
                           after,
                           Conv2d(backbone_conv({.in = width, .out = out})),
                           last_norm<N>(options, place, out)}
      .named({"conv1", "bn1", "", "", splits ? "conv2" : "", "", "conv3", "bn3"});
}

template <Norm N>
ResNetBlock<N> make_resnet_block(const ResNetOptions& options, const BlockPlace& place) {
  return ResNetBlock<N>(options.bottleneck ? ResNetBody<N>(make_bottleneck_body<N>(options, place))
                                           : make_basic_body<N>(options, place),
                        make_shortcut<N>(options, place));
}

}  // namespace encoding::detail
