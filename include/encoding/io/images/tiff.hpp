#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "encoding/core/words.hpp"
#include "encoding/io/file_bytes.hpp"
#include "encoding/io/images/georeference.hpp"
#include "encoding/io/images/tiff_blocks.hpp"
#include "encoding/io/palette.hpp"
#include "encoding/io/text/fields.hpp"

namespace encoding::detail {

/// The first picture of a TIFF or BigTIFF: what its header says, and any window of its values.
class Tiff {
 public:
  static constexpr std::uint32_t no_data_tag = 42113;  // GDAL's

  /// `source` is the file's bytes or its path.
  template <class Source>
  explicit Tiff(const Source& source)
      : file_(source),
        size{file_.field<std::uint32_t>(TIFFTAG_IMAGELENGTH, 0),
             file_.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 0)},
        numbers{field(TIFFTAG_BITSPERSAMPLE, 1), field(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT)},
        colors(field(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)),
        compression(field(TIFFTAG_COMPRESSION, COMPRESSION_NONE)),
        place(Georeference::of(file_)),
        // GDAL places the pixels as they are stored.
        orientation(place ? 1 : std::clamp(field(TIFFTAG_ORIENTATION, 1), 1, 8)),
        no_data(parse_number<double>(trimmed(file_.text_of(no_data_tag)))),
        has_alpha(ends_with_alpha()),
        pages(count_band_pages()),
        bands(Index{pages} * field(TIFFTAG_SAMPLESPERPIXEL, 1)) {
    require(size.height > 0 && size.width > 0, "its size is ", size, ", which holds no pixel");
    require(bands >= 1 && bands <= max_channels, "it has ", bands, " channels, over the limit of ",
            max_channels);
    if (numbers.format == SAMPLEFORMAT_VOID) numbers.format = SAMPLEFORMAT_UINT;
    if (colors == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG &&
        field(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_CONTIG) {
      TIFFSetField(file_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      colors = PHOTOMETRIC_RGB;
    }
    if (!needs_conversion()) numbers.require_known();
    require_all_planes();
  }

  [[nodiscard]] bool is_lossy() const {
    return compression == COMPRESSION_JPEG || compression == COMPRESSION_OJPEG;
  }
  /// CMYK, YCbCr and Lab, which only `read_as_rgb` reads.
  [[nodiscard]] bool needs_conversion() const { return colors > PHOTOMETRIC_PALETTE; }
  [[nodiscard]] bool is_tiled() const { return blocks(0).are_tiles(); }
  /// Whether a window can be read in little memory.
  [[nodiscard]] bool has_windows() const {
    constexpr double most_block_bytes = 128 << 20;
    return orientation == 1 && !needs_conversion() && blocks(0).bytes() <= most_block_bytes;
  }

  /// The values of all bands in a window. Where the file has no block, they are its no-data value.
  template <class Value>
  [[nodiscard]] Raster<Value> read(const PixelBox& window, BlockCache* cache = nullptr) const {
    require_room(window);
    for (int page = 0; page < pages; ++page) blocks(page).require_present(window);
    Raster<Value> raster(window.size, bands, absent_value<Value>());
    for (int page = 0; page < pages; ++page) blocks(page).read(window, raster, page, cache);
    return raster;
  }

  [[nodiscard]] Image read_as_rgb() const {
    require_room({.size = size});
    require(static_cast<std::uint64_t>(size.area() >> 19) <= file_.length(),
            "the TIFF is cut off; copy or export it again");
    std::vector<std::uint32_t> packed(size.area());
    file_.check(TIFFReadRGBAImageOriented(file_.get(), static_cast<std::uint32_t>(size.width),
                                          static_cast<std::uint32_t>(size.height), packed.data(),
                                          field(TIFFTAG_ORIENTATION, 1), 1) != 0);
    Image rgb(size, 3);
    for (Index i = 0; i < size.area() * 3; ++i) rgb.values[i] = packed[i / 3] >> (i % 3 * 8) & 255;
    return rgb;
  }

  /// Empty unless the values are positions in a colour table.
  [[nodiscard]] Palette palette() const {
    if (colors != PHOTOMETRIC_PALETTE || bands != 1) return {};
    std::uint16_t* red = nullptr;
    std::uint16_t* green = nullptr;
    std::uint16_t* blue = nullptr;
    file_.check(numbers.are_unsigned_up_to(16) &&
                TIFFGetField(file_.get(), TIFFTAG_COLORMAP, &red, &green, &blue) != 0);
    Palette table(1 << numbers.bits);
    for (std::size_t i = 0; i < table.size(); ++i) {
      table[i] = Color::from_hex((red[i] >> 8) << 16 | (green[i] >> 8) << 8 | blue[i] >> 8);
    }
    return table;
  }

 private:
  TiffFile file_;

 public:
  Size size;
  TiffNumbers numbers;
  int colors;  ///< Its photometric interpretation.
  int compression;
  std::optional<Georeference> place;
  int orientation;
  std::optional<double> no_data;
  bool has_alpha;  ///< as its last band
  int pages;       ///< that are bands of this picture
  Index bands;

 private:
  [[nodiscard]] int field(std::uint32_t tag, std::uint16_t fallback) const {
    return file_.field(tag, fallback);
  }
  [[nodiscard]] TiffBlocks blocks(int page) const {
    file_.go_to_page(page);
    return {file_, size, numbers};
  }

  /// ImageJ saves a large stack as one page, with the other planes behind it where no tag points.
  void require_all_planes() const {
    const std::string_view description = file_.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
    if (!description.starts_with("ImageJ=") || pages > 1 || TIFFLastDirectory(file_.get()) == 0)
      return;
    for (const std::string_view line : split(description, "\n")) {
      require(!line.starts_with("images=") || line == "images=1", "it is an ImageJ stack with ",
              printable(line), " but one page; save it as OME-TIFF, or with a page for each plane");
    }
  }

  void require_room(const PixelBox& window) const {
    require_sane_size(window.size);
    require(window.lies_in(size), "it has no window of ", window.size, " at ", window.left, ',',
            window.top, ", since its size is ", size);
    require(window.size.area() * bands <= 4 * max_pixels, "it has ", window.size, " pixels of ",
            bands, " channels, over the limit of ", 4 * max_pixels, " values; cut it into tiles");
  }

  template <class Value>
  [[nodiscard]] Value absent_value() const {
    const double value = no_data.value_or(0);
    if constexpr (std::is_same_v<Value, float>) {
      return static_cast<float>(TiffNumbers::within_floats(value));
    } else {
      return value >= 0 && value < 1 << numbers.bits ? static_cast<Value>(value) : 0;
    }
  }

  [[nodiscard]] bool ends_with_alpha() const {
    std::uint16_t count = 0;
    const std::uint16_t* kinds = nullptr;
    TIFFGetField(file_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count > 0 && count < field(TIFFTAG_SAMPLESPERPIXEL, 1) &&
           kinds[count - 1] != EXTRASAMPLE_UNSPECIFIED;
  }

  /// How many pages in a row, from the first, are one band of its size and type. Scientific tools
  /// store bands so; previews and masks are pages of another kind.
  [[nodiscard]] int count_band_pages() const {
    const auto kind = [&] {
      return std::array<Index, 6>{field(TIFFTAG_SAMPLESPERPIXEL, 1),
                                  file_.field<std::uint32_t>(TIFFTAG_IMAGELENGTH, 0),
                                  file_.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 0),
                                  field(TIFFTAG_BITSPERSAMPLE, 1),
                                  field(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
                                  field(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)};
    };
    const auto first = kind();
    if (first.front() != 1 || first.back() > PHOTOMETRIC_MINISBLACK ||
        TIFFLastDirectory(file_.get()) != 0) {
      return 1;
    }
    int count = 1;
    while (count <= max_channels && TIFFReadDirectory(file_.get()) != 0 && kind() == first) ++count;
    file_.check(TIFFSetDirectory(file_.get(), 0) != 0);
    return count;
  }
};

/// The TIFF at a path; null if that is another kind of file, or a pipe. Its errors name no file.
inline std::unique_ptr<const Tiff> open_if_tiff(const std::filesystem::path& path) {
  std::error_code absent;
  const InputFile file(is_regular_file(path, absent) ? std::fopen(path.c_str(), "rb") : nullptr);
  std::array<char, 4> start{};
  if (!file || !is_tiff({start.data(), std::fread(start.data(), 1, start.size(), file.get())})) {
    return nullptr;
  }
  return std::make_unique<const Tiff>(path);
}

}  // namespace encoding::detail
