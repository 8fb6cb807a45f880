#pragma once

// Cross-fades the logits of neighbouring tiles, in memory that grows with the image's width alone.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "encoding/inference/prediction.hpp"
#include "encoding/io/image.hpp"

namespace encoding::detail {

/// Along one axis: where a tile starts, and the positions for which it is the most central one.
struct TileSpan {
  Index start;
  Index first;
  Index end;
};

/// Along one axis, a tile fades in over [first, full), and out over [fading, end).
struct TileFade {
  Index start;
  Index first;
  Index full;
  Index fading;
  Index end;

  [[nodiscard]] float weight(Index at) const {
    const auto ramp = [](Index steps, Index length) {
      return (static_cast<float>(steps) + 0.5F) / static_cast<float>(length);
    };
    if (at < full) return ramp(at - first, full - first);
    return at < fading ? 1 : 1 - ramp(at - fading, end - fading);
  }
};

/// Each fade reaches up to `reach` to both sides of the border of two spans, and meets no other.
inline std::vector<TileFade> tile_fades(const std::vector<TileSpan>& spans, Index reach) {
  std::vector<TileFade> fades;
  Index before = 0;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    const auto [start, first, end] = spans[i];
    const Index next = i + 1 < spans.size() ? spans[i + 1].end - end : 0;
    const Index after = min_of(reach, min_of(end - first, next) / 2);
    fades.push_back({start, first - before, first + before, end - after, end + after});
    before = after;
  }
  return fades;
}

/// Takes tiles row by row. Of each, it keeps the weighted logits of the margins where the tiles to
/// its right and below fade in, until those come.
class TileBlender {
 public:
  TileBlender(const std::vector<TileSpan>& rows, const std::vector<TileSpan>& columns, Index reach,
              Index classes)
      : classes_(classes), columns_(tile_fades(columns, reach)) {
    // With very many classes and a very wide scene, a narrower fade keeps the memory bounded.
    constexpr Index most_values = Index{96} << 20;
    const Index width = columns.back().end;
    reach =
        rows.size() > 1 ? min_of(reach, most_values / (2 * width * max_of<Index>(classes, 1))) : 0;
    rows_ = tile_fades(rows, reach);
    above_ = Raster<float>({2 * reach, width}, classes);
  }

  /// Returns the pixels that are now final, and brings their logits, classes and confidence in
  /// `part` up to date.
  PixelBox add(std::size_t row, std::size_t column, Prediction& part) {
    const TileFade& down = rows_[row];
    const TileFade& across = columns_[column];
    const auto pixel = [&](Index y, Index x) {
      return (y - down.start) * part.shape.width + x - across.start;
    };
    const auto logits = [&](Index y, Index x) {
      return part.logits.data() + pixel(y, x) * classes_;
    };
    Raster<float> right({down.end - down.first, across.end - across.fading}, classes_);
    for (Index y = down.first; y < down.end && !part.logits.empty(); ++y) {
      for (Index x = across.first; x < across.end; ++x) {
        const float weight = down.weight(y) * across.weight(x);
        if (weight == 1) continue;
        float* const sum = logits(y, x);
        for (Index c = 0; c < classes_; ++c) sum[c] *= weight;
        if (x < across.full) add_to(sum, left_.at(y - down.first, x - across.first));
        if (x >= across.fading) {
          std::copy_n(sum, classes_, right.at(y - down.first, x - across.fading));
        } else if (y >= down.fading) {
          std::copy_n(sum, classes_, above_.at(y - down.fading, x));
        } else {
          if (y < down.full) add_to(sum, above_.at(y - down.first, x));
          decide(part, pixel(y, x));
        }
      }
    }
    left_ = std::move(right);
    return {down.first, across.first, {down.fading - down.first, across.fading - across.first}};
  }

 private:
  void add_to(float* sum, const float* more) const {
    for (Index c = 0; c < classes_; ++c) sum[c] += more[c];
  }

  void decide(Prediction& part, Index pixel) const {
    const float* const logits = &part.logits[pixel * classes_];
    const float* const top = std::max_element(logits, logits + classes_);
    part.classes[pixel] = static_cast<std::int32_t>(top - logits);
    if (part.confidence.empty()) return;
    float total = 0;
    for (Index c = 0; c < classes_; ++c) total += std::exp(logits[c] - *top);
    part.confidence[pixel] = 1 / total;
  }

  Index classes_;
  std::vector<TileFade> columns_;
  std::vector<TileFade> rows_;
  Raster<float> left_;   // from the tile before
  Raster<float> above_;  // from the row of tiles before, over the whole width
};

}  // namespace encoding::detail
