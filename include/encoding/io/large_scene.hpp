#pragma once

// TIFFs that are too large to hold in memory, and so are read by window.

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>

#include "encoding/io/image_file.hpp"

namespace encoding {

/// The longest side that a TIFF may have if it is read by window.
inline constexpr Index max_scene_side = 200'000;

namespace detail {

/// What the header of a TIFF that can be read by window says.
struct SceneHeader {
  Size size{};
  Index bands = 0;
  Index stored_bytes = 0;  ///< of a pixel
  bool is_tiled = false;
  bool is_large = false;

  /// None for any other file, a damaged one included: whoever reads its pixels reports that.
  static std::optional<SceneHeader> of(const std::filesystem::path& path) {
    try {
      const auto tiff = open_if_tiff(path);
      return tiff && tiff->has_windows() ? std::optional(of(*tiff)) : std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  void require_within_limit(const std::filesystem::path& path) const {
    require(max_of(size.height, size.width) <= max_scene_side, path.string(), ": its size is ",
            size, ", over the limit of ", max_scene_side, " pixels a side; cut it into parts");
  }

 private:
  /// Other TIFFs may be photographs, which are fitted whole to the network's frame. So they count
  /// as scenes only where memory demands it.
  static SceneHeader of(const Tiff& tiff) {
    constexpr double most_bytes = 256 << 20;
    constexpr double most_pixels_on_a_map = 4096 * 4096;
    const double area =
        static_cast<double>(tiff.size.height) * static_cast<double>(tiff.size.width);
    const Index in_memory = tiff.numbers.are_unsigned_up_to(8) ? tiff.bands : 4 * tiff.bands;
    return {tiff.size, tiff.bands, ceil_div(tiff.bands * tiff.numbers.bits, 8), tiff.is_tiled(),
            area * static_cast<double>(in_memory) > most_bytes ||
                (tiff.place && area > most_pixels_on_a_map)};
  }
};

/// Reads the tiles of a prediction, which come row by row. A strip spans the scene, so the strips
/// under a row of tiles are kept, or if they are too many for that, many tiles are read at a time.
class SceneReader {
 public:
  SceneReader(std::filesystem::path path, const SceneHeader& header, ImageOptions options)
      : path_(std::move(path)), header_(header), options_(std::move(options)) {}

  Photograph read(const PixelBox& tile) {
    if (header_.is_tiled) return read_photograph(path_, options_, {tile});
    const Index row_bytes = tile.size.height * header_.size.width * header_.stored_bytes;
    if (BlockCache::can_hold(row_bytes)) return read_photograph(path_, options_, {tile, strips_});
    if (tile.top != box_.top || tile.left < box_.left || tile.right() > box_.right()) {
      constexpr Index most_values = Index{64} << 20;
      box_ = tile;
      box_.size.width = std::clamp(most_values / (tile.size.height * header_.bands),
                                   tile.size.width, header_.size.width - tile.left);
      held_ = {};
      held_ = read_photograph(path_, options_, {box_});
    }
    return {cut_picture(held_, {0, tile.left - box_.left, tile.size}), held_.kind,
            held_.needs_depth};
  }

 private:
  std::filesystem::path path_;
  SceneHeader header_;
  ImageOptions options_;
  std::shared_ptr<BlockCache> strips_ = std::make_shared<BlockCache>();
  PixelBox box_;
  Photograph held_;
};

}  // namespace detail
}  // namespace encoding
