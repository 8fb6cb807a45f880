#pragma once

#include <openjpeg-2.5/openjpeg.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string_view>

#include "encoding/io/images/stored_pixels.hpp"

namespace encoding::detail {

/// Whether the bytes are JPEG 2000 without the JP2 container, as in a .j2k file.
inline bool is_jpeg2000_codestream(std::string_view bytes) {
  return bytes.starts_with("\xFF\x4F\xFF\x51");
}
inline bool is_jpeg2000(std::string_view bytes) {
  return is_jpeg2000_codestream(bytes) || bytes.starts_with(std::string_view("\0\0\0\fjP  ", 8));
}

/// Bytes in memory, as a stream for OpenJPEG.
class Jpeg2000Stream {
 public:
  explicit Jpeg2000Stream(std::string_view bytes) : bytes_(bytes) {
    if (!stream_) throw std::bad_alloc();
    opj_stream_set_user_data(get(), this, nullptr);
    opj_stream_set_user_data_length(get(), bytes.size());
    opj_stream_set_read_function(get(), read);
    opj_stream_set_seek_function(get(), seek);
    opj_stream_set_skip_function(get(), skip);
  }
  Jpeg2000Stream(const Jpeg2000Stream&) = delete;
  Jpeg2000Stream& operator=(const Jpeg2000Stream&) = delete;

  [[nodiscard]] opj_stream_t* get() const { return stream_.get(); }

 private:
  static OPJ_SIZE_T read(void* target, OPJ_SIZE_T wanted, void* stream) {
    auto& self = *static_cast<Jpeg2000Stream*>(stream);
    const std::size_t count = self.bytes_.copy(static_cast<char*>(target), wanted, self.position_);
    self.position_ += static_cast<Index>(count);
    return count > 0 ? count : static_cast<OPJ_SIZE_T>(-1);
  }
  static OPJ_BOOL seek(OPJ_OFF_T position, void* stream) {
    auto& self = *static_cast<Jpeg2000Stream*>(stream);
    if (position < 0 || position > std::ssize(self.bytes_)) return OPJ_FALSE;
    self.position_ = position;
    return OPJ_TRUE;
  }
  static OPJ_OFF_T skip(OPJ_OFF_T count, void* stream) {
    const Index position = static_cast<Jpeg2000Stream*>(stream)->position_;
    return seek(position + count, stream) == OPJ_TRUE ? count : -1;
  }

  std::string_view bytes_;
  Index position_ = 0;
  std::unique_ptr<opj_stream_t, void (*)(opj_stream_t*)> stream_{
      opj_stream_default_create(OPJ_TRUE), opj_stream_destroy};
};

/// The size of the components, which must be alike and need no conversion of colours.
inline Size jpeg2000_size(const opj_image_t& image) {
  const std::span components(image.comps, image.numcomps);
  const auto is_plain = [&](const opj_image_comp_t& one) {
    return one.dx == 1 && one.dy == 1 && one.prec == components[0].prec && one.prec <= 16;
  };
  require(!components.empty() && std::ranges::all_of(components, is_plain) &&
              image.color_space <= OPJ_CLRSPC_GRAY,
          "the JPEG 2000 file has subsampled, YCbCr or CMYK bands, unequal depths or over 16 bits; "
          "convert it to PNG or TIFF");
  const Size size{components[0].h, components[0].w};
  require_sane_size(size);
  require(std::ssize(components) <= max_channels &&
              size.area() * std::ssize(components) <= 4 * max_pixels,
          "it is ", size, " with ", components.size(), " channels, over the limit of ",
          max_channels, " channels or ", 4 * max_pixels, " values; cut it into tiles");
  return size;
}

/// Decodes JPEG 2000 of up to 16 bits. Signed values are raised by half their range, as in Pillow.
inline StoredPixels decode_jpeg2000(std::string_view bytes) {
  const auto require_done = [](OPJ_BOOL done) {
    require(done != OPJ_FALSE, "the JPEG 2000 file is cut off or damaged; copy or export it again");
  };
  const Jpeg2000Stream stream(bytes);
  const std::unique_ptr<opj_codec_t, void (*)(opj_codec_t*)> codec(
      opj_create_decompress(is_jpeg2000_codestream(bytes) ? OPJ_CODEC_J2K : OPJ_CODEC_JP2),
      opj_destroy_codec);
  if (!codec) throw std::bad_alloc();
  opj_dparameters_t parameters{};
  opj_set_default_decoder_parameters(&parameters);
  require_done(opj_setup_decoder(codec.get(), &parameters));
  opj_image_t* header = nullptr;
  const OPJ_BOOL has_header = opj_read_header(stream.get(), codec.get(), &header);
  const std::unique_ptr<opj_image_t, void (*)(opj_image_t*)> image(header, opj_image_destroy);
  require_done(has_header);
  jpeg2000_size(*image);  // Refuses before the memory is taken.
  require_done(opj_decode(codec.get(), stream.get(), image.get()));
  require_done(opj_end_decompress(codec.get(), stream.get()));

  // Decoding may have turned a palette's indices into more components.
  StoredPixels pixels{.raster = Mask(jpeg2000_size(*image), image->numcomps),
                      .white = (1 << image->comps[0].prec) - 1};
  for (Index c = 0; c < pixels.raster.channels; ++c) {
    const opj_image_comp_t& component = image->comps[c];
    require_done(component.data != nullptr ? OPJ_TRUE : OPJ_FALSE);
    const int offset = component.sgnd != 0 ? pixels.white / 2 + 1 : 0;
    for (Index i = 0; i < pixels.raster.size.area(); ++i) {
      pixels.raster.at(0, i)[c] =
          static_cast<std::uint16_t>(std::clamp(component.data[i] + offset, 0, pixels.white));
    }
  }
  return pixels;
}

}  // namespace encoding::detail
