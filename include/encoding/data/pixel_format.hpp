#pragma once

// The kind of image files that a data set has and that weights were trained on.

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "encoding/core/words.hpp"
#include "encoding/io/band_statistics.hpp"
#include "encoding/io/images/image_options.hpp"
#include "encoding/io/pixel_type.hpp"

namespace encoding {

/// How the image files of a data set become a network's channels.
struct PixelFormat {
  PixelType type = PixelType::bytes;
  /// How many bands a file has, without alpha. 0 if any count will do, as with `channels`.
  Index file_bands = 0;
  std::vector<Index> bands{};       ///< As in `ImageOptions`.
  std::optional<double> no_data{};  ///< As in `ImageOptions`.

  /// Whether the pixels are floats in their files' own units, and not 8-bit levels.
  [[nodiscard]] bool is_deep() const { return type != PixelType::bytes; }

  /// The options that read a file as the set's were read, unless `given` names other bands.
  [[nodiscard]] ImageOptions applied_to(ImageOptions given, Index channels) const {
    given.depth = is_deep() ? Depth::full : Depth::eight_bits;
    if (given.bands.empty()) given.bands = bands;
    if (given.bands.empty() && given.channels == 0) given.channels = channels;
    if (!given.no_data) given.no_data = no_data;
    return given;
  }
  /// The format to which files are held if they are read with `given`. Whoever names bands or
  /// channels knows the files, so their count is then free.
  [[nodiscard]] PixelFormat for_reading(const ImageOptions& given) const {
    PixelFormat format = *this;
    if (!given.bands.empty() || given.channels != 0) format.file_bands = 0;
    return format;
  }

  friend bool operator==(const PixelFormat&, const PixelFormat&) = default;
};

namespace detail {

/// What one file's pixels are.
struct PixelFacts {
  PixelType type = PixelType::bytes;
  Index bands = 0;           ///< Without alpha.
  bool needs_depth = false;  ///< See `Photograph`.
};

inline const char* name_of(PixelType type) {
  if (type == PixelType::bytes) return "8-bit";
  return type == PixelType::integers ? "deep integer" : "floating-point";
}

/// Why a file cannot be taken for one of that format; empty if it can. `others` names the files
/// that the format is of.
inline std::string misfit(const PixelFacts& file, const PixelFormat& format, const char* others) {
  const bool is_deep = file.type != PixelType::bytes;
  if (format.is_deep() ? !is_deep : file.needs_depth) {
    return text("it has ", name_of(file.type), " pixels, but ", others, " have ",
                name_of(format.type), " ones; save it as those are");
  }
  const auto repeated = [&](Index bands) {
    return bands == 1 && !format.is_deep() && format.bands.empty() ? 3 : bands;
  };
  if (format.file_bands == 0 || repeated(file.bands) == repeated(format.file_bands)) return {};
  return text("it has ", counted(file.bands, "band"), ", but ", others, " have ", format.file_bands,
              "; save it as those are, or choose its bands with `bands`");
}

/// Integers and floats are often the same quantity in other units, such as reflectance from 0 to
/// 10000 and from 0 to 1. Says so if these bands cannot be in the units of that mean and deviation.
inline std::string other_units(const std::vector<BandStatistics>& bands,
                               const std::vector<float>& means,
                               const std::vector<float>& deviations, const char* others) {
  for (std::size_t i = 0; i < min_of(bands.size(), means.size()); ++i) {
    const BandStatistics& band = bands[i];
    const bool is_far = std::abs(band.mean - means[i]) > 20 * deviations[i];
    const bool is_flat = band.deviation() > 0 && 200 * band.deviation() < deviations[i];
    if (band.count == 0 || !(is_far || is_flat)) continue;
    return text("its channel ", i + 1, " runs from ", band.least, " to ", band.most, ", but in ",
                others, ", which store another type of number, it has a mean of ", means[i],
                " and a deviation of ", deviations[i], "; save it in their units");
  }
  return {};
}

}  // namespace detail
}  // namespace encoding
