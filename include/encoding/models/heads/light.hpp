#pragma once

#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "encoding/models/family.hpp"
#include "encoding/nn/conv2d.hpp"
#include "encoding/ops/compute.hpp"
#include "encoding/ops/dropout.hpp"
#include "encoding/ops/matmul.hpp"
#include "encoding/ops/pixel_shuffle.hpp"
#include "encoding/ops/reshape.hpp"
#include "encoding/ops/resize.hpp"

namespace encoding {

struct LightHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  Index width = 128;
  float dropout = 0.2F;        ///< of the features' whole channels
  bool align_corners = false;  ///< of the resizing of coarser maps to the finest
};

/// A small head for strong features, such as a frozen DINOv2's: channel dropout on c2 to c4, a
/// pointwise convolution, GELU, a 3x3 convolution and a pixel shuffle. Its logits are twice as fine
/// as the finest of those maps that the backbone has.
///
/// The maps are never joined: each is projected at its own size, and the results are added.
class LightHead {
 public:
  /// The pixel shuffle makes a square of this side from each pixel.
  static constexpr Index upsampling = 2;

  explicit LightHead(const LightHeadOptions& options)
      : dropout_(options.dropout),
        align_corners_(options.align_corners),
        classifier_({.in = options.width,
                     .out = upsampling * upsampling * options.classes,
                     .kernel = 3,
                     .bias = true}) {
    const FeatureChannels& channels = options.channels;
    detail::require(channels[3] > 0, "the head reads the feature map c4, which the backbone lacks");
    const Init init = Init::fan_in(channels[1] + channels[2] + channels[3]);
    for (std::size_t map = 1; map < channels.size(); ++map) {
      if (channels[map] == 0) continue;
      projections_.push_back({map, Parameter({options.width, channels[map]}, Role::weight, init)});
    }
    bias_ = Parameter({options.width}, Role::bias, init);
  }

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    Variable sum;
    for (const Projection& projection : projections_) {
      const Variable y = project(tape, features[projection.map], projection.weight);
      sum = sum ? add(tape, sum, resize(tape, y, sum.shape().size(), {align_corners_})) : y;
    }
    const Variable hidden = compute(tape, gelu(sum + bias_));
    return {.logits = pixel_shuffle(tape, classifier_(tape, hidden), upsampling)};
  }

  void visit(const Visitor& visitor) {
    for (Projection& projection : projections_) {
      visitor(detail::text("project.c", projection.map + 1, ".weight"), projection.weight);
    }
    visitor("project.bias", bias_);
    visitor("classifier", classifier_);
  }

 private:
  struct Projection {
    std::size_t map;
    Parameter weight;
  };

  /// Dropping a channel of an image is zeroing a column of the weights for that image. The weights
  /// are far smaller than the map, which is thus read in place.
  template <Backend B>
  Variable project(Tape<B>& tape, const Variable& x, const Variable& weight) const {
    if (!tape.drops() || dropout_ == 0) return conv2d(tape, x, weight, {});
    const Tensor ones = tape.context().empty(x.shape().with_size({1, 1}));
    tape.backend().map(ones.shape(), detail::Fill{ones.sink(), 1});
    const Variable kept = dropout(tape, ones, {.rate = dropout_});
    const Variable matrix =
        reshape(tape, weight, {1, 1, weight.shape().batch, weight.shape().channels});
    return matmul(tape, x, compute(tape, matrix * kept), {.transpose_b = true});
  }

  float dropout_;
  bool align_corners_;
  std::vector<Projection> projections_;
  Parameter bias_;
  Conv2d classifier_;
};

namespace detail {

struct LightFamily {
  static ModelInfo info() {
    return {.name = "light",
            .finest_map = 2,
            .defaults = {.backbone = "dinov2_small",
                         .output_stride = 14,
                         .align_corners = false,
                         .options = {{"dropout", 0.2}, {"width", 128}}},
            .signatures = {{.prefix = "head.project.c4.",
                            .classifier = "head.classifier",
                            .outputs_per_class = LightHead::upsampling * LightHead::upsampling}},
            .validate = validate,
            .infer_options = [](const StateDict& state, SegmenterSpec& spec) {
              spec.options["width"] = static_cast<double>(side_of(state, "head.project.c4.weight"));
            }};
  }

  template <Norm N>
  static LightHead make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return LightHead({.channels = features.channels,
                      .classes = spec.classes,
                      .width = std::llround(spec.options.at("width")),
                      .dropout = static_cast<float>(spec.options.at("dropout")),
                      .align_corners = spec.align_corners});
  }

 private:
  static void validate(const SegmenterSpec& spec) {
    for (const auto& [name, value] : spec.options) {
      require(name != "width" || (value >= 1 && value <= 65536 && value == std::floor(value)),
              "light's width is ", value, "; give `model_options` a whole number from 1 to 65536");
      require(name != "dropout" || (value >= 0 && value < 1), "light's dropout is ", value,
              "; give `model_options` a rate of at least 0 and below 1");
    }
  }
};

}  // namespace detail

}  // namespace encoding
