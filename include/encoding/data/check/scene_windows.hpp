#pragma once

// A scene that is too large to hold becomes many samples, one for each window of it.

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/sources/source.hpp"
#include "encoding/io/large_scene.hpp"

namespace encoding::detail {

/// The side of a scene's windows. A window must fit in memory, and the strips under a row of
/// windows in the cache. None if no useful side is that small.
inline std::optional<Index> window_side(const SceneHeader& image,
                                        const std::optional<SceneHeader>& mask) {
  const auto strip_bytes = [](const SceneHeader& file) {
    return file.is_tiled ? 0 : file.size.width * file.stored_bytes;
  };
  const Index row_bytes = strip_bytes(image) + (mask ? strip_bytes(*mask) : 0);
  constexpr Index most_values = Index{16} << 20;
  for (Index side = 1024; side >= 128; side /= 2) {
    if (side * side * image.bands <= most_values && BlockCache::can_hold(side * row_bytes)) {
      return side;
    }
  }
  return std::nullopt;
}

/// Windows of nearly one size that cover the scene once, row by row.
inline void add_windows(const Entry& scene, Size size, Index side,
                        const std::shared_ptr<BlockCache>& cache, std::vector<Entry>& entries) {
  const Index rows = ceil_div(size.height, side);
  const Index columns = ceil_div(size.width, side);
  for (Index i = 0; i < rows * columns; ++i) {
    const auto top_of = [&](Index row) { return row * size.height / rows; };
    const auto left_of = [&](Index column) { return column * size.width / columns; };
    const Index top = top_of(i / columns);
    const Index left = left_of(i % columns);
    const Size own{top_of(i / columns + 1) - top, left_of(i % columns + 1) - left};
    Entry& window = entries.emplace_back(scene);
    window.name += text('@', left, ',', top);
    window.part = {PixelBox{top, left, own}, cache};
  }
}

/// Adds the entry to the listing, as windows if its labels can be read so too.
inline void add_large_scene(const Entry& entry, const SceneHeader& image,
                            const std::shared_ptr<BlockCache>& cache, Listing& listing) {
  const auto report = [&](const char* kind, const std::string& message, const char* fix) {
    listing.problems.push_back(bad_sample(kind, entry.image, message, fix));
  };
  const std::string is = text(entry.image, " is ", image.size);
  if (max_of(image.size.height, image.size.width) > max_scene_side) {
    return report("scene too large", text(is, ", over the limit of ", max_scene_side, " a side"),
                  "cut it into parts");
  }
  const bool has_labels = !entry.labels.empty();
  const auto mask = has_labels && !entry.draw ? SceneHeader::of(entry.labels) : std::nullopt;
  if (mask && mask->size != image.size) {
    return report("sizes differ", text(is, ", but its mask ", entry.labels, " is ", mask->size),
                  "export the labels at the image's size");
  }
  const std::optional<Index> side = window_side(image, mask);
  if (side && (mask || !has_labels))
    return add_windows(entry, image.size, *side, cache, listing.entries);
  if (is_sane_size(image.size)) return listing.entries.push_back(entry);
  report("scene too large",
         text(is, ", over the ", max_pixels, " pixels that are read whole, and ",
              side ? entry.labels : "it", " cannot be read by window"),
         "save the scene and its mask as tiled TIFFs, as gdal_translate -co TILED=YES does");
}

inline void cut_large_scenes(Listing& listing, const std::string& split, const DataOptions& options,
                             const std::shared_ptr<BlockCache>& cache) {
  const auto may_be_large = [](const Entry& entry) {
    return lower_case(std::filesystem::path(entry.image).extension().string()).starts_with(".tif");
  };
  if (std::ranges::none_of(listing.entries, may_be_large)) return;
  const std::vector<Entry> whole = std::exchange(listing.entries, {});
  const auto headers = parallel_map<std::optional<SceneHeader>>(
      std::ssize(whole), options, "sizing " + split, [&](Index i) {
        return may_be_large(whole[i]) ? SceneHeader::of(whole[i].image) : std::nullopt;
      });
  Names in_strips;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const std::optional<SceneHeader>& header = headers[i];
    if (!header || !header->is_large) {
      listing.entries.push_back(whole[i]);
      continue;
    }
    add_large_scene(whole[i], *header, cache, listing);
    if (!header->is_tiled) in_strips.push_back(whole[i].image);
  }
  if (in_strips.empty()) return;
  listing.notices.push_back(text(
      split, ": large scenes are stored in strips, so each crop decodes their whole width (",
      listed(in_strips, 3), "); tiled ones, as from gdal_translate -co TILED=YES, train faster"));
}

}  // namespace encoding::detail
