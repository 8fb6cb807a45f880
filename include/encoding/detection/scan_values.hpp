#pragma once

// A raw scan file has no header, so only its values can tell whether it is being read rightly.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "encoding/core/portable.hpp"
#include "encoding/io/weights/stored_type.hpp"

namespace encoding::detail {

inline constexpr Index min_point_dimensions = 3;
inline constexpr Index max_point_dimensions = 64;
/// The largest coordinate that is believed, in metres. No lidar sees this far.
inline constexpr double farthest_point = 1e4;

/// The bytes of a scan, seen as a table with a row for each point.
struct ScanValues {
  static_assert(std::endian::native == std::endian::little);

  std::string_view bytes;
  Index dimensions = 4;
  Index value_size = 4;    ///< 2, 4 or 8, for float16, float32 or float64
  bool by_column = false;  ///< all x come first, then all y, and so on
  bool big_endian = false;

  [[nodiscard]] Index count() const { return std::ssize(bytes) / value_size; }
  [[nodiscard]] Index points() const { return count() / dimensions; }

  /// In the order of the file.
  [[nodiscard]] double operator[](Index i) const {
    if (value_size == 2) return from_half(stored<std::uint16_t>(i));
    return value_size == 4 ? stored<float>(i) : stored<double>(i);
  }
  [[nodiscard]] double at(Index point, Index field) const {
    return (*this)[by_column ? field * points() + point : point * dimensions + field];
  }

  template <class Value>
  [[nodiscard]] Value stored(Index i) const {
    std::array<char, sizeof(Value)> own{};
    std::memcpy(own.data(), bytes.data() + i * own.size(), own.size());
    if (big_endian) std::ranges::reverse(own);
    return std::bit_cast<Value>(own);
  }
};

/// Misread bytes give such numbers. Drivers mark a missing return with NaN, infinity or the largest
/// float, so those prove nothing.
inline bool is_impossible_coordinate(double value) {
  const double size = std::abs(value);
  if (!std::isfinite(size) || size == 0 || size == std::numeric_limits<float>::max()) return false;
  return size > farthest_point || size < 1e-30;
}

/// One of the impossible coordinates, if over a tenth of the points have one.
inline std::optional<double> impossible_coordinate(const ScanValues& values) {
  const Index step = values.points() / 2048 + 1;
  Index seen = 0;
  Index impossible = 0;
  double example = 0;
  for (Index point = 0; point < values.points(); point += step, ++seen) {
    for (Index axis = 0; axis < 3; ++axis) {
      if (!is_impossible_coordinate(values.at(point, axis))) continue;
      example = values.at(point, axis);
      ++impossible;
      break;
    }
  }
  return 10 * impossible > seen ? std::optional(example) : std::nullopt;
}

/// Whether bytes that were taken for float32 are float64. The low half of a float64 is then either
/// noise, or mostly zeros if the number was once a float32.
inline bool holds_float64(const ScanValues& singles) {
  const ScanValues doubles{singles.bytes, singles.dimensions, 8};
  if (singles.bytes.size() % 8 != 0 || doubles.points() == 0) return false;
  const auto was_float32 = [&](Index i) {
    return (doubles.stored<std::uint64_t>(i) & 0x1FFF'FFFFU) == 0;
  };
  Index widened = 0;
  while (widened < doubles.count() && was_float32(widened)) ++widened;
  const bool all_widened = widened == doubles.count() && widened >= 64;
  return (all_widened || impossible_coordinate(singles)) && !impossible_coordinate(doubles);
}

/// For each of the file's first values a code of its sign and rough size, or -1 for 0 and for what
/// is not finite, which pad some scans.
inline std::vector<int> size_classes(const ScanValues& values) {
  std::vector<int> classes(min_of<Index>(values.count(), 1 << 14), -1);
  for (Index i = 0; i < std::ssize(classes); ++i) {
    const double value = values[i];
    if (value == 0 || !std::isfinite(value)) continue;
    classes[i] = (value < 0 ? 32 : 0) + std::clamp(std::ilogb(value * value), -12, 19) + 12;
  }
  return classes;
}

/// The chance that two values of one column have the same size class. It is highest for the true
/// number of columns and its multiples, since any other number mixes x, y, z and reflectance.
inline double column_likeness(const std::vector<int>& classes, Index columns) {
  double alike = 0;
  double pairs = 0;
  for (Index column = 0; column < columns; ++column) {
    std::array<double, 64> earlier{};
    double all_earlier = 0;
    for (Index i = column; i < std::ssize(classes); i += columns) {
      if (classes[i] < 0) continue;
      alike += earlier[classes[i]]++;
      pairs += all_earlier++;
    }
  }
  return pairs > 0 ? alike / pairs : 0;
}

/// Whether every second row holds what follows a point's reflectance (padding, a ring number) and
/// is no point: one of its coordinates is always whole, where the other rows' is not.
inline bool every_second_row_is_no_point(const ScanValues& values) {
  const auto always_whole = [&](Index first, Index axis) {
    for (Index point = first; point < values.points(); point += 2) {
      const double value = values.at(point, axis);
      if (value != std::floor(value) && !std::isnan(value)) return false;
    }
    return true;
  };
  const auto is_filler = [&](Index axis) {
    return always_whole(1, axis) && !always_whole(0, axis);
  };
  return values.points() % 2 == 0 && (is_filler(0) || is_filler(1) || is_filler(2));
}

/// The number of values to a point, if the file clearly has another than `values.dimensions`.
inline std::optional<Index> evident_dimensions(const ScanValues& values) {
  constexpr Index fewest_rows = 16;
  const std::vector<int> classes = size_classes(values);
  const auto known = static_cast<double>(std::ssize(classes) - std::ranges::count(classes, -1));
  const Index given = values.dimensions;
  std::optional<Index> found;
  double best = column_likeness(classes, given);
  for (Index columns = min_point_dimensions; columns <= 18; ++columns) {
    const double rows = known / static_cast<double>(columns);
    if (values.count() % columns != 0 || rows < fewest_rows) continue;
    // A multiple also fits a true scan whose beams take turns, so it needs more proof.
    const bool is_multiple = columns % given == 0;
    if (is_multiple && (columns != 2 * given || !every_second_row_is_no_point(values))) continue;
    // The margin widens for few points, where a chance agreement is likelier.
    const double margin = is_multiple ? 1.01 : 1.1 + 2 / std::sqrt(rows);
    const double likeness = column_likeness(classes, columns);
    if (likeness <= margin * best) continue;
    best = likeness;
    found = columns;
  }
  return found;
}

}  // namespace encoding::detail
