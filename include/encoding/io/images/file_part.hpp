#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "encoding/io/images/tiff.hpp"

namespace encoding::detail {

/// What to read of an image file: by default, all.
struct FilePart {
  std::optional<PixelBox> window{};     ///< Only a TIFF has these.
  std::shared_ptr<BlockCache> cache{};  ///< Optional.
};

/// `of_tiff(tiff, window)` for a TIFF on disk, and else `of_bytes(content)`. Errors name the file.
template <class OfTiff, class OfBytes>
auto read_part(const std::filesystem::path& path, const FilePart& part, const OfTiff& of_tiff,
               const OfBytes& of_bytes) {
  if (const auto tiff = naming_file(path, [&] { return open_if_tiff(path); })) {
    return naming_file(
        path, [&] { return of_tiff(*tiff, part.window.value_or(PixelBox{.size = tiff->size})); });
  }
  const std::string bytes = file_bytes(path);
  require(!part.window, path.string(), " is no longer a TIFF; start again");
  return naming_file(path, [&] { return of_bytes(bytes); });
}

}  // namespace encoding::detail
