#pragma once

#include <memory>
#include <new>
#include <string_view>

#include "encoding/io/images/decoded_image.hpp"
#include "encoding/io/images/exif.hpp"
#include "encoding/io/images/stb.hpp"

namespace encoding::detail {

inline constexpr std::size_t tga_header_bytes = 18;

/// TGA has no signature, so stb_image tells whether the header is a possible one.
inline bool is_tga(std::string_view bytes) {
  return bytes.size() >= tga_header_bytes &&
         stb::stbi_info_from_memory(reinterpret_cast<const stb::stbi_uc*>(bytes.data()),
                                    tga_header_bytes, nullptr, nullptr, nullptr) != 0;
}

/// Feeds stb_image, and notes if it reads past the end, where it would make pixels up.
struct TgaSource {
  std::string_view rest;
  bool cut_off = false;

  static int read(void* source, char* target, int wanted) {
    auto& self = *static_cast<TgaSource*>(source);
    const std::size_t count = self.rest.copy(target, wanted);
    self.rest.remove_prefix(count);
    self.cut_off = self.cut_off || count == 0;
    return static_cast<int>(count);
  }
  static void skip(void* source, int count) {
    std::string_view& text = static_cast<TgaSource*>(source)->rest;
    text.remove_prefix(min_of<std::size_t>(count, text.size()));
  }
  static int at_end(void* source) { return int{static_cast<TgaSource*>(source)->rest.empty()}; }
};

inline EightBitPixels decode_tga(std::string_view bytes) {
  const auto field = [&](std::size_t at, std::size_t width) {
    return static_cast<Index>(integer_at(bytes, at, width, false));
  };
  const Size size{field(14, 2), field(12, 2)};
  require_sane_size(size);
  const Index longest_run = field(2, 1) >= 8 ? 128 : 1;
  const Index least_bytes =
      Index{tga_header_bytes} + field(0, 1) + size.area() * ceil_div(field(16, 1), 8) / longest_run;
  require(least_bytes <= std::ssize(bytes), "the TGA file is cut off; copy it again");

  TgaSource source{bytes};
  const stb::stbi_io_callbacks callbacks{TgaSource::read, TgaSource::skip, TgaSource::at_end};
  int width = 0;
  int height = 0;
  int channels = 0;
  const std::unique_ptr<stb::stbi_uc, void (*)(void*)> values(
      stb::stbi_load_from_callbacks(&callbacks, &source, &width, &height, &channels, 0),
      stb::stbi_image_free);
  require(!source.cut_off, "the TGA file is cut off; copy it again");
  if (!values && std::string_view(stb::stbi_failure_reason()) == "outofmem") throw std::bad_alloc();
  require(values != nullptr, "the TGA file is damaged; copy or export it again");

  const bool is_right_to_left = (field(17, 1) & 0x10) != 0;
  EightBitPixels pixels{.image = Image({}, channels), .orientation = is_right_to_left ? 2 : 1};
  pixels.image.size = size;
  pixels.image.values.assign(values.get(), values.get() + size.area() * channels);
  return pixels;
}

}  // namespace encoding::detail
