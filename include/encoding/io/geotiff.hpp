#pragma once

#include <cmath>
#include <filesystem>
#include <optional>

#include "encoding/io/images/tiff.hpp"

namespace encoding {
namespace detail {

/// None for any other file, a damaged one included: whoever reads its pixels reports that.
inline std::optional<Georeference> georeference_of(const std::filesystem::path& path) {
  try {
    const auto tiff = open_if_tiff(path);
    return tiff ? tiff->place : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Whether two GeoTIFFs in one coordinate system begin over a pixel apart.
inline bool lie_apart(const std::filesystem::path& one, const std::filesystem::path& other) {
  const std::optional<Georeference> first = georeference_of(one);
  const std::optional<Georeference> second = georeference_of(other);
  if (!first || !second || !first->epsg() || first->epsg() != second->epsg()) return false;
  const auto a = first->transform();
  const auto b = second->transform();
  return a && b && std::hypot((*a)[0] - (*b)[0], (*a)[3] - (*b)[3]) > std::hypot((*a)[1], (*a)[4]);
}

}  // namespace detail

/// Whether a file is a TIFF that places its pixels on a map. Only its header is read.
inline bool is_geotiff(const std::filesystem::path& path) {
  return detail::georeference_of(path).has_value();
}

}  // namespace encoding
