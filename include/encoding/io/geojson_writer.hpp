#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/outlines/json_output.hpp"

namespace encoding {

/// Writes the outlines of one scene as GeoJSON polygons, one by one, in the scene's own coordinate
/// reference system (CRS). Each has the properties `class`, `class_id`, `pixels`, and `area` in the
/// CRS's units squared. The file appears when it is committed.
///
///     GeoJsonWriter writer("scene.geojson", names, {500000, 10, 0, 4100000, 0, -10}, 32633);
///     for (const Outline& outline : trace_outlines(mask)) writer.add(outline);
///     writer.commit();
class GeoJsonWriter {
 public:
  /// `transform` is in GDAL's order: the pixel corner {x, y} lies at the easting or longitude
  /// `t[0] + x * t[1] + y * t[2]`, and the northing or latitude `t[3] + x * t[4] + y * t[5]`.
  GeoJsonWriter(const std::filesystem::path& path, std::vector<std::string> class_names,
                const std::array<double, 6>& transform, int epsg)
      : file_(path),
        class_names_(std::move(class_names)),
        transform_(transform),
        signed_pixel_area_(transform[1] * transform[5] - transform[2] * transform[4]) {
    const auto is_finite = [](double number) { return std::isfinite(number); };
    detail::require(std::ranges::all_of(transform, is_finite) && std::isnormal(signed_pixel_area_),
                    "cannot write ", path.string(), ": the scene's transform ",
                    detail::json_text(transform), " places no pixel; georeference it again");
    constexpr int user_defined = 32767;  // In a GeoTIFF.
    detail::require(epsg > 0 && epsg != user_defined, "cannot write ", path.string(),
                    ": GeoJSON names a CRS by its EPSG code, and ", epsg,
                    " is none; reproject the scene to a CRS that has one");
    file_.write(R"({"type":"FeatureCollection",)");
    // RFC 7946 knows only WGS 84. GDAL and QGIS take any other from this member of the older
    // standard.
    constexpr int wgs84 = 4326;
    if (epsg != wgs84) {
      detail::write_json_number(
          file_, R"("crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::)", epsg);
      file_.write(R"("}},)");
    }
    file_.write(R"("features":[)");
  }

  /// Adds an object as a feature.
  void add(const Outline& outline) {
    detail::require_named_class(outline, class_names_);
    file_.write(count_ == 0 ? "\n" : ",\n");
    detail::write_json_number(file_, R"({"type":"Feature","id":)", ++count_);
    file_.write(R"(,"properties":)");
    file_.write(detail::json_text(
        {{"class", class_names_[outline.label]},
         {"class_id", outline.label},
         {"pixels", outline.area},
         {"area", static_cast<double>(outline.area) * std::abs(signed_pixel_area_)}}));
    file_.write(R"(,"geometry":{"type":"Polygon","coordinates":[)");
    for (const Ring& ring : outline.rings) {
      if (&ring != outline.rings.data()) file_.write(",");
      write_ring(ring);
    }
    file_.write("]}}");
  }

  /// Ends the file, and puts it in place of any earlier one.
  void commit() {
    file_.write("]}\n");
    file_.commit();
  }

 private:
  // GeoJSON wants outer rings anticlockwise on the map, holes clockwise, and each ring closed.
  void write_ring(const Ring& ring) {
    const std::array<double, 6>& t = transform_;
    for (std::size_t i = 0; i <= ring.size(); ++i) {
      const auto [x, y] = ring[(signed_pixel_area_ > 0 ? i : ring.size() - i) % ring.size()];
      detail::write_json_number(file_, i == 0 ? "[[" : "],[", t[0] + x * t[1] + y * t[2]);
      detail::write_json_number(file_, ",", t[3] + x * t[4] + y * t[5]);
    }
    file_.write("]]");
  }

  AtomicFile file_;
  std::vector<std::string> class_names_;
  std::array<double, 6> transform_;
  double signed_pixel_area_;  // Negative if north is up.
  Index count_ = 0;
};

}  // namespace encoding
