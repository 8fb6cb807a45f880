#pragma once

#include <cstdint>
#include <optional>

#include "encoding/io/images/image_options.hpp"

namespace encoding {

/// The version of the rules by which files become samples and are held out for validation. Version
/// 1 ranks all names to hold some out, lets the first of two COCO objects cover the second, and
/// takes the first mask folder that it finds. Versions 1 and 2 draw LabelMe's shapes without
/// outlines, lines and points, and take CVAT's brush masks for crowds. They are kept for the runs
/// that began with them.
inline constexpr int data_rules = 3;

/// What weights record of how their data was read and split. It holds no name and no path.
struct DataRecord {
  int rules = data_rules;
  /// The part of `train` that was held out for validation. Empty if the set had its own `val`,
  /// or if that is not known.
  std::optional<double> val_fraction{};
  Exif exif = Exif::automatic;
  /// Whether options gave the label reading, rather than the set's own files. Empty if not known.
  std::optional<bool> reading_given{};
  /// Whether the masks could also have been read with each value as its class. If they could not,
  /// a set whose masks can be is probably numbered in another way.
  bool plain_reading_fits = false;

  /// The options for reading an image as training did, where `given` leaves the choice open.
  [[nodiscard]] ImageOptions applied_to(ImageOptions given) const {
    if (given.exif == Exif::automatic) given.exif = exif;
    return given;
  }

  friend bool operator==(const DataRecord&, const DataRecord&) = default;
};

/// Why a data set is opened for weights that have a `DataRecord`.
enum class WeightsUse : std::uint8_t {
  score,     ///< The split is the recorded one.
  resume,    ///< The split and all rules are the recorded ones.
  fine_tune  ///< A new run, which takes over only how images are read.
};

}  // namespace encoding
