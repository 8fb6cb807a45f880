#pragma once

#include <algorithm>

#include "encoding/data/batch.hpp"

namespace encoding::detail {

/// Refuses a normalisation, as a weights file gives it, that its network cannot use.
inline void require_normalization(const Normalization& normalization, Index channels) {
  const auto& [mean, deviation] = normalization;
  require(std::ssize(mean) == channels && deviation.size() == mean.size() &&
              std::ranges::all_of(deviation, [](float value) { return value > 0; }),
          "its normalisation does not describe ", channels, " channels");
}

}  // namespace encoding::detail
