#pragma once

// A report's pictures of one prediction.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/data/resample_floats.hpp"
#include "encoding/inference/segmenter_card.hpp"
#include "encoding/io/display.hpp"
#include "encoding/io/images/jpeg_encoder.hpp"
#include "encoding/io/png.hpp"
#include "encoding/train/report/html.hpp"

namespace encoding::detail {

/// One image of a batch, with its truth and its prediction.
struct PredictedImage {
  Size size;
  std::span<const float> values;
  std::span<const std::int32_t> truth;
  std::span<const std::int32_t> predicted;
  const Picture* picture = nullptr;  ///< in place of the values
};

inline Size thumbnail_size(Size size) {
  constexpr double longest = 320;
  const double scale = min_of(1.0, longest / static_cast<double>(max_of(size.height, size.width)));
  const auto scaled = [scale](Index side) {
    return max_of<Index>(1, std::llround(static_cast<double>(side) * scale));
  };
  return {scaled(size.height), scaled(size.width)};
}

/// The first three channels, or the first alone, as they were before normalisation.
inline Image denormalized(const PredictedImage& image, const Normalization& normalization) {
  const Index channels = std::ssize(normalization.mean);
  Image photo(image.size, channels < 3 ? 1 : 3);
  for (Index pixel = 0; pixel < image.size.area(); ++pixel) {
    for (Index c = 0; c < photo.channels; ++c) {
      const float level =
          image.values[pixel * channels + c] * normalization.deviation[c] + normalization.mean[c];
      photo.values[pixel * photo.channels + c] =
          static_cast<std::uint8_t>(std::clamp(255 * level + 0.5F, 0.0F, 255.0F));
    }
  }
  return photo;
}

inline Image thumbnail_of(const PredictedImage& image, const Normalization& normalization) {
  const Size size = thumbnail_size(image.size);
  if (image.picture == nullptr) return resize(denormalized(image, normalization), size);
  return with_image(*image.picture,
                    [&](const auto& all) { return for_display(resize(all, size)); });
}

/// A translucent thumbnail. `color_at(pixel)` is null where the photograph is to stay as it is.
template <class ColorAt>
std::string tint_html(Size source, const char* name, ColorAt color_at) {
  Image tint(thumbnail_size(source), 4);
  for (Index y = 0; y < tint.size.height; ++y) {
    const Index row = (2 * y + 1) * source.height / (2 * tint.size.height);
    for (Index x = 0; x < tint.size.width; ++x) {
      const Index column = (2 * x + 1) * source.width / (2 * tint.size.width);
      if (const Color* const color = color_at(row * source.width + column)) {
        std::ranges::copy(std::array<std::uint8_t, 4>{color->red, color->green, color->blue, 160},
                          tint.at(y, x));
      }
    }
  }
  return text("<div><span><img alt='", name, "' src='", data_uri("image/png", encode_png(tint)),
              "'></span>", name, "</div>");
}

/// The labels of the classes that cover most of the truth and the prediction.
inline std::string legend_html(const PredictedImage& image, const SegmenterCard& card) {
  constexpr std::size_t most_labels = 12;
  std::vector<Index> areas(card.class_names.size());
  for (const auto classes : {image.truth, image.predicted}) {
    for (const std::int32_t c : classes) {
      if (c >= 0) ++areas[c];
    }
  }
  std::string labels;
  for (std::size_t shown = 0; shown < most_labels; ++shown) {
    const Index c = std::ranges::max_element(areas) - areas.begin();
    if (std::exchange(areas[c], 0) == 0) break;
    labels += ' ' + class_label_html(card.class_names[c], card.colors[c]);
  }
  return labels;
}

/// The photograph, and on it the truth, the prediction and the wrong pixels. `caption` is markup.
inline std::string overlays_html(const PredictedImage& image, const SegmenterCard& card,
                                 const std::string& caption) {
  static constexpr Color wrong{255, 0, 64};
  const Size size = thumbnail_size(image.size);
  const Image photo = thumbnail_of(image, card.normalization);
  const auto tint_of = [&](const char* name, std::span<const std::int32_t> classes) {
    return tint_html(image.size, name, [&](Index pixel) {
      return classes[pixel] < 0 ? nullptr : &card.colors[classes[pixel]];
    });
  };
  const auto wrong_at = [&](Index pixel) {
    const std::int32_t truth = image.truth[pixel];
    return truth < 0 || truth == image.predicted[pixel] ? nullptr : &wrong;
  };
  return text("<figure class=example><figcaption>", caption, legend_html(image, card),
              "</figcaption><div class=panels style='--shape:", size.width, '/', size.height,
              ";--photo:url(", data_uri("image/jpeg", encode_jpeg(photo)),
              ")'><div><span></span>Image</div>", tint_of("Truth", image.truth),
              tint_of("Prediction", image.predicted),
              tint_html(image.size, "Wrong pixels", wrong_at), "</div></figure>\n");
}

}  // namespace encoding::detail
