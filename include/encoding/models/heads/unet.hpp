#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "encoding/models/backbones/block_parts.hpp"
#include "encoding/models/family.hpp"
#include "encoding/models/recognition/smp_names.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/ops/nearest.hpp"

namespace encoding {

struct UNetHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  Index stem_channels = 0;               ///< the backbone's, of its map of stride 2; 0 for none
  FeatureStrides strides{4, 8, 16, 32};  ///< the backbone's; they matter only where it lacks a map
  std::array<Index, 5> widths{256, 128, 64, 32, 16};  ///< of the blocks, from the coarsest on
};

/// The decoder of segmentation_models.pytorch's U-Net. Each of five blocks upsamples, joins the
/// backbone's next finer map and runs two 3x3 units. Its logits have the images' size.
template <Norm N>
class UNetHead {
 public:
  explicit UNetHead(const UNetHeadOptions& options)
      : classifier_(make_classifier(options.widths.back(), options.classes)) {
    const std::array skips{options.channels[2], options.channels[1], options.channels[0],
                           options.stem_channels, Index{0}};
    detail::require(options.channels[3] > 0,
                    "U-Net reads the feature map c4, which the backbone lacks");
    Index in = options.channels[3];
    Index stride = options.strides[3];
    for (std::size_t level = 0; level < skips.size(); ++level) {
      const Index width = options.widths[level];
      const Index usual = Index{16} >> level;
      const Index next =
          level < 3 && skips[level] > 0 ? options.strides[2 - level] : min_of(stride, usual);
      blocks_.push_back(
          {Units{unit(in + skips[level], width), unit(width, width)}.named({"conv1", "conv2"}),
           skips[level] > 0, max_of<Index>(stride / next, 1)});
      in = width;
      stride = next;
    }
  }

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    const std::array skips{features[2], features[1], features[0], features.stem, Variable()};
    Variable x = features[3];
    for (std::size_t level = 0; level < blocks_.size(); ++level) {
      Block& block = blocks_[level];
      Size size{x.shape().height * block.factor, x.shape().width * block.factor};
      if (const Size image = features.image_size; image.area() > 0) {
        // smp gives a backbone that begins at c1 an empty map of half the images' size.
        if (level == 3 && features[0]) size = {half_of(image.height), half_of(image.width)};
        if (level + 1 == blocks_.size()) size = image;
      }
      x = block.has_skip ? upsample_and_concatenate(tape, x, skips[level])
                         : resize_nearest(tape, x, size);
      x = block.units(tape, x);
    }
    return {.logits = classifier_(tape, x)};
  }

  void visit(const Visitor& visitor) {
    for (std::size_t level = 0; level < blocks_.size(); ++level) {
      visitor(detail::text("decoder.blocks.", level), blocks_[level].units);
    }
    visitor("segmentation_head.0", classifier_);
  }

 private:
  using Units = Sequential<ConvUnit<N>, ConvUnit<N>>;
  struct Block {
    Units units;
    bool has_skip;
    Index factor;  // by which it upsamples where no map gives the size
  };

  static Index half_of(Index side) { return max_of<Index>(side / 2, 1); }

  /// He's uniform rule for the units, and Glorot's for the classifier, as the original has them.
  static Init uniform_for(Index connections) {
    const float bound = std::sqrt(6 / static_cast<float>(9 * connections));
    return Init::uniform(-bound, bound);
  }
  static ConvUnit<N> unit(Index in, Index out) {
    return conv_unit<N>({.in = in, .out = out, .kernel = 3, .init = uniform_for(in)});
  }
  static Conv2d make_classifier(Index in, Index classes) {
    return detail::with_zero_bias(Conv2d(
        {.in = in, .out = classes, .kernel = 3, .bias = true, .init = uniform_for(in + classes)}));
  }

  std::vector<Block> blocks_;
  Conv2d classifier_;
};

namespace detail {

struct UNetFamily {
  static ModelInfo info() {
    ModelInfo info{
        .name = "unet",
        .defaults = {.backbone = "resnet34", .output_stride = 32, .align_corners = false},
        .signatures = {{"head.decoder.blocks.4.conv2.", std::string(smp_classifier)}},
        .validate = validate,
        .infer_options = infer_options,
        .to_own_names = rename_from_smp,
        .to_original_names = rename_to_smp};
    info.defaults.options = {{smp_sigmoid, 0}, {smp_timm_encoder, 0}};
    const UNetHeadOptions usual;
    for (std::size_t level = 0; level < usual.widths.size(); ++level) {
      info.defaults.options[width_option(level)] = static_cast<double>(usual.widths[level]);
    }
    return info;
  }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    UNetHeadOptions options{features.channels, spec.classes, features.stem_channels,
                            features.strides};
    for (std::size_t level = 0; level < options.widths.size(); ++level) {
      options.widths[level] = std::llround(spec.options.at(width_option(level)));
    }
    return UNetHead<N>(options);
  }

 private:
  static std::string width_option(std::size_t level) { return text("width", level + 1); }

  static void validate(const SegmenterSpec& spec) {
    require(spec.classes > 1, "unet needs at least 2 classes, of which the background is one");
    for (const auto& [name, value] : spec.options) {
      require(!name.starts_with("width") ||
                  (value >= 1 && value <= 65536 && value == std::floor(value)),
              "unet's ", name, " is ", value,
              "; give `model_options` a whole number from 1 to 65536");
    }
  }

  static void infer_options(const StateDict& state, SegmenterSpec& spec) {
    for (std::size_t level = 0; level < UNetHeadOptions().widths.size(); ++level) {
      spec.options[width_option(level)] = static_cast<double>(
          side_of(state, text("head.decoder.blocks.", level, ".conv2.0.weight")));
    }
  }
};

}  // namespace detail

}  // namespace encoding
