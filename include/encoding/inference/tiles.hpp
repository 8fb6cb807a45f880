#pragma once

// Prediction on images too large to pass through a network whole.

#include <algorithm>
#include <concepts>
#include <optional>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/inference/prediction.hpp"
#include "encoding/io/image.hpp"

namespace encoding {

struct TileOptions {
  Index size = 1024;
  std::optional<Index> overlap{};  ///< the least that neighbours share; by default a quarter
};

namespace detail {

/// Along one axis: where a tile starts, and the positions for which it is the most central one.
struct TileSpan {
  Index start;
  Index first;
  Index end;
};

inline Index overlap_of(const TileOptions& options) {
  const Index overlap = options.overlap.value_or(options.size / 4);
  require(overlap >= 0 && overlap < options.size, "`TileOptions::overlap` is ", overlap,
          ", but must be at least 0 and less than the `TileOptions::size` of ", options.size);
  return overlap;
}

inline std::vector<TileSpan> tile_spans(Index length, const TileOptions& options) {
  const Index overlap = overlap_of(options);
  std::vector<TileSpan> spans{{0, 0, length}};
  while (spans.back().start + options.size < length) {
    const Index previous_end = spans.back().start + options.size;
    const Index start = min_of(previous_end - overlap, length - options.size);
    const Index middle = (start + previous_end) / 2;
    spans.back().end = middle;
    spans.push_back({start, middle, length});
  }
  return spans;
}

}  // namespace detail

/// Joins `predictor(tile)` over overlapping tiles into the prediction of one image. Each pixel
/// comes from the tile in which it lies farthest from an edge.
template <std::invocable<const PixelBox&> Predictor>
Prediction predict_in_tiles(Size image, const TileOptions& options, Predictor predictor) {
  const Size size{min_of(options.size, image.height), min_of(options.size, image.width)};
  Prediction whole;
  for (const detail::TileSpan& rows : detail::tile_spans(image.height, options)) {
    for (const detail::TileSpan& columns : detail::tile_spans(image.width, options)) {
      const Prediction part = predictor(PixelBox{rows.start, columns.start, size});
      const auto paste = [&](const auto& from, auto& to) {
        const Index channels = std::ssize(from) / size.area();
        to.resize(image.area() * channels);
        for (Index y = rows.first; y < rows.end; ++y) {
          const Index source = (y - rows.start) * size.width + columns.first - columns.start;
          std::copy_n(from.begin() + source * channels, (columns.end - columns.first) * channels,
                      to.begin() + (y * image.width + columns.first) * channels);
        }
      };
      whole.shape = part.shape.with_size(image);
      paste(part.classes, whole.classes);
      paste(part.logits, whole.logits);
      paste(part.confidence, whole.confidence);
    }
  }
  return whole;
}

}  // namespace encoding
