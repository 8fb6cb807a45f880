#pragma once

#include <string_view>

#include "encoding/io/images/avif.hpp"
#include "encoding/io/images/bmp.hpp"
#include "encoding/io/images/decoded_image.hpp"
#include "encoding/io/images/exif.hpp"
#include "encoding/io/images/gif.hpp"
#include "encoding/io/images/jpeg2000.hpp"
#include "encoding/io/images/jpeg_decoder.hpp"
#include "encoding/io/images/pnm.hpp"
#include "encoding/io/images/tga.hpp"
#include "encoding/io/images/webp.hpp"
#include "encoding/io/png.hpp"

namespace encoding::detail {

[[noreturn]] inline void refuse_unknown_image(std::string_view bytes) {
  require(!bytes.empty(), "the file is empty; copy or export it again");
  require(!bytes.starts_with("version https://git-lfs"),
          "it is a Git LFS pointer, not an image; run `git lfs pull`");
  require(bytes.substr(0, 8).find("ftyp") == std::string_view::npos,
          "it is a HEIC file or a video; convert it to PNG or JPEG");
  refuse(
      "it is no JPEG, PNG, TIFF, WebP, AVIF, JPEG 2000, BMP, GIF, PNM or TGA image; copy or export "
      "it again");
}

/// Hands a file to the decoder that its signature names. A TIFF, which is read by window, does not
/// come here.
inline DecodedImage decode_image(std::string_view bytes) {
  if (is_jpeg(bytes)) return decode_jpeg(bytes);
  if (is_png(bytes)) return decode_png(bytes);
  if (is_webp(bytes)) return decode_webp(bytes);
  if (is_bmp(bytes)) return decode_bmp(bytes);
  if (is_gif(bytes)) return decode_gif(bytes);
  if (is_pnm(bytes)) return decode_pnm(bytes);
  if (is_jpeg2000(bytes)) return decode_jpeg2000(bytes);
  if (is_avif(bytes)) return decode_avif(bytes);
  if (is_tga(bytes)) return decode_tga(bytes);  // Last, since it has only a plausible header.
  refuse_unknown_image(bytes);
}

}  // namespace encoding::detail
