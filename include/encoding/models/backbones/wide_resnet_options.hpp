#pragma once

#include <array>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {

struct WideResNetOptions {
  std::array<Index, 6> blocks = {3, 3, 6, 3, 1, 1};
  Index output_stride = 32;  ///< 8 or 32
  Index in_channels = 3;
  Index width = 64;  ///< of the first convolution; all others are multiples of it
};

/// Wide ResNet-38 or -50.
inline WideResNetOptions wide_resnet_options(Index depth, Index output_stride = 32) {
  detail::require(depth == 38 || depth == 50, "there is no Wide ResNet-", depth,
                  "; the depths are 38 and 50");
  WideResNetOptions options{.output_stride = output_stride};
  if (depth == 50) options.blocks = {3, 3, 6, 6, 3, 1};
  return options;
}

}  // namespace encoding
