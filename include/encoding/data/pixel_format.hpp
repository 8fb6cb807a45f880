#pragma once

// The kind of image files that a data set has and that weights were trained on.

#include <cmath>
#include <cstddef>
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
  Index bands = 0;            ///< Without alpha.
  bool needs_depth = false;   ///< See `Photograph`.
  Index stored_channels = 0;  ///< With alpha.
  Index channels = 0;         ///< Those that are taken.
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
  if (file.stored_channels == format.file_bands) {  // Tools often call a fourth band alpha.
    if (file.channels == file.stored_channels || !format.bands.empty()) return {};
    return text("it calls the last of its ", file.stored_channels, " bands alpha, unlike ", others,
                "; take it with `channels = ", file.stored_channels, '`');
  }
  return text("it has ", counted(file.bands, "band"), ", but ", others, " have ", format.file_bands,
              "; save it as those are, or choose its bands with `bands`");
}

struct UnitVerdict {
  bool differ = false;
  std::string message{};  ///< Empty if nothing suggests that they do.
};

/// Whether some bands are in other units than those with these means and deviations, as reflectance
/// from 0 to 1 and from 0 to 10000 are. Real scenes vary widely, so it takes strong evidence,
/// unless the type of number differs too.
inline UnitVerdict judge_units(const std::vector<BandStatistics>& bands,
                               const std::vector<float>& means,
                               const std::vector<float>& deviations, bool types_differ,
                               const char* others) {
  const auto count_beyond = [&](double far, double flat) {
    std::size_t count = 0;
    for (std::size_t i = 0; i < min_of(bands.size(), means.size()); ++i) {
      const double spread = bands[i].deviation() / deviations[i];
      const bool is_far = std::abs(bands[i].mean - means[i]) > far * deviations[i];
      count += bands[i].count > 0 && (is_far || (spread > 0 && spread < flat)) ? 1 : 0;
    }
    return count;
  };
  if (bands.empty()) return {};
  const bool differ =
      (types_differ && count_beyond(20, 0.005) > 0) || count_beyond(100, 0) == bands.size();
  if (!differ && count_beyond(20, 0.04) < bands.size()) return {};
  return {differ,
          text("its first channel runs from ", bands[0].least, " to ", bands[0].most, ", but in ",
               others, " it has a mean of ", means[0], " and a deviation of ", deviations[0],
               differ ? "; save it in their units" : "; check that it is in their units",
               ", or name a value that means no data with `no_data`")};
}

}  // namespace detail
}  // namespace encoding
