#pragma once

// The flags that say where images and masks are, and how to read them.

#include <string>
#include <vector>

#include "encoding/cli/flag_kinds.hpp"
#include "encoding/data/options.hpp"
#include "encoding/io/image.hpp"
#include "encoding/train/rank.hpp"

namespace encoding::detail::program {

/// --dataset, which takes one of `datasets`, --data-root and their like. They begin the group
/// "Data".
inline void add_dataset_flags(CLI::App& app, DataOptions& options,
                              const std::vector<std::string>& datasets, const std::string& help) {
  options.progress = DataProgress();
  app.option_defaults()->group("Data");
  app.add_option("--dataset", options.dataset, help)
      ->transform(one_of(datasets))
      ->capture_default_str();
  add_path_flag(app, "--data-root", options.root, "The data set's folder")
      ->default_str("~/.encoding/data");
  app.add_option("--val-fraction", options.val_fraction,
                 "Hold this part of a set with no val split out for validation");
  app.add_flag("--skip-bad", options.skip_bad,
               "Leave out samples with a missing, damaged or ill-fitting file");
  app.add_flag("!--no-check", options.check,
               "Check each sample as it is loaded, and not all at the start");
}

/// Where the masks are, and what their values mean.
inline void add_mask_flags(CLI::App& app, DataOptions& options) {
  add_path_flag(app, "--classes", options.classes,
                "Class names, one a line, in place of the root's classes.txt");
  app.add_option("--ignore-index", options.ignore_index, "The mask value that means unlabelled")
      ->default_str("255");
  add_path_flag(app, "--label-map", options.label_map,
                "A file of lines 'VALUE CLASS' or 'R,G,B CLASS'; CLASS may be 'ignore'");
  app.add_flag("--reduce-zero-label", options.reduce_zero_label,
               "Ignore the mask value 0, and count the classes from 1");
  app.add_option(
      "--mask-threshold", options.mask_threshold,
      "For soft-edged or JPEG masks of two classes: class 1 from this value on, such as 128");
  add_path_flag(app, "--image-dir", options.image_dir,
                "The images' folder: any path under the root")
      ->type_name("SUBPATH");
  add_path_flag(app, "--mask-dir", options.mask_dir, "The masks' folder: any path under the root")
      ->type_name("SUBPATH");
  app.add_option(
      "--image-suffix", options.image_suffix,
      "What follows the shared name in an image's, such as _leftImg8bit.png; commas part several");
  app.add_option("--mask-suffix", options.mask_suffix, "The same for masks");
}

inline void add_exif_flag(CLI::App& app, ImageOptions& options) {
  add_choice<decltype(options.exif), Exif>(
      app, "--exif", options.exif, {{"apply", Exif::apply}, {"ignore", Exif::ignore}},
      "Turn photographs as their EXIF says; by default yes, unless only the stored size fits a "
      "mask")
      ->group("Data");
}

/// --exif and --channels.
inline void add_image_flags(CLI::App& app, ImageOptions& options) {
  add_exif_flag(app, options);
  app.add_option("--channels", options.channels,
                 "Input channels: 1 is grey, 3 RGB, 4 keeps alpha, more are a TIFF's bands")
      ->check(CLI::Range(1, static_cast<int>(max_channels)))
      ->default_str("3")
      ->group("Data");
}

/// The images and folders of `predict`, and --skip-bad.
inline void add_images_argument(CLI::App& app, std::vector<std::string>& inputs, bool& skip_bad) {
  app.add_option("images", inputs, "Images, or folders to search")->take_all()->required();
  app.add_flag("--skip-bad", skip_bad, "Pass over images that cannot be read");
}

}  // namespace encoding::detail::program
