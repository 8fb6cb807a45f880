#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "encoding/data/geometric.hpp"
#include "encoding/data/patch.hpp"
#include "encoding/data/photometric.hpp"

namespace encoding {

/// How a training sample is resized and cropped.
enum class Pipeline : std::uint8_t {
  encoding,  ///< As PyTorch-Encoding does.
  mmseg,     ///< As mmsegmentation does.
  patches    ///< For own data: zoomed crops of a picture that was shrunk, smoothly, to the frame.
};

/// The random changes to a training sample. A field left empty takes its pipeline's value.
struct AugmentOptions {
  Pipeline pipeline = Pipeline::encoding;
  Size crop{480, 480};
  Index base_size = 520;  ///< encoding: the long side is between half and twice this.
  FitFrame scale{};       ///< mmseg, patches: the frame and its ratios.
  RandomFlip flip{};
  RandomRotation rotation{.degrees = 0};
  std::optional<double> max_class_share{};  ///< encoding: 1, which is off; mmseg: 0.75.
  std::optional<bool> photometric{};        ///< mmseg: on; the others: off.
  /// patches: the share of crops that are placed on a class, with rare classes preferred. It draws
  /// on the whole data set, so a `Trainer` heeds it and `train_transform` does not.
  double rare_crops = 0;
};

namespace detail {

inline void require_crop(Size crop) {
  require(crop.height > 0 && crop.width > 0 && crop.height <= max_pixels / crop.width, "`crop` is ",
          crop, ", but must have 1 to ", max_pixels, " pixels");
}

inline AnyTransform color_transform(const AugmentOptions& options) {
  if (!options.photometric.value_or(options.pipeline == Pipeline::mmseg)) return compose();
  return PhotometricDistortion{};
}

/// All that `Pipeline::patches` does to a crop.
inline AnyTransform transform_after_patch(const AugmentOptions& options) {
  return compose(options.flip, color_transform(options), options.rotation,
                 Pad{.size = options.crop, .after_normalization = true});
}

}  // namespace detail

/// The random transform for training. In a batch, its samples have the crop's size.
inline AnyTransform train_transform(const AugmentOptions& options = {}) {
  detail::require_crop(options.crop);
  detail::require(options.base_size > 0 && options.base_size <= 1'000'000, "`base_size` is ",
                  options.base_size, ", but must be 1 to 1000000");
  const FitFrame& scale = options.scale;
  detail::require(
      scale.min_ratio > 0 && scale.min_ratio <= scale.max_ratio && scale.max_ratio <= 100,
      "`scale.min_ratio` is ", scale.min_ratio, ' ', scale.max_ratio,
      ", but must rise from above 0 to at most 100");
  detail::require(min_of(scale.frame.height, scale.frame.width) > 0 &&
                      max_of(scale.frame.height, scale.frame.width) <= 1'000'000,
                  "`scale.frame` is ", scale.frame, ", but each side must be 1 to 1000000");
  detail::require(std::isfinite(options.rotation.degrees), "`rotation.degrees` is ",
                  options.rotation.degrees, ", but must be a number of degrees");
  if (options.pipeline == Pipeline::patches) {
    const auto cut = [crop = options.crop, scale](Sample sample, Random& random) {
      return detail::cut_patch(detail::shrunk_to_fit(std::move(sample), scale), crop, scale,
                               std::nullopt, random);
    };
    return compose(cut, detail::transform_after_patch(options));
  }
  const bool mmseg = options.pipeline == Pipeline::mmseg;
  const double share = options.max_class_share.value_or(mmseg ? 0.75 : 1);
  const AnyTransform colors = detail::color_transform(options);
  if (mmseg) {
    return compose(RandomCrop{options.crop, scale, Filter::opencv, share}, options.flip, colors,
                   options.rotation, Pad{.size = options.crop, .after_normalization = true});
  }
  return compose(options.flip,
                 RandomCrop{options.crop, LongSide{options.base_size}, Filter::bilinear, share},
                 colors, options.rotation, Pad{options.crop});
}

/// The centre crop on which training is monitored.
inline AnyTransform val_transform(const AugmentOptions& options = {}) {
  detail::require_crop(options.crop);
  return CenterCrop{options.crop};
}

/// The options in one line, for logs and for comparing runs.
inline std::string describe(const AugmentOptions& options) {
  const bool mmseg = options.pipeline == Pipeline::mmseg;
  const FitFrame& scale = options.scale;
  return detail::text(
      options.pipeline == Pipeline::encoding
          ? detail::text("encoding, base size ", options.base_size)
          : detail::text(mmseg ? "mmseg" : "patches", ", scale ", scale.frame, " times ",
                         scale.min_ratio, " to ", scale.max_ratio),
      ", crop ", options.crop, ", class share ", options.max_class_share.value_or(mmseg ? 0.75 : 1),
      ", flips ", options.flip.horizontal, " and ", options.flip.vertical, ", rotation ",
      options.rotation.degrees, " at ", options.rotation.probability, ", photometric ",
      options.photometric.value_or(mmseg) ? "on" : "off",
      options.rare_crops > 0 ? detail::text(", rare crops ", options.rare_crops) : "");
}

}  // namespace encoding
