#pragma once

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

}  // namespace detail

/// Whether a file is a TIFF that places its pixels on a map. Only its header is read.
inline bool is_geotiff(const std::filesystem::path& path) {
  return detail::georeference_of(path).has_value();
}

}  // namespace encoding
