#pragma once

#include <cstdio>  // jpeglib.h needs FILE.
// clang-format off
#include <jpeglib.h>
// clang-format on

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "encoding/io/image.hpp"

namespace encoding::detail {

/// A baseline JPEG of a grey or RGB image.
inline std::string encode_jpeg(const Image& image, int quality = 80) {
  require(image.channels == 1 || image.channels == 3, "a JPEG has 1 or 3 channels, not ",
          image.channels);
  struct Output : jpeg_destination_mgr {
    std::string bytes;
  } output{};
  output.empty_output_buffer = [](j_compress_ptr encoder) -> boolean {
    constexpr std::size_t piece = 1 << 14;
    auto& own = *static_cast<Output*>(encoder->dest);
    own.bytes.resize(own.bytes.size() + piece);
    own.next_output_byte = reinterpret_cast<JOCTET*>(&own.bytes[own.bytes.size() - piece]);
    own.free_in_buffer = piece;
    return TRUE;
  };
  output.init_destination = [](j_compress_ptr encoder) {
    encoder->dest->empty_output_buffer(encoder);
  };
  output.term_destination = [](j_compress_ptr /*encoder*/) {};

  jpeg_error_mgr errors{};
  jpeg_compress_struct state{};
  state.err = jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr encoder) {
    std::array<char, JMSG_LENGTH_MAX> reason{};
    encoder->err->format_message(encoder, reason.data());
    throw Error(text("cannot encode a JPEG: ", reason.data()));
  };
  jpeg_create_compress(&state);
  const std::unique_ptr<jpeg_compress_struct, void (*)(j_compress_ptr)> owner(
      &state, jpeg_destroy_compress);
  state.dest = &output;
  state.image_width = static_cast<JDIMENSION>(image.size.width);
  state.image_height = static_cast<JDIMENSION>(image.size.height);
  state.input_components = static_cast<int>(image.channels);
  state.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, quality, TRUE);
  jpeg_start_compress(&state, TRUE);
  for (Index y = 0; y < image.size.height; ++y) {
    auto* row = const_cast<std::uint8_t*>(image.at(y));  // libjpeg only reads it.
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  return output.bytes.substr(0, output.bytes.size() - output.free_in_buffer);
}

}  // namespace encoding::detail
