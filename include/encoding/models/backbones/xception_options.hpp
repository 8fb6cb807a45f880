#pragma once

#include "encoding/core/portable.hpp"

namespace encoding {

/// By default, Xception-65.
struct XceptionOptions {
  Index output_stride = 32;  ///< 8, 16 or 32
  Index in_channels = 3;
  Index middle_blocks = 16;
};

}  // namespace encoding
