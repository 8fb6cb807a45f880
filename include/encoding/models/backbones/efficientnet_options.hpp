#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {

/// Three networks are called EfficientNet. Their tensors have the same shapes, but the weights of
/// one give wrong results in another.
enum class EfficientNetVariant : std::uint8_t {
  /// timm's `efficientnet_b0`: equal padding on all sides, and norms with an epsilon of 1e-5.
  timm,
  /// timm's `tf_efficientnet_b0`: TensorFlow's "same" padding, and an epsilon of 1e-3.
  tensorflow,
  /// The `efficientnet-b0` of segmentation_models.pytorch: that epsilon, and for every image the
  /// padding that TensorFlow gives one of `nominal_size`. It has tensor names of its own.
  smp
};

/// By default, timm's EfficientNet-B0.
struct EfficientNetOptions {
  double width = 1;          ///< multiplies B0's channels
  double depth = 1;          ///< multiplies the blocks of each of B0's stages
  Index nominal_size = 224;  ///< the side of the images that it was designed for
  Index output_stride = 32;  ///< 8, 16 or 32; dilation replaces the strides that are left out
  Index in_channels = 3;
  EfficientNetVariant variant = EfficientNetVariant::timm;
  float stochastic_depth = 0;  ///< the rate that the blocks rise towards
  /// c4 also passes the wide pointwise convolution that the published classifier pools.
  bool for_classifier = false;
};

/// EfficientNet-B0 to -B4, by that number.
inline EfficientNetOptions efficientnet_options(Index number, Index output_stride = 32) {
  constexpr std::array<EfficientNetOptions, 5> sizes{
      {{1, 1, 224}, {1, 1.1, 240}, {1.1, 1.2, 260}, {1.2, 1.4, 300}, {1.4, 1.8, 380}}};
  detail::require(number >= 0 && number < std::ssize(sizes), "there is no EfficientNet-B", number,
                  "; the sizes are B0 to B4");
  EfficientNetOptions options = sizes[static_cast<std::size_t>(number)];
  options.output_stride = output_stride;
  return options;
}

namespace detail {

struct EfficientNetStage {
  Index blocks;
  Index kernel;
  Index stride;
  Index expansion;
  Index channels;
};

/// B0's channels at this width: the nearest multiple of 8, but never a tenth too few.
inline Index scaled_channels(const EfficientNetOptions& options, Index channels) {
  const double exact = options.width * static_cast<double>(channels);
  const Index rounded = max_of<Index>(static_cast<Index>(exact + 4) / 8 * 8, 8);
  return static_cast<double>(rounded) < 0.9 * exact ? rounded + 8 : rounded;
}

inline std::array<EfficientNetStage, 7> efficientnet_stages(const EfficientNetOptions& options) {
  require(options.width > 0 && options.depth > 0, "EfficientNet: the width ", options.width,
          " and the depth ", options.depth, " must be positive");
  std::array<EfficientNetStage, 7> stages{{{1, 3, 1, 1, 16},
                                           {2, 3, 2, 6, 24},
                                           {2, 5, 2, 6, 40},
                                           {3, 3, 2, 6, 80},
                                           {3, 5, 1, 6, 112},
                                           {4, 5, 2, 6, 192},
                                           {1, 3, 1, 6, 320}}};
  for (EfficientNetStage& stage : stages) {
    stage.blocks = static_cast<Index>(std::ceil(options.depth * static_cast<double>(stage.blocks)));
    stage.channels = scaled_channels(options, stage.channels);
  }
  return stages;
}

}  // namespace detail

}  // namespace encoding
