#pragma once

// libjpeg, because Pillow and OpenCV use it: another decoder's rounding reorders a network's
// close scores.

#include <cstdio>  // jpeglib.h needs FILE.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <string_view>
#include <utility>

#include "encoding/io/images/decoded_image.hpp"
#include "encoding/io/images/exif.hpp"

namespace encoding::detail {

inline bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }

/// What libjpeg's callbacks know of the file's end.
struct JpegEnd {
  bool may_lack_marker = false;  ///< libjpeg would still tell us of any block that is missing.
  bool reached = false;
};

/// libjpeg expects not to return here, and holds nothing that its clean-up does not free.
[[noreturn]] inline void refuse_jpeg(j_common_ptr decoder) {
  if (decoder->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
  require(!static_cast<JpegEnd*>(decoder->client_data)->reached,
          "the JPEG is cut off; copy or export it again");
  std::array<char, JMSG_LENGTH_MAX> reason{};
  decoder->err->format_message(decoder, reason.data());
  refuse("the JPEG is damaged, or of a rare kind (", reason.data(), "); copy or export it again");
}

/// After these warnings libjpeg would make pixels up. The others are about harmless oddities.
inline void weigh_jpeg_warning(j_common_ptr decoder, int /*level*/) {
  JpegEnd& end = *static_cast<JpegEnd*>(decoder->client_data);
  const int code = decoder->err->msg_code;
  end.reached = end.reached || code == JWRN_JPEG_EOF;
  if ((end.reached && !end.may_lack_marker) || code == JWRN_HIT_MARKER ||
      code == JWRN_HUFF_BAD_CODE || code == JWRN_ARITH_BAD_CODE || code == JWRN_MUST_RESYNC) {
    refuse_jpeg(decoder);
  }
}

inline int jpeg_orientation(const jpeg_decompress_struct& decoder) {
  for (const auto* marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    const int orientation = data.starts_with(exif_prefix) ? exif_orientation(data) : 1;
    if (orientation != 1) return orientation;
  }
  return 1;
}

/// Files hold CMYK inverted, as Adobe wrote it.
inline Image from_inverted_cmyk(const Image& inks) {
  Image image(inks.size, 3);
  for (Index i = 0; i < 3 * inks.size.area(); ++i) {
    const std::uint8_t* const pixel = inks.at(0, i / 3);
    image.values[i] = static_cast<std::uint8_t>((pixel[i % 3] * pixel[3] + 127) / 255);
  }
  return image;
}

/// Decodes a JPEG to grey or RGB, whichever it holds.
inline EightBitPixels decode_jpeg(std::string_view bytes) {
  // An unfinished download may end in zeros, which libjpeg would decode as if they were blocks.
  constexpr std::size_t zeros_of_a_last_block = 2;
  bytes = bytes.substr(0, bytes.find_last_not_of('\0') + 1 + zeros_of_a_last_block);
  JpegEnd end;
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  decoder.client_data = &end;
  errors.error_exit = refuse_jpeg;
  errors.emit_message = weigh_jpeg_warning;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> clean_up(
      &decoder, jpeg_destroy_decompress);
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&decoder, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&decoder, TRUE);
  const Size size{decoder.image_height, decoder.image_width};
  require_sane_size(size);
  constexpr Index most_pixels_in_a_byte = 512;  // A block of 64 takes at least a bit.
  require(size.area() / most_pixels_in_a_byte <= std::ssize(bytes),
          "the JPEG is cut off; copy or export it again");
  require(decoder.out_color_space != JCS_UNKNOWN, "the JPEG has ", decoder.num_components,
          " channels; export it again as grey or RGB");
  end.may_lack_marker = jpeg_has_multiple_scans(&decoder) == FALSE && decoder.arith_code == FALSE;
  jpeg_start_decompress(&decoder);
  Image image(size, decoder.output_components);
  while (decoder.output_scanline < decoder.output_height) {
    JSAMPROW row = image.at(decoder.output_scanline);
    jpeg_read_scanlines(&decoder, &row, 1);
  }
  if (image.channels == 4) image = from_inverted_cmyk(image);
  return {.image = std::move(image), .orientation = jpeg_orientation(decoder), .lossy = true};
}

}  // namespace encoding::detail
