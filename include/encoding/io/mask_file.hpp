#pragma once

#include <algorithm>
#include <climits>
#include <compare>
#include <cstdint>
#include <filesystem>
#include <ostream>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "encoding/io/image_file.hpp"
#include "encoding/io/images/mat.hpp"

namespace encoding {
namespace detail {

/// What a mask holds at a pixel: a number, a colour, or both. -1 stands for neither.
struct StoredLabel {
  int value = -1;
  int color = -1;  ///< 0xRRGGBB

  friend auto operator<=>(const StoredLabel&, const StoredLabel&) = default;
};

inline std::ostream& operator<<(std::ostream& stream, const StoredLabel& label) {
  return label.value >= 0 ? stream << label.value : stream << Color::from_hex(label.color);
}

inline StoredLabel grey_label(int value) { return {value, value < 256 ? value * 0x010101 : -1}; }

/// A mask before its labels are given a meaning.
struct StoredMask {
  Mask codes;  ///< Positions in the legend.
  std::vector<StoredLabel> legend{};
  int palette_hash = 0;  ///< 0 without a palette.
  int orientation = 1;
  bool lossy = false;

  /// Gives the flagged pixels the label that is neither a number nor a colour.
  void leave_unlabelled(const Image& flags) {
    if (flags.values.empty()) return;
    // A full legend gives up 65535, which can be no class.
    legend.resize(min_of<std::size_t>(legend.size(), max_classes));
    const auto code = static_cast<std::uint16_t>(legend.size());
    legend.emplace_back();
    for (std::size_t i = 0; i < flags.values.size(); ++i) {
      if (flags.values[i] != 0) codes.values[i] = code;
    }
  }
};

inline StoredMask numbered_mask(Mask values, const Palette& palette = {}) {
  std::uint16_t largest = 0;
  for (const std::uint16_t value : values.values) largest = max_of(largest, value);
  StoredMask mask{.codes = std::move(values)};
  for (int value = 0; value <= largest; ++value) {
    mask.legend.push_back(value < std::ssize(palette) ? StoredLabel{value, palette[value].hex()}
                                                      : grey_label(value));
  }
  for (const Color color : palette) {
    mask.palette_hash = static_cast<int>((mask.palette_hash * 131LL + color.hex()) % INT_MAX) | 1;
  }
  return mask;
}

/// Alpha may be dropped only if it tells nothing that the colours do not.
inline void require_idle_alpha(const StoredPixels& pixels) {
  const Index colors = pixels.raster.channels - 1;
  bool clear_black = false;
  bool opaque_black = false;
  bool idle = true;
  for (Index i = 0; i < pixels.raster.size.area() && idle; ++i) {
    const std::uint16_t* const pixel = pixels.raster.at(0, i);
    const bool black = std::count(pixel, pixel + colors, 0) == colors;
    const bool opaque = pixel[colors] == pixels.white;
    opaque_black |= black && opaque;
    clear_black |= black && !opaque;
    idle = (opaque || (black && pixel[colors] == 0)) && !(opaque_black && clear_black);
  }
  require(idle,
          "part of the mask is in its transparency, which is no label; export it without "
          "an alpha channel");
}

inline StoredMask colored_mask(const StoredPixels& pixels) {
  const Mask& raster = pixels.raster;
  const int shift = pixels.white > 255 ? 8 : 0;
  const Index step = raster.channels < 3 ? 0 : 1;
  StoredMask mask{.codes = Mask(raster.size)};
  std::unordered_map<Index, std::uint16_t> codes;
  Index last = -1;
  std::uint16_t code = 0;
  for (Index i = 0; i < raster.size.area(); ++i) {
    const int red = raster.at(0, i)[0];
    const int green = raster.at(0, i)[step];
    const int blue = raster.at(0, i)[2 * step];
    if (const Index key = Index{red} << 32 | Index{green} << 16 | blue; key != last) {
      const auto [entry, fresh] = codes.try_emplace(key, static_cast<std::uint16_t>(codes.size()));
      if (fresh) {
        require(std::ssize(codes) <= max_classes + 1, "it has over ", max_classes + 1,
                " colours, so it is a photograph and no mask");
        mask.legend.push_back({red == green && green == blue ? red : -1,
                               (red >> shift) << 16 | (green >> shift) << 8 | blue >> shift});
      }
      last = key;
      code = entry->second;
    }
    mask.codes.values[i] = code;
  }
  return mask;
}

/// BMP and GIF store a grey image as a palette of greys, so there the greys are the labels.
inline void look_up_grey_palette(StoredPixels& pixels) {
  const auto is_grey = [](Color color) { return color.hex() == color.red * 0x010101; };
  if (pixels.palette.empty() || !std::ranges::all_of(pixels.palette, is_grey)) return;
  const Palette greys = std::exchange(pixels.palette, {});
  for (std::uint16_t& value : pixels.raster.values) {
    value = value < greys.size() ? greys[value].red : 0;
  }
}

inline StoredPixels decode_mask_pixels(std::string_view bytes) {
  if (is_mat(bytes)) return {.raster = decode_mat_labels(bytes), .white = 65535};
  if (is_tiff(bytes)) {
    const Tiff tiff(bytes);
    return tiff_labels(tiff, {.size = tiff.size});
  }
  DecodedImage decoded = decode_image(bytes);
  if (auto* const stored = std::get_if<StoredPixels>(&decoded)) {
    if (is_bmp(bytes) || is_gif(bytes)) look_up_grey_palette(*stored);
    return std::move(*stored);
  }
  const auto& [image, orientation, lossy] = std::get<EightBitPixels>(decoded);
  StoredPixels pixels{
      .raster = Mask(image.size, image.channels), .orientation = orientation, .lossy = lossy};
  std::ranges::copy(image.values, pixels.raster.values.begin());
  return pixels;
}

inline StoredMask mask_of_pixels(StoredPixels pixels) {
  const Index channels = pixels.raster.channels;
  require(channels <= 4, "it has ", channels, " channels, but a mask has one label a pixel");
  if (channels % 2 == 0) require_idle_alpha(pixels);
  StoredMask mask = channels == 1 ? numbered_mask(std::move(pixels.raster), pixels.palette)
                                  : colored_mask(pixels);
  mask.orientation = pixels.orientation;
  mask.lossy = pixels.lossy;
  mask.leave_unlabelled(pixels.unlabelled);
  return mask;
}

inline StoredMask decode_mask(std::string_view bytes) {
  return mask_of_pixels(decode_mask_pixels(bytes));
}

inline StoredMask read_stored_mask(const std::filesystem::path& path, const FilePart& part = {}) {
  return read_part(
      path, part,
      [&](const Tiff& tiff, const PixelBox& window) {
        return mask_of_pixels(tiff_labels(tiff, window, part.cache.get()));
      },
      decode_mask);
}

}  // namespace detail

/// Reads the numbers that a mask file stores: palette indices, or grey values of any depth. A
/// TIFF's negative and no-data values become 65535.
inline Mask read_mask(const std::filesystem::path& path) {
  detail::StoredMask mask = detail::read_stored_mask(path);
  for (std::uint16_t& code : mask.codes.values) {
    const detail::StoredLabel label = mask.legend[code];
    if (label.value < 0 && label.color >= 0)
      detail::refuse(path.string(), ": it holds the colour ", label, ", not ids");
    code = static_cast<std::uint16_t>(label.value);
  }
  return detail::upright(std::move(mask.codes), mask.orientation);
}

}  // namespace encoding
