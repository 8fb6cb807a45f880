#pragma once

// Prediction on images too large to pass through a network whole.

#include <algorithm>
#include <concepts>
#include <optional>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/inference/prediction.hpp"
#include "encoding/inference/tile_blender.hpp"
#include "encoding/io/image.hpp"

namespace encoding {

struct TileOptions {
  Index size = 1024;
  std::optional<Index> overlap{};  ///< the least that neighbours share; by default a quarter
};

namespace detail {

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

/// Runs `predictor(tile)` on overlapping tiles, row by row, and calls `take(cell, part, tile)` as
/// soon as the pixels of `cell` are final. They lie in `part`, the prediction of `tile`. The cells
/// cover the image once, and those of a row of tiles have the same rows.
template <std::invocable<const PixelBox&> Predictor,
          std::invocable<const PixelBox&, const Prediction&, const PixelBox&> Take>
void for_each_cell(Size image, const TileOptions& options, Predictor predictor, Take take) {
  const Size size{min_of(options.size, image.height), min_of(options.size, image.width)};
  const std::vector<TileSpan> rows = tile_spans(image.height, options);
  const std::vector<TileSpan> columns = tile_spans(image.width, options);
  std::optional<TileBlender> blender;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const PixelBox tile{rows[row].start, columns[column].start, size};
      Prediction part = predictor(tile);
      if (!blender) {
        // The outer quarters of an overlap lack context in one of the tiles, so they stay out.
        blender.emplace(rows, columns, part.logits.empty() ? 0 : overlap_of(options) / 4,
                        part.shape.channels);
      }
      take(blender->add(row, column, part), part, tile);
    }
  }
}

/// Copies a cell's values from those of its tile into those of a box that holds the cell.
template <class Value>
void paste_cell(const PixelBox& cell, const std::vector<Value>& from, const PixelBox& tile,
                std::vector<Value>& to, const PixelBox& box) {
  const Index channels = std::ssize(from) / tile.size.area();
  to.resize(box.size.area() * channels);
  const auto offset = [&](const PixelBox& in, Index y) {
    return ((y - in.top) * in.size.width + cell.left - in.left) * channels;
  };
  for (Index y = cell.top; y < cell.bottom(); ++y) {
    std::copy_n(from.begin() + offset(tile, y), cell.size.width * channels,
                to.begin() + offset(box, y));
  }
}

}  // namespace detail

/// Joins `predictor(tile)` over overlapping tiles into the prediction of one image. Tiles that come
/// with logits are blended across the middle half of their overlap, so that no seam shows; without,
/// each pixel comes from the tile in which it lies farthest from an edge. `keeps_logits` says
/// whether the result has them too.
template <std::invocable<const PixelBox&> Predictor>
Prediction predict_in_tiles(Size image, const TileOptions& options, Predictor predictor,
                            bool keeps_logits = true) {
  Prediction whole;
  const PixelBox all{.size = image};
  detail::for_each_cell(image, options, predictor,
                        [&](const PixelBox& cell, const Prediction& part, const PixelBox& tile) {
                          whole.shape = part.shape.with_size(image);
                          detail::paste_cell(cell, part.classes, tile, whole.classes, all);
                          detail::paste_cell(cell, part.confidence, tile, whole.confidence, all);
                          if (keeps_logits)
                            detail::paste_cell(cell, part.logits, tile, whole.logits, all);
                        });
  return whole;
}

}  // namespace encoding
