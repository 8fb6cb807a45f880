#pragma once

// The flags that say where data is, how to read it and how to augment it.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/dataset_flags.hpp"
#include "encoding/data/augmentation.hpp"

namespace encoding::detail::program::segment {

/// --exif, --channels, --bands and --nodata.
inline void add_band_flags(CLI::App& app, ImageOptions& options) {
  add_image_flags(app, options);
  app.get_option("--channels")->default_str("all bands, without alpha");
  app.add_option("--bands", options.bands,
                 "The bands to take, in order and counted from 1, such as 4,3,2")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->take_all()
      ->check(CLI::Range(1, static_cast<int>(max_channels)))
      ->group("Data");
  app.add_option_function<double>(
         "--nodata", [&options](double value) { options.no_data = value; },
         "The pixel value that means no data, in files that declare none")
      ->group("Data");
}

inline void add_data_flags(CLI::App& app, DataOptions& options) {
  add_dataset_flags(
      app, options,
      {"folder", "coco", "pascal_voc", "pascal_aug", "pcontext", "ade20k", "citys", "cityscapes"},
      "folder (own data), coco, pascal_voc, pascal_aug, pcontext, ade20k or citys");
  add_mask_flags(app, options);
  add_band_flags(app, options.image);
}

/// Comes after all flags are known, since the recipe may choose the pipeline.
inline void require_flags_of_pipeline(const CLI::App& command, const AugmentOptions& options) {
  for (const char* const flag : {"--img-scale", "--ratio-range"}) {
    require(command.count(flag) == 0 || options.pipeline != Pipeline::encoding, flag,
            ": it needs --pipeline mmseg or patches");
  }
  require(options.rare_crops == 0 || options.pipeline == Pipeline::patches,
          "--rare-crops: it needs --pipeline patches, or the value 0");
}

/// Returns the flags.
inline std::vector<CLI::Option*> add_augment_flags(CLI::App& app, AugmentOptions& options) {
  const auto set_ratios = [&options](const std::pair<double, double>& range) {
    options.scale.min_ratio = range.first;
    options.scale.max_ratio = range.second;
  };
  const auto set_share = [&options](double share) { options.max_class_share = share; };
  const auto set_colors = [&options](std::int64_t count) { options.photometric = count > 0; };
  const CLI::Range fraction(0.0, 1.0);
  std::vector<CLI::Option*> flags{
      add_choice<Pipeline, Pipeline>(
          app, "--pipeline", options.pipeline,
          {{"encoding", Pipeline::encoding},
           {"mmseg", Pipeline::mmseg},
           {"patches", Pipeline::patches}},
          "Resize and crop as PyTorch-Encoding, mmsegmentation or the recipe does")
          ->default_str("encoding"),
      add_size_flag(app, "--crop-size", options.crop, "The size of a training sample"),
      app.add_option("--base-size", options.base_size,
                     "encoding: the long side is drawn between half and twice this")
          ->capture_default_str(),
      add_size_flag(app, "--img-scale", options.scale.frame,
                    "mmseg, patches: the frame that an image is fitted into"),
      app.add_option_function<std::pair<double, double>>(
             "--ratio-range", set_ratios, "mmseg, patches: the frame's least and greatest factor")
          ->default_str("0.5 2"),
      app.add_option("--rare-crops", options.rare_crops,
                     "patches: the share of crops that are placed on a class, rare ones most")
          ->check(fraction),
      app.add_option_function<double>("--max-class-share,--cat-max-ratio", set_share,
                                      "Draw a crop again if one class has this share of it "
                                      "(mmseg: 0.75; else 1, which is off)")
          ->check(fraction),
      app.add_flag_function("--photometric,!--no-photometric", set_colors,
                            "Vary brightness, contrast, saturation and hue (mmseg: on)")
          ->take_last(),
      app.add_option("--hflip", options.flip.horizontal, "The chance of a left-right flip")
          ->check(fraction)
          ->capture_default_str(),
      app.add_option("--vflip", options.flip.vertical, "The chance of a top-bottom flip")
          ->check(fraction)
          ->capture_default_str(),
      app.add_option("--rotate", options.rotation.degrees,
                     "Turn half of the samples by up to this many degrees")
          ->check(CLI::Range(0.0, 180.0)),
  };
  for (CLI::Option* const flag : flags) flag->group("Augmentation");
  return flags;
}

}  // namespace encoding::detail::program::segment
