#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/data/options.hpp"
#include "encoding/data/pixel_format.hpp"
#include "encoding/inference/input_scale.hpp"
#include "encoding/io/palette.hpp"
#include "encoding/models/spec.hpp"

namespace encoding {

/// What segmentation weights say of themselves, so that using them takes no flags.
struct SegmenterCard {
  SegmenterSpec spec{};
  Normalization normalization{};
  std::vector<std::string> class_names{};
  /// For each class, its id in the benchmark's prediction files.
  std::vector<std::uint16_t> prediction_ids{};
  Palette colors{};  ///< for each class
  std::string dataset{};
  std::string label_reading{};  ///< as `DatasetInfo` gives it
  Index base_size = 520;
  Size crop{480, 480};
  InputScale scale{};  ///< of training on own data; a benchmark has its published protocol instead
  /// Of the training images. Weights that record none take 8-bit pixels, as `read_image` gives
  /// them.
  std::optional<PixelFormat> pixels{};

  /// Whether the network takes a `FloatImage`, whose units its normalisation is then in.
  [[nodiscard]] bool takes_deep_images() const { return pixels && pixels->is_deep(); }
  /// The options with which `read_picture` gives what the network takes.
  [[nodiscard]] ImageOptions image_options(ImageOptions given = {}) const {
    if (pixels) return pixels->applied_to(std::move(given), spec.in_channels);
    if (given.bands.empty() && given.channels == 0 && spec.in_channels != 3) {
      given.channels = spec.in_channels;
    }
    given.depth = Depth::eight_bits;
    return given;
  }

  /// Takes the classes of a data set.
  void set_classes(const DatasetInfo& info) {
    spec.classes = std::ssize(info.class_names);
    class_names = info.class_names;
    prediction_ids = info.prediction_ids;
    label_reading = info.label_reading;
    colors.clear();
    for (const std::uint16_t id : prediction_ids) {
      colors.push_back(id < info.palette.size() ? info.palette[id] : Color{});
    }
  }
  /// Names the classes by their numbers, for weights that record only how many there are.
  void number_classes() {
    DatasetInfo info{.palette = voc_palette(spec.classes)};
    for (Index c = 0; c < spec.classes; ++c) {
      info.class_names.push_back(std::to_string(c));
      info.prediction_ids.push_back(static_cast<std::uint16_t>(c));
    }
    set_classes(info);
  }

  friend bool operator==(const SegmenterCard&, const SegmenterCard&) = default;
};

}  // namespace encoding
