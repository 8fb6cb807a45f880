#pragma once

#include <webp/decode.h>
#include <webp/demux.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "encoding/io/images/decoded_image.hpp"
#include "encoding/io/images/exif.hpp"

namespace encoding::detail {

inline bool is_webp(std::string_view bytes) {
  return bytes.starts_with("RIFF") && bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP";
}

inline int webp_orientation(const WebPDemuxer* file) {
  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(file, "EXIF", 1, &exif) == 0) return 1;
  return exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
}

/// Decodes a WebP file's first frame, which in an animation may cover only a part of the canvas.
inline EightBitPixels decode_webp(std::string_view bytes) {
  const auto require_sound = [](bool sound) {
    require(sound, "the WebP file is cut off or damaged; copy or export it again");
  };
  const WebPData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> file(WebPDemux(&data),
                                                                  WebPDemuxDelete);
  WebPIterator frame{};
  WebPBitstreamFeatures of_file{};
  WebPBitstreamFeatures of_frame{};
  require_sound(file && WebPDemuxGetFrame(file.get(), 1, &frame) != 0 &&
                WebPGetFeatures(data.bytes, data.size, &of_file) == VP8_STATUS_OK &&
                WebPGetFeatures(frame.fragment.bytes, frame.fragment.size, &of_frame) ==
                    VP8_STATUS_OK);
  const Size size{WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT),
                  WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH)};
  require_sane_size(size);

  constexpr int lossy_format = 1;
  EightBitPixels pixels{.image = Image(size, of_file.has_alpha != 0 ? 4 : 3),
                        .orientation = webp_orientation(file.get()),
                        .lossy = of_frame.format == lossy_format};
  Image& image = pixels.image;
  std::uint8_t* const corner = image.at(frame.y_offset, frame.x_offset);
  const auto decode_into = image.channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  require_sound(decode_into(frame.fragment.bytes, frame.fragment.size, corner,
                            image.at(size.height) - corner,
                            static_cast<int>(size.width * image.channels)) != nullptr);
  return pixels;
}

}  // namespace encoding::detail
