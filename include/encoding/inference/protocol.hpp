#pragma once

// From a picture as its file has it to a prediction of the same size, at the network's own scale.

#include <cmath>
#include <concepts>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/inference/input_scale.hpp"
#include "encoding/inference/prediction.hpp"
#include "encoding/inference/segmenter_card.hpp"
#include "encoding/inference/tiles.hpp"

namespace encoding {

/// How a picture is resized, tiled and passed through a network: the test-time protocol.
struct Protocol {
  PredictOptions predict{};
  InputScale scale{};
  /// With tiles, a picture is a larger scene: it keeps the ratio of training, and is not fitted to
  /// the frame. Their sizes are in the network's pixels.
  std::optional<TileOptions> tiles{};
  Index classes = 0;  ///< The network's, if they are known. Many make the tiles of a scene smaller.

  /// The protocol at the scale at which the network was trained.
  static Protocol of(const SegmenterCard& card) {
    return {{.base_size = card.base_size, .crop = card.crop, .normalization = card.normalization},
            card.scale,
            std::nullopt,
            card.spec.classes};
  }

  /// The protocol for a picture whose pixels have a size on the ground, such as a GeoTIFF.
  [[nodiscard]] Protocol for_scene() const {
    if (tiles || !scale.resizes()) return *this;
    Protocol scene = *this;
    scene.tiles = {max_of(TileOptions{}.size, max_of(scale.frame.height, scale.frame.width))};
    return scene;
  }
};

/// The protocol in words, to stand beside a score.
inline std::string describe(const Protocol& protocol) {
  const InputScale& scale = protocol.scale;
  if (protocol.tiles) {
    const double ratio = scale.training_ratio();
    return detail::text("tiles of ", protocol.tiles->size,
                        ratio == 1 ? "" : detail::text(" at ", ratio, " times the size"),
                        ", single scale, ", protocol.predict.flip ? "flip" : "no flip");
  }
  return describe(protocol.predict) +
         (scale.resizes() ? detail::text(", resized to fit ", scale.frame) : "");
}

/// A picture as a network takes it, with the options that bring the result back to its size.
struct NetworkInput {
  Shape shape{};
  std::vector<float> values{};  ///< NHWC, normalised
  PredictOptions options{};
};

/// The input for a whole picture, or for one tile if the protocol has tiles.
template <ImageOfAnyDepth Pixels>
NetworkInput network_input(const Pixels& picture, const Protocol& protocol) {
  const InputScale& scale = protocol.scale;
  PredictOptions options = protocol.predict;
  options.result_size = picture.size;
  options.pads_with_black = std::same_as<Pixels, Image>;
  double ratio = protocol.tiles ? scale.training_ratio() : scale.ratio_for(picture.size);
  if (!options.scales.empty() && scale.resizes()) {
    const Size fitted = detail::size_at_ratio(picture.size, ratio);
    options.base_size = max_of(fitted.height, fitted.width);
    // The back end resizes for each scale, but does not smooth what it shrinks, as training does.
    ratio = min_of(1.0, ratio * std::ranges::max(options.scales));
  }
  const Size size = detail::size_at_ratio(picture.size, ratio);
  detail::require(detail::is_sane_size(size), "a picture of ", picture.size, " would become ", size,
                  ", over the limit of ", max_pixels, " pixels; lower `base_size`");
  std::vector<float> values =
      size == picture.size ? normalize(picture, options.normalization)
                           : normalize(resize(picture, size, scale.filter), options.normalization);
  return {{1, size.height, size.width, picture.channels}, std::move(values), std::move(options)};
}

namespace detail {

/// The protocol's tiles in the pixels of a picture's file. A tile's logits have that size until
/// they are blended, so a scene that the network sees shrunk gets smaller tiles than it could take.
inline TileOptions tiles_in_file(const Protocol& protocol) {
  const TileOptions& given = protocol.tiles.value();
  constexpr double most_logits = 64 << 20;
  const double affordable =
      min_of(2048.0, std::sqrt(most_logits / static_cast<double>(protocol.classes + 1)));
  const auto size = static_cast<double>(given.size);
  const double ratio = protocol.scale.training_ratio();
  const double factor = min_of(1 / ratio, max_of(max_of(affordable, 256 / ratio) / size, 1.0));
  TileOptions tiles{max_of<Index>(std::llround(size * factor), 1)};
  tiles.overlap =
      min_of<Index>(std::llround(static_cast<double>(overlap_of(given)) * factor), tiles.size - 1);
  return tiles;
}

/// The protocol for one of several tiles, whose logits are needed for blending.
inline Protocol for_one_tile(Protocol protocol) {
  protocol.predict.logits = true;
  return protocol;
}

}  // namespace detail

/// The prediction of a picture, at the picture's size. `pass(input)` runs the network, as in
///
///     predict(context, model, context.upload(input.shape, input.values), input.options)
template <ImageOfAnyDepth Pixels, std::invocable<const NetworkInput&> Pass>
Prediction predict_picture(const Pixels& picture, const Protocol& protocol, Pass pass) {
  if (!protocol.tiles) return pass(network_input(picture, protocol));
  const Protocol of_tile = detail::for_one_tile(protocol);
  return predict_in_tiles(
      picture.size, detail::tiles_in_file(protocol),
      [&](const PixelBox& tile) { return pass(network_input(tile.cut(picture), of_tile)); },
      protocol.predict.logits);
}

}  // namespace encoding
