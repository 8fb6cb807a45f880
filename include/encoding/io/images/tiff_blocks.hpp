#pragma once

// Reads any window of one page of a TIFF, from the strips or tiles that it touches.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "encoding/io/image.hpp"
#include "encoding/io/images/block_cache.hpp"
#include "encoding/io/images/tiff_file.hpp"
#include "encoding/io/images/tiff_numbers.hpp"

namespace encoding::detail {

/// The blocks of the page that a file is at.
class TiffBlocks {
 public:
  TiffBlocks(const TiffFile& file, Size size, TiffNumbers numbers)
      : file_(&file),
        size_(size),
        numbers_(numbers),
        is_tiled_(TIFFIsTiled(file.get()) != 0),
        page_bands_(file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)),
        bands_(file.field<std::uint16_t>(TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE
                   ? 1
                   : page_bands_) {
    const Index strip_rows = file.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP, UINT32_MAX);
    block_ = is_tiled_ ? Size{file.field<std::uint32_t>(TIFFTAG_TILELENGTH, 0),
                              file.field<std::uint32_t>(TIFFTAG_TILEWIDTH, 0)}
                       : Size{min_of(strip_rows, size.height), size.width};
    file.check(min_of(block_.height, block_.width) > 0 &&
               max_of(block_.height, block_.width) <= max_pixels);
  }

  [[nodiscard]] bool are_tiles() const { return is_tiled_; }
  /// Of one block, decoded.
  [[nodiscard]] double bytes() const {
    return static_cast<double>(row_bytes()) * static_cast<double>(block_.height);
  }

  /// Refuses a window whose blocks cannot be in a file this short, before room is made for it.
  void require_present(const PixelBox& window) const {
    require_sane_size(block_);
    const bool is_raw = file_->field<std::uint16_t>(TIFFTAG_COMPRESSION, 0) == COMPRESSION_NONE;
    const Index best_ratio = is_raw ? 1 : 1 << 16;
    for_each_block(window, [&](std::uint32_t number, const PixelBox& block, Index /*band*/) {
      if (is_sparse(number)) return;
      const std::uint64_t start = TIFFGetStrileOffset(file_->get(), number);
      const auto least = static_cast<std::uint64_t>(
          (is_tiled_ ? block_.height : block.size.height) * row_bytes() / best_ratio);
      require(start <= file_->length() && least <= file_->length() - start,
              "the TIFF is cut off; copy or export it again");
    });
  }

  /// Writes the window into the channels of `raster` from `first_channel` on. A sparse block, which
  /// GDAL leaves out of the file, leaves its pixels as they are.
  template <class Value>
  void read(const PixelBox& window, Raster<Value>& raster, Index first_channel,
            BlockCache* cache) const {
    const int page = static_cast<int>(TIFFCurrentDirectory(file_->get()));
    for_each_block(window, [&](std::uint32_t number, const PixelBox& block, Index band) {
      if (is_sparse(number)) return;
      const auto decode = [&] { return decoded(number, block.size.height); };
      const BlockCache::Block packed =
          cache != nullptr ? cache->get({file_->name(), page, number}, decode) : decode();
      const Index left = max_of(block.left, window.left);
      const Index width = min_of(block.right(), window.right()) - left;
      for (Index y = max_of(block.top, window.top); y < min_of(block.bottom(), window.bottom());
           ++y) {
        numbers_.unpack(packed->data() + (y - block.top) * row_bytes(),
                        (left - block.left) * bands_, width * bands_,
                        raster.at(y - window.top, left - window.left) + first_channel + band,
                        raster.channels / bands_);
      }
    });
  }

 private:
  [[nodiscard]] Index row_bytes() const {
    return ceil_div(block_.width * bands_ * numbers_.bits, 8);
  }
  [[nodiscard]] bool is_sparse(std::uint32_t number) const {
    int failed = 0;
    const bool is_empty = TIFFGetStrileByteCountWithErr(file_->get(), number, &failed) == 0;
    file_->check(failed == 0);
    return is_empty && TIFFGetStrileOffset(file_->get(), number) == 0;
  }

  /// Calls `use(number, pixels, first band)` for each block that the window touches.
  template <class Use>
  void for_each_block(const PixelBox& window, const Use& use) const {
    const Index across = ceil_div(size_.width, block_.width);
    const Index down = ceil_div(size_.height, block_.height);
    for (Index band = 0; band < page_bands_; band += bands_) {
      for (Index row = window.top / block_.height; row * block_.height < window.bottom(); ++row) {
        for (Index column = window.left / block_.width; column * block_.width < window.right();
             ++column) {
          const Index top = row * block_.height;
          const Index left = column * block_.width;
          const Size used{min_of(block_.height, size_.height - top),
                          min_of(block_.width, size_.width - left)};
          use(static_cast<std::uint32_t>((band * down + row) * across + column),
              PixelBox{top, left, used}, band);
        }
      }
    }
  }

  [[nodiscard]] BlockCache::Block decoded(std::uint32_t number, Index rows) const {
    auto packed = std::make_shared<std::vector<std::uint8_t>>(row_bytes() * block_.height);
    const auto decode = is_tiled_ ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    const bool is_whole =
        decode(file_->get(), number, packed->data(), std::ssize(*packed)) >= rows * row_bytes();
    require(
        is_whole || bands_ == 1 ||
            file_->field<std::uint16_t>(TIFFTAG_COMPRESSION, 0) != COMPRESSION_LERC,
        "it is damaged, or has NaN among interleaved LERC bands, which this libtiff cannot decode; "
        "save it with gdal_translate -co COMPRESS=DEFLATE");
    file_->check(is_whole);
    return packed;
  }

  const TiffFile* file_;
  Size size_;
  TiffNumbers numbers_;
  bool is_tiled_;
  Index page_bands_;
  Index bands_;  // in one block
  Size block_;
};

}  // namespace encoding::detail
