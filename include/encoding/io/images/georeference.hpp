#pragma once

// The tags that place a TIFF's pixels on a map.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "encoding/io/images/tiff_file.hpp"

namespace encoding::detail {

/// The tags are kept as they are, so that a result with the same pixels gets exactly the same
/// place, whatever the coordinate system is.
struct Georeference {
  static constexpr std::uint32_t pixel_scale_tag = 33550;
  static constexpr std::uint32_t tie_points_tag = 33922;
  static constexpr std::uint32_t matrix_tag = 34264;
  static constexpr std::uint32_t keys_tag = 34735;
  static constexpr std::uint32_t key_numbers_tag = 34736;
  static constexpr std::uint32_t key_texts_tag = 34737;
  static constexpr std::uint32_t sensor_model_tag = 50844;

  std::vector<double> pixel_scale{};
  std::vector<double> tie_points{};
  std::vector<double> matrix{};
  std::vector<std::uint16_t> keys{};
  std::vector<double> key_numbers{};
  std::string key_texts{};
  std::vector<double> sensor_model{};  ///< The RPCs of a scene that is not yet rectified.

  /// None if the file is no GeoTIFF.
  static std::optional<Georeference> of(const TiffFile& file) {
    const auto numbers = [&](std::uint32_t tag) { return file.list<double>(tag, TIFF_DOUBLE); };
    Georeference found{numbers(pixel_scale_tag), numbers(tie_points_tag),
                       numbers(matrix_tag),      file.list<std::uint16_t>(keys_tag, TIFF_SHORT),
                       numbers(key_numbers_tag), file.text_of(key_texts_tag),
                       numbers(sensor_model_tag)};
    return found == Georeference{} ? std::nullopt : std::optional(found);
  }

  /// GDAL's six numbers t, which put the corner of the pixel at (column, row) at
  /// x = t0 + t1 column + t2 row and y = t3 + t4 column + t5 row. None if only control points or a
  /// sensor model place the scene.
  [[nodiscard]] std::optional<std::array<double, 6>> transform() const {
    std::array<double, 6> t{};
    if (pixel_scale.size() >= 2 && tie_points.size() >= 6) {
      t = {tie_points[3] - tie_points[0] * pixel_scale[0],
           pixel_scale[0],
           0,
           tie_points[4] + tie_points[1] * pixel_scale[1],
           0,
           -pixel_scale[1]};
    } else if (matrix.size() == 16) {
      t = {matrix[3], matrix[0], matrix[1], matrix[7], matrix[4], matrix[5]};
    } else {
      return std::nullopt;
    }
    constexpr int raster_type_key = 1025;
    constexpr int pixel_is_point = 2;  // The tags then place a pixel's centre.
    if (key(raster_type_key) == pixel_is_point) {
      t[0] -= (t[1] + t[2]) / 2;
      t[3] -= (t[4] + t[5]) / 2;
    }
    return t;
  }

  /// The EPSG code of the coordinate system; none if the file spells one out, or has none.
  [[nodiscard]] std::optional<int> epsg() const {
    constexpr int model_type_key = 1024;
    constexpr int geographic_model = 2;
    constexpr int geographic_system_key = 2048;
    constexpr int projected_system_key = 3072;
    constexpr int user_defined = 32767;
    const int code =
        key(key(model_type_key) == geographic_model ? geographic_system_key : projected_system_key);
    return code > 0 && code < user_defined ? std::optional(code) : std::nullopt;
  }

  friend bool operator==(const Georeference&, const Georeference&) = default;

 private:
  /// After a header of four numbers, each key has its id, where its value is (0 for right here), a
  /// count and the value. An absent key gives 0.
  [[nodiscard]] int key(int id) const {
    for (std::size_t at = 4; at + 4 <= keys.size(); at += 4) {
      if (keys[at] == id && keys[at + 1] == 0) return keys[at + 3];
    }
    return 0;
  }
};

}  // namespace encoding::detail
