#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"
#include "encoding/core/rectify.hpp"
#include "encoding/ops/drop_block_options.hpp"

namespace encoding {

/// The sizes and switches that tell the members of the ResNet family apart.
struct ResNetOptions {
  std::array<Index, 4> blocks = {3, 4, 6, 3};
  bool bottleneck = true;    ///< else the basic block of two 3x3 convolutions
  Index output_stride = 32;  ///< 8, 16 or 32; dilation replaces the strides that are left out
  Index in_channels = 3;
  Index planes = 64;          ///< of the first stage; each further one doubles it
  Index deep_stem_width = 0;  ///< 0 for the plain 7x7 stem
  Index groups = 1;
  Index bottleneck_width = 64;   ///< for each group, at 64 planes
  Index radix = 1;               ///< above 1, split attention replaces the 3x3 convolution
  bool avg_down = false;         ///< a shortcut strides with an average pool
  bool avd = false;              ///< a block strides with an average pool after its 3x3 convolution
  bool avd_first = false;        ///< that pool comes before the convolution
  bool zero_last_gamma = false;  ///< each block starts as its shortcut
  Rectify rectify = Rectify::none;  ///< of the stem's convolutions and the 3x3 ones
  /// mmsegmentation's dilated stages: a basic block dilates only its first convolution, and `avd`
  /// pools only where it strides.
  bool mmseg_stages = false;
  DropBlockOptions drop_block{};  ///< in the last two stages; the norm must be a `WithDropBlock`
};

/// ResNet-18, -34, -50, -101 or -152, as torchvision has them.
inline ResNetOptions resnet_options(Index depth, Index output_stride = 32) {
  ResNetOptions options{.bottleneck = depth >= 50, .output_stride = output_stride};
  if (depth == 18) {
    options.blocks = {2, 2, 2, 2};
  } else if (depth == 101) {
    options.blocks = {3, 4, 23, 3};
  } else if (depth == 152) {
    options.blocks = {3, 8, 36, 3};
  } else {
    detail::require(depth == 34 || depth == 50, "there is no ResNet-", depth,
                    "; the depths are 18, 34, 50, 101 and 152");
  }
  return options;
}

/// ResNeSt-50, -101, -200 or -269.
inline ResNetOptions resnest_options(Index depth, Index output_stride = 32) {
  ResNetOptions options{.output_stride = output_stride,
                        .deep_stem_width = depth == 50 ? 32 : 64,
                        .radix = 2,
                        .avg_down = true,
                        .avd = true};
  if (depth == 101) {
    options.blocks = {3, 4, 23, 3};
  } else if (depth == 200) {
    options.blocks = {3, 24, 36, 3};
  } else if (depth == 269) {
    options.blocks = {3, 30, 48, 8};
  } else {
    detail::require(depth == 50, "there is no ResNeSt-", depth,
                    "; the depths are 50, 101, 200 and 269");
  }
  return options;
}

namespace detail {

/// Where two have tensors of the same shapes, the more common one comes first.
inline std::vector<std::pair<std::string, ResNetOptions>> named_resnets() {
  std::vector<std::pair<std::string, ResNetOptions>> all;
  const auto deep_stem = [](Index depth, Index width, bool avg_down) {
    ResNetOptions options = resnet_options(depth);
    options.deep_stem_width = width;
    options.avg_down = avg_down;
    return options;
  };
  for (const Index depth : {18, 34, 50, 101, 152}) {
    all.emplace_back(text("resnet", depth), resnet_options(depth));
    if (depth >= 50) all.emplace_back(text("resnet", depth, "s"), deep_stem(depth, 64, false));
    all.emplace_back(text("resnet", depth, "d"), deep_stem(depth, 32, true));
    all.emplace_back(text("resnet", depth, "_v1c"), deep_stem(depth, 32, false));
  }
  for (const Index depth : {50, 101}) {
    ResNetOptions options = resnet_options(depth);
    options.groups = 32;
    options.bottleneck_width = depth == 50 ? 4 : 8;
    all.emplace_back(text("resnext", depth, "_32x", options.bottleneck_width, "d"), options);
  }
  for (const Index depth : {50, 101, 200, 269}) {
    ResNetOptions options = resnest_options(depth);
    all.emplace_back(text("resnest", depth), options);
    options.avd_first = true;
    if (depth <= 101) all.emplace_back(text("resnest", depth, "_fast"), options);
  }
  return all;
}

inline std::optional<ResNetOptions> resnet_named(std::string_view name) {
  for (const auto& [known, options] : named_resnets()) {
    if (known == name) return options;
  }
  return std::nullopt;
}

}  // namespace detail

}  // namespace encoding
