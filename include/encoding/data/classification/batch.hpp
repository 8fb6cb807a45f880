#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "encoding/core/shape.hpp"

namespace encoding {

/// Crops as a classifier takes them.
struct ClassBatch {
  Shape shape{};
  std::vector<float> images{};         ///< NHWC, normalised
  std::vector<std::int32_t> labels{};  ///< before any mixing
  std::vector<float> targets{};  ///< images x classes, for `soft_cross_entropy`; training only
  std::vector<std::string> names{};
  Index step = 0;
  Index epoch = 0;
};

}  // namespace encoding
