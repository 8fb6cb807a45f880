#pragma once

// Predicts a large scene tile by tile, holding one row of tiles' classes and nothing more of it.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "encoding/cli/segment/prediction_files.hpp"

namespace encoding::detail::program::segment {

/// A tile with no data at all needs no network.
inline Prediction predict_tile(SegmenterNetwork& network, const Picture& tile,
                               const Protocol& protocol) {
  const Image& no_data = tile.no_data;
  if (!no_data.values.empty() && std::ranges::count(no_data.values, 0) == 0) {
    const Shape shape{1, no_data.size.height, no_data.size.width, protocol.classes};
    return {shape, std::vector<std::int32_t>(shape.rows()), std::vector<float>(shape.count()),
            std::vector<float>(protocol.predict.confidence ? shape.rows() : 0)};
  }
  const NetworkInput input =
      with_image(tile, [&](const auto& pixels) { return network_input(pixels, protocol); });
  return network.predict(input.shape, input.values, input.options);
}

/// `read(tile)` gives the scene's pixels.
inline void predict_scene(SegmenterNetwork& network, Size size, const Protocol& wanted,
                          const std::function<Picture(const PixelBox&)>& read,
                          const TakeRows& take) {
  Protocol protocol = for_one_tile(wanted.for_scene());
  if (!protocol.tiles) protocol.tiles.emplace();
  Image no_data;  // of the last tile
  PredictedRows rows;
  for_each_cell(
      size, tiles_in_file(protocol),
      [&](const PixelBox& tile) {
        Picture picture = read(tile);
        Prediction part = predict_tile(network, picture, protocol);
        no_data = std::move(picture.no_data);
        return part;
      },
      [&](const PixelBox& cell, const Prediction& part, const PixelBox& tile) {
        const PredictedRows own = PredictedRows::of(part, no_data);
        const PixelBox band{cell.top, 0, {cell.size.height, size.width}};
        for (const auto map : {&PredictedRows::classes, &PredictedRows::confidence}) {
          paste_cell(cell, (own.*map).values, tile, (rows.*map).values, band);
          (rows.*map).size = band.size;
        }
        if (cell.right() == size.width) take(std::exchange(rows, {}));
      });
}

}  // namespace encoding::detail::program::segment
