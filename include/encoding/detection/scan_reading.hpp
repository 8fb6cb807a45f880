#pragma once

// One scale of reflectance for a whole set of scans, which agrees with what the weights have seen.

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoding/detection/scan_check.hpp"

namespace encoding {

/// How a set of scans is read.
struct ScanReading {
  Index point_dimensions = 4;
  /// Divides the reflectance. Infinity makes it 0, for weights that have never seen any.
  float reflectance_scale = 1;
  /// What the files' own reflectance runs up to. Weights of format 1 do not record it.
  std::optional<ReflectanceSpan> reflectance_span{};

  friend bool operator==(const ScanReading&, const ScanReading&) = default;
};

struct ScanReadingOptions {
  Index point_dimensions = 4;
  std::optional<float> reflectance_scale{};  ///< as the user gave it
  std::optional<ScanReading> trained{};      ///< as the weights record it
  bool training = false;                     ///< whether the weights can still learn a new input
};

/// How a set of scans is read, with notices for the user of what that changes.
struct ChosenScanReading {
  ScanReading reading{};
  std::vector<std::string> notices{};
};

namespace detail {

inline const ScanFacts* first_with_span(std::span<const ScanFacts> scans, ReflectanceSpan span) {
  const auto found =
      std::ranges::find(scans, span, [](const ScanFacts& scan) { return scan.reflectance.span; });
  return found == scans.end() ? nullptr : &*found;
}

/// The scale for a set whose widest reflectance is that of `widest`.
inline float reflectance_scale_for(std::span<const ScanFacts> scans, const ScanFacts& widest,
                                   const std::optional<ScanReading>& trained) {
  using enum ReflectanceSpan;
  const auto [span, extreme] = widest.reflectance;
  const std::string file = widest.file.string();
  if (const ScanFacts* const small = first_with_span(scans, unit); small && span == byte) {
    refuse("the reflectance reaches ", extreme, " in ", file, ", but only ",
           small->reflectance.extreme, " in ", small->file.string(),
           "; save all scans on one scale, or give that as `reflectance_scale`");
  }
  if (!trained) return evident_reflectance_scale(file, widest.reflectance);

  const std::optional<ReflectanceSpan> seen = trained->reflectance_span;
  const float recorded = trained->reflectance_scale;
  if (span <= unclear || span == seen) return recorded;
  require(seen || span == unit, file, ": its reflectance reaches ", extreme,
          ", and the weights do not record what theirs did; give `reflectance_scale = 1` if they ",
          "were trained on such scans, or the lidar's highest value, such as 255, if on 0 to 1");
  // Some scans of a lidar that reaches far beyond 255 stay below it.
  require(seen != other || span != byte, file, ": its reflectance reaches only ", extreme,
          ", but the weights' scans went beyond 255; give `reflectance_scale = ", recorded,
          "` for the same lidar, or else 255");
  const float scale = evident_reflectance_scale(file, widest.reflectance);
  if (seen == unit) return scale * recorded;
  return seen == byte ? recorded / 255 : scale;
}

}  // namespace detail

/// Chooses the scale of the reflectance from the scans' values, and refuses them if they leave it
/// open.
inline ChosenScanReading choose_scan_reading(std::span<const ScanFacts> scans,
                                             const ScanReadingOptions& options) {
  using enum ReflectanceSpan;
  const ScanFacts empty;
  const auto found = std::ranges::max_element(
      scans, {}, [](const ScanFacts& scan) { return scan.reflectance.span; });
  const ScanFacts& widest = found == scans.end() ? empty : *found;
  const ReflectanceSpan span = widest.reflectance.span;
  const bool never_seen = options.trained && options.trained->reflectance_span == none;

  ChosenScanReading chosen{{options.point_dimensions, 1, span}, {}};
  float& scale = chosen.reading.reflectance_scale;
  if (never_seen && !options.training) {
    scale = HUGE_VALF;
    if (span != none) {
      chosen.notices.emplace_back("the reflectance is left out, as the weights have seen none");
    }
  } else if (options.reflectance_scale) {
    scale = *options.reflectance_scale;
  } else {
    scale = detail::reflectance_scale_for(scans, widest, options.trained);
    if (scale != 1) {
      chosen.notices.push_back(detail::text("the reflectance is divided by ", scale));
    }
  }
  if (span == none && options.trained && !never_seen && !options.training &&
      std::ranges::any_of(scans, &ScanFacts::points)) {
    chosen.notices.emplace_back("the scans have no reflectance, which the weights may rely on");
  }
  return chosen;
}

}  // namespace encoding
