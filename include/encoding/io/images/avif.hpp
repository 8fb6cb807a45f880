#pragma once

#include <avif/avif.h>

#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <string_view>

#include "encoding/io/images/decoded_image.hpp"

namespace encoding::detail {

inline bool is_avif(std::string_view bytes) {
  const avifROData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  return avifPeekCompatibleFileType(&data) != AVIF_FALSE;
}

/// The EXIF orientation that equals an AVIF image's quarter turns to the left and then its mirror.
inline int avif_orientation(const avifImage& image) {
  constexpr std::array unmirrored{1, 8, 3, 6};
  constexpr std::array top_and_bottom_swapped{4, 5, 2, 7};
  constexpr std::array left_and_right_swapped{2, 7, 4, 5};
  const int turns = (image.transformFlags & AVIF_TRANSFORM_IROT) != 0 ? image.irot.angle % 4 : 0;
  if ((image.transformFlags & AVIF_TRANSFORM_IMIR) == 0) return unmirrored[turns];
  const auto [axis] = image.imir;  // libavif 1.0 renamed this only member.
  return axis == 0 ? top_and_bottom_swapped[turns] : left_and_right_swapped[turns];
}

/// Decodes an AVIF file's first frame to 8 bits.
inline EightBitPixels decode_avif(std::string_view bytes) {
  const auto require_done = [](avifResult result) {
    require(result == AVIF_RESULT_OK, "the AVIF file is cut off or damaged (",
            avifResultToString(result), "); copy or export it again");
  };
  const std::unique_ptr<avifDecoder, void (*)(avifDecoder*)> decoder(avifDecoderCreate(),
                                                                     avifDecoderDestroy);
  if (!decoder) throw std::bad_alloc();
  decoder->strictFlags = AVIF_STRICT_DISABLED;  // Older encoders left out boxes that it asks for.
  require_done(avifDecoderSetIOMemory(
      decoder.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()));
  require_done(avifDecoderParse(decoder.get()));
  require_done(avifDecoderNextImage(decoder.get()));
  const avifImage& frame = *decoder->image;
  const Size size{frame.height, frame.width};
  require_sane_size(size);

  const bool has_alpha = decoder->alphaPresent != AVIF_FALSE;
  EightBitPixels pixels{.image = Image(size, has_alpha ? 4 : 3),
                        .orientation = avif_orientation(frame),
                        .lossy = frame.matrixCoefficients != AVIF_MATRIX_COEFFICIENTS_IDENTITY};
  avifRGBImage target{};
  avifRGBImageSetDefaults(&target, &frame);
  target.depth = 8;
  target.format = has_alpha ? AVIF_RGB_FORMAT_RGBA : AVIF_RGB_FORMAT_RGB;
  target.pixels = pixels.image.values.data();
  target.rowBytes = static_cast<std::uint32_t>(size.width * pixels.image.channels);
  require_done(avifImageYUVToRGB(&frame, &target));
  return pixels;
}

}  // namespace encoding::detail
