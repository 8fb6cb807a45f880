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

#include "encoding/io/image.hpp"

namespace encoding::detail {

/// libjpeg expects not to return here, and holds nothing that its clean-up does not free.
[[noreturn]] inline void refuse_jpeg(j_common_ptr decoder) {
  if (decoder->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
  std::array<char, JMSG_LENGTH_MAX> reason{};
  decoder->err->format_message(decoder, reason.data());
  refuse("the JPEG is damaged, or of a rare kind (", reason.data(), "); copy or export it again");
}

/// After these warnings it would make pixels up. The others are about harmless oddities.
inline void weigh_jpeg_warning(j_common_ptr decoder, int /*level*/) {
  const int code = decoder->err->msg_code;
  if (code == JWRN_HIT_MARKER || code == JWRN_JPEG_EOF || code == JWRN_HUFF_BAD_CODE ||
      code == JWRN_MUST_RESYNC) {
    refuse_jpeg(decoder);
  }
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
inline Image decode_jpeg(std::string_view bytes) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  errors.error_exit = refuse_jpeg;
  errors.emit_message = weigh_jpeg_warning;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> clean_up(
      &decoder, jpeg_destroy_decompress);
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&decoder, TRUE);
  const Size size{decoder.image_height, decoder.image_width};
  require_sane_size(size);
  // Arithmetic coding is refused: a few bytes of it could claim an image of any size.
  require(decoder.arith_code == FALSE, "the JPEG has arithmetic coding; export it again");
  require(decoder.out_color_space != JCS_UNKNOWN, "the JPEG has ", decoder.num_components,
          " channels; export it again as grey or RGB");
  jpeg_start_decompress(&decoder);
  Image image(size, decoder.output_components);
  while (decoder.output_scanline < decoder.output_height) {
    JSAMPROW row = image.at(decoder.output_scanline);
    jpeg_read_scanlines(&decoder, &row, 1);
  }
  if (image.channels == 4) return from_inverted_cmyk(image);
  return image;
}

}  // namespace encoding::detail
