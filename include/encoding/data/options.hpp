#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/core/shape.hpp"
#include "encoding/data/data_record.hpp"
#include "encoding/data/pixel_format.hpp"
#include "encoding/io/images/image_options.hpp"
#include "encoding/io/palette.hpp"

namespace encoding {

/// Where a data set is and how to read it. docs/data.md explains each field under its flag.
struct DataOptions {
  /// folder, coco, pascal_voc, pascal_aug, pcontext, ade20k or citys.
  std::string dataset = "folder";
  /// The set's folder or its parent. Empty is ~/.encoding/data.
  std::filesystem::path root{};
  ImageOptions image{};
  /// The format of some weights' training images. Files that do not fit it are problems.
  std::optional<PixelFormat> pixels{};
  /// Whether a TIFF that is too large to hold becomes one sample for each window of it, as it does
  /// for a `Trainer`. Such windows and all GeoTIFFs then get one scale; see `Sample::scaled_as`.
  bool scene_windows = false;

  std::filesystem::path classes{};    ///< A class list, in place of the root's classes.txt.
  std::filesystem::path label_map{};  ///< Lines of `VALUE CLASS` or `R,G,B CLASS`.
  std::optional<Index> ignore_index{};
  bool reduce_zero_label = false;
  /// Makes soft-edged and JPEG masks black and white: a pixel of at least this value is class 1.
  std::optional<Index> mask_threshold{};
  /// `DatasetInfo::label_reading` as some weights recorded it. It is used if no option above gives
  /// a reading, and masks that do not fit it are refused.
  std::string recorded_reading{};
  /// Their class names. The set's classes are matched to them by name, and take their order.
  std::vector<std::string> recorded_classes{};
  /// How the weights' training data was read and split. `weights_use` says what is done with them
  /// now.
  std::optional<DataRecord> recorded{};
  WeightsUse weights_use = WeightsUse::score;

  /// Any path under the root. If it names a split, the other splits' folders are named alike.
  std::filesystem::path image_dir{};
  std::filesystem::path mask_dir{};
  /// What follows the shared name, such as _leftImg8bit.png. Commas part several endings.
  std::string image_suffix{};
  std::string mask_suffix{};
  double val_fraction = 0;  ///< The part of a set with no split that becomes `val`.

  bool skip_bad = false;  ///< Leave out samples that have a problem.
  bool check = true;      ///< Read every sample on opening; the result is cached.
  Index threads = 0;      ///< For that pass; 0 is one for each core.
  /// Empty is $XDG_CACHE_HOME/encoding, or else ~/.cache/encoding.
  std::filesystem::path cache_dir{};
  /// Is called during a long pass over the data, in the thread that opens the set.
  std::function<void(std::string_view what, Index done, Index total)> progress{};
  /// Told once, in a loader's thread, of each sample that went bad after the set was opened and
  /// that `skip_bad` lets training pass over.
  std::function<void(const std::string& notice)> skipped{};
};

/// What a program needs to know of a data set.
struct DatasetInfo {
  std::vector<std::string> class_names{};
  /// For each class, the id that a prediction file holds.
  std::vector<std::uint16_t> prediction_ids{};
  /// The colour of each prediction id.
  Palette palette{};
  Index channels = 3;
  PixelFormat pixels{};
  bool are_scenes = false;  ///< Whether all its samples are GeoTIFFs or windows of large scenes.
  /// Of each channel in the split's deep images. Without the check, they are of a few files.
  std::vector<BandStatistics> bands{};
  Index default_epochs = 50;
  double default_rate = 0.01;  ///< For a global batch of 16.
  bool labelled = true;        ///< A test split may have no masks: all its pixels are ignored.
  /// How stored labels become classes, as text for weights to record.
  std::string label_reading{};
  /// Equal where the samples' names, file sizes and labels, the classes and the reading are.
  std::string fingerprint{};
  /// Notices to show to the user, one line each.
  std::vector<std::string> notices{};

  DataRecord record{};     ///< For the weights that are trained on this data.
  bool benchmark = false;  ///< A public set with a published protocol, and not own data.
  /// The upright size of the split's picture with the median long side. Without the check, it is
  /// taken from a few files.
  Size median_size{};
  std::vector<Index> pixels_per_class{};  ///< In the split's masks; empty without the check.
  /// The files and folders that make up the set, in all its splits. Nothing may be written over or
  /// into them. The root is never among them, so a run may be kept there.
  std::vector<std::filesystem::path> paths{};
};

}  // namespace encoding
