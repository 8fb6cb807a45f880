#pragma once

#include <cstdint>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/core/shape.hpp"

namespace encoding::testing {

/// A label for each pixel of `shape`: one of its channels, or -1.
inline std::vector<std::int32_t> random_labels(Shape shape, std::uint64_t seed = 1) {
  Random random{RandomKey(seed)};
  std::vector<std::int32_t> labels;
  for (Index pixel = 0; pixel < shape.rows(); ++pixel) {
    labels.push_back(
        random.chance(0.2) ? -1 : static_cast<std::int32_t>(random.integer(0, shape.channels - 1)));
  }
  return labels;
}

}  // namespace encoding::testing
