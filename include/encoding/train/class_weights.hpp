#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding {

/// How a class's share p of the labelled pixels gives its weight.
enum class ClassBalance : std::uint8_t {
  median,  ///< the median share over p
  log,     ///< 1 / ln(1.02 + p), which stays below 51 however rare the class is
  mild     ///< the fourth root of the largest share over p, but at most 4
};

/// Weights for the loss that favour rare classes. A class with no pixel gets 1.
inline std::vector<float> class_weights(const std::vector<Index>& pixels, ClassBalance balance) {
  std::vector<double> counts(pixels.begin(), pixels.end());
  std::erase(counts, 0);
  std::ranges::sort(counts);
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  std::vector<float> weights(pixels.size(), 1);
  for (std::size_t c = 0; c < pixels.size(); ++c) {
    if (pixels[c] == 0) continue;
    const auto own = static_cast<double>(pixels[c]);
    const double median = (counts[(counts.size() - 1) / 2] + counts[counts.size() / 2]) / 2;
    double weight = median / own;
    if (balance == ClassBalance::log) weight = 1 / std::log(1.02 + own / total);
    if (balance == ClassBalance::mild) weight = min_of(std::pow(counts.back() / own, 0.25), 4.0);
    weights[c] = static_cast<float>(weight);
  }
  return weights;
}

}  // namespace encoding
